#!/bin/sh
# Holds the examples' kernels, which between them use every part of the library, to no stack frame,
# the benchmark's kernel of mallocs and frees to 48 registers, and its lone malloc to 40.
# Usage: .ci/stack_frames.sh BUILD_FOLDER
set -eu
status=0
for source in examples/*.cu; do
    name=$(basename "$source" .cu)
    most=0
    [ "$name" != dtw ] || most=96 # It caps its registers, at the price of a few spills.
    if report=$("$1/workmem" inspect "$1/examples/$name" --max-local $most); then
        echo "$name: no kernel has a stack frame above $most bytes"
    else
        printf '%s\n' "$report"
        status=1
    fi
done
"$1/workmem" inspect "$1/wm-bench" --kernel 'churn<workmem' --max-local 0 --max-registers 48 ||
    status=1
"$1/workmem" inspect "$1/wm-bench" --kernel 'allocate<workmem' --max-local 0 --max-registers 40 ||
    status=1
exit $status
