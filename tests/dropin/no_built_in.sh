#!/bin/sh
# With the drop-in, no form of allocation leaves a call to the built-in heap in the PTX.
# Usage: no_built_in.sh NVCC
set -eu
nvcc=$1
here=$(dirname "$0")
ptx=$(mktemp)
trap 'rm -f "$ptx"' EXIT

# Prints the outside functions that every form of allocating and freeing calls, given these flags.
calls() {
    "$nvcc" -std=c++17 -ptx -Werror all-warnings -I "$here/../../include" "$@" \
        -include "$here/allocate.cu" "$here/free.cu" -o "$ptx" || exit
    sed -n 's/^\.extern \.func.* \([A-Za-z_][A-Za-z0-9_]*\)$/\1/p' "$ptx" | sort | xargs
}

expect() {
    wanted=$1
    shift
    found=$(calls "$@")
    if [ "$found" != "$wanted" ]; then
        echo "with flags '$*' the PTX calls '$found', not '$wanted'"
        exit 1
    fi
}

expect "__cuda_syscall_aligned_malloc free malloc"
expect "" -include workmem/dropin.cuh -arch=sm_75
expect "" -include workmem/dropin.cuh -arch=sm_90 -rdc=true -G
