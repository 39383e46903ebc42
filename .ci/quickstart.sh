#!/bin/sh
# Does what the manual tells a new user to: installs under ~/.local, and builds the installed quick
# starts with the installed pages' own nvcc lines. Where there is a GPU, it runs them too.
# Usage: .ci/quickstart.sh BUILD_FOLDER, once that has been built.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

quietly() { "$@" >"$away/log" 2>&1 || { cat "$away/log"; exit 1; }; }

quietly make -C "$root" install BUILD="$build" PREFIX="$away/.local"
PATH=$(dirname "$nvcc"):$PATH
cd "$away/.local/share/doc/workmem/examples/quickstart"

# sed joins continued lines.
cat ../../README.md ../../docs/*.md | sed -e :a -e '/\\$/{N;s/\\\n *//;ba' -e '}' |
    grep '^nvcc .*/\.local' | sort -u >"$away/lines"
while read -r line; do
    echo "$line"
    quietly env HOME="$away" sh -c "$line"
done <"$away/lines"

for source in *.cu; do
    [ -x "${source%.cu}" ] || { echo "No line of the manual built $source."; exit 1; }
    if nvidia-smi -L >/dev/null 2>&1; then quietly "./${source%.cu}"; fi
done

quietly cmake -S . -B "$away/build" -G Ninja -DCMAKE_PREFIX_PATH="$away/.local"
quietly cmake --build "$away/build"
