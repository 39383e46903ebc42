#!/bin/sh
# Compiles each mistake of mistakes.cu. Usage: mistakes.sh NVCC ROOT
set -eu
source=$2/tests/cpp/mistakes.cu
compile() { "$1" -std=c++17 -arch=sm_90 -I"$2/include" -DMISTAKE="$3" -ptx "$source" -o /dev/null 2>&1; }

compile "$1" "$2" 0
sed -n 's|^#.*if MISTAKE == \([0-9]*\) /\* "\(.*\)" \*/$|\1 \2|p' "$source" | while read -r number text; do
    said=$(compile "$1" "$2" "$number" || true)
    if ! echo "$said" | grep -q '^1 error detected' ||
        ! echo "$said" | grep 'static assertion failed' | tr -d "\\\\" | grep -qF "$text"; then
        printf 'Mistake %s should give one error, with "%s":\n%s\n' "$number" "$text" "$said"
        exit 1
    fi
done
