#!/bin/sh
# Every exported call that takes a stream has the wrapper of detail/common/host_stream.h, except the
# three for which space.h documents 0 as the legacy stream. Usage: per_thread_wrappers.sh HEADERS
set -eu
calls=$(cat "$1"/*.h | tr '\n' ' ' | grep -oE 'WMI_API [^;(]*\([^;]*cudaStream_t' |
    sed -n 's/^[^(]*[ *]\(wm_[a-z0-9_]*\)(.*/\1/p' | grep -vxE 'wm_plan_(launch|get_space|check)')
status=0
for call in $calls; do
    if ! grep -qx "#define $call wmi_per_thread_$call" "$1"/*.h; then
        echo "$call takes a stream, but has no WMI_PER_THREAD wrapper"
        status=1
    fi
done
exit $status
