#!/bin/sh
# A toolkit's headers may lie on the compiler's own path, and hide that a build needs them.
# Usage: .ci/no_toolkit_headers.sh BUILD_FOLDER, once that has been built with no toolkit.
set -eu
headers=$(ninja -C "$1" -t deps)
case $headers in
*sim/include/cuda_runtime_api.h*) ;;
*) echo "ninja has no record of what the build read"; exit 1 ;;
esac
if echo "$headers" | grep -vF "$PWD/" | sort -u | grep -E '^ +/.*/(cuda|nvrtc)[^/]*$'; then
    echo "The build with no toolkit read the headers above"
    exit 1
fi
