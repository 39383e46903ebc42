#!/bin/sh
# Builds and runs tests/consumer outside the checkout, against the install, the tarball, the git URL
# (at HEAD) and workmem.pc. Usage: .ci/consumers.sh BUILD_FOLDER, once that has been built.
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cp -r "$root/tests/consumer" "$away/source"
cd "$away"

quietly() { "$@" >"$away/log" 2>&1 || { cat "$away/log"; exit 1; }; }

# A program that needs a GPU and finds none says so, and exits with 77.
run() {
    printf '%s: ' "$1"
    "$1" || [ $? -eq 77 ]
}

# consume FOLDER LANGUAGE CMAKE_OPTION...
consume() {
    folder=$1 language=$2
    shift 2
    quietly cmake -S source -B "$folder" -G Ninja -DLANGUAGE="$language" "$@"
    quietly cmake --build "$folder"
    run "$folder/with_static"
    run "$folder/with_shared"
}

quietly make -C "$root" install BUILD="$build" PREFIX="$away/first place"
mv "first place" installed
quietly installed/bin/workmem --help
consume install-cuda CUDA -DCMAKE_PREFIX_PATH="$away/installed"
consume install-c C -DCMAKE_PREFIX_PATH="$away/installed"
run install-c/with_lists
run install-c/with_lists_shared

library=$(find installed -name libworkmem.so)
nm -D --defined-only "$library" >exported
if grep -Ev ' wmi?_' exported; then
    echo "libworkmem.so exports the names above, which are not its own"
    exit 1
fi

libraries=$away/$(dirname "$library")
flags=$(PKG_CONFIG_PATH="$libraries/pkgconfig" pkg-config --cflags --libs workmem)
# shellcheck disable=SC2086 # one word a flag
cc -std=c11 source/host_only.c $flags -Wl,-rpath,"$libraries" -o with_pkg_config
run ./with_pkg_config

quietly cpack --config "$build/CPackConfig.cmake" -B tarball
mkdir unpacked
tar -xf tarball/workmem-*.tar.gz -C unpacked --strip-components 1
consume tarball-cuda CUDA -DCMAKE_PREFIX_PATH="$away/unpacked"

consume git-cuda CUDA -DWORKMEM_URL="file://$root" -DWORKMEM_COMMIT="$(git -C "$root" rev-parse HEAD)"
find git-cuda/_deps/workmem-build -name '*.o' >objects
test -s objects
if grep -v '\.dir/src/' objects; then
    echo "FetchContent built the objects above, which are not the library's"
    exit 1
fi
