#!/bin/sh
# The options of the CMake build, and its targets as a subproject. Usage: options.sh SOURCE_FOLDER
set -eux
source=$1
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# configure FOLDER SOURCE OPTION...
configure() {
    folder=$1 from=$2
    shift 2
    cmake -S "$from" -B "$folder" -G Ninja -DCMAKE_EXPORT_COMPILE_COMMANDS=ON "$@" 2>warnings ||
        { cat warnings; exit 1; }
    if grep -A 9 'variables were not used' warnings; then exit 1; fi
}

configure inside "$here/subproject" -DWORKMEM_SOURCE="$source" -DWORKMEM_INSTALL=ON
cmake --build inside
inside/with_workmem
inside/with_shared
cmake --install inside --prefix "$work/prefix"
test -f prefix/include/workmem/workmem.h

configure library "$source" -DWORKMEM_DEVELOP=OFF
test ! -e library/CTestTestfile.cmake

configure simulator "$source" -DWORKMEM_USE_TOOLKIT=OFF -DWORKMEM_SANITIZE=ON -DWORKMEM_CHECKED=ON
grep -q -e -fsanitize=address simulator/compile_commands.json
grep -q -e -DWM_CHECKED simulator/compile_commands.json

touch peer.cuh
configure gpu "$source" -DWORKMEM_QUICK=ON -DWORKMEM_SMALL=ON -DWORKMEM_BENCH_PEER="$work/peer.cuh"
grep -q peer.cuh gpu/compile_commands.json
