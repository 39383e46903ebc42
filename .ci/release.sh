#!/bin/sh
# Builds and runs each release's frozen programs against an install of this tree.
# Usage: .ci/release.sh BUILD_FOLDER, once that has been built.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
quietly() { "$@" >"$away/log" 2>&1 || { cat "$away/log"; exit 1; }; }

architectures=$(sed -n 's/^CMAKE_CUDA_ARCHITECTURES:[A-Z]*=//p' "$1/CMakeCache.txt")
quietly cmake --install "$1" --prefix "$away/installed"
for programs in "$root"/tests/release/[0-9]*/; do
    build=$away/$(basename "$programs")
    quietly cmake -S "$programs" -B "$build" -G Ninja -DCMAKE_PREFIX_PATH="$away/installed" \
        -DWORKMEM_SOURCE="$root" -DCMAKE_CUDA_ARCHITECTURES="$architectures"
    quietly cmake --build "$build"
    ctest --test-dir "$build" --output-on-failure --no-tests=error
done
