#!/bin/sh
# Builds the library and the quick starts with the oldest toolkit that workmem supports, with the
# newest 13.x on conda-forge, and with clang's CUDA mode. It does not run them, as the driver may be
# older than the toolkit. Toolkits are kept in ~/.cache/workmem/toolkits; delete that to fetch newer
# ones. Usage: .ci/toolkits.sh
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/workmem/toolkits
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

if ! command -v micromamba >/dev/null; then
    echo "Skipped, for want of micromamba: the builds with other toolkits."
    exit
fi

quietly() { "$@" >"$away/log" 2>&1 || { cat "$away/log"; exit 1; }; }

# use VERSION [PACKAGE]: fetches that toolkit to $toolkit if need be, and installs the library in $prefix.
use() {
    toolkit=$cache/cuda-$1 prefix=$away/$1
    if [ ! -f "$toolkit/complete" ]; then
        rm -rf "$toolkit"
        quietly micromamba create -y -p "$toolkit" --override-channels -c conda-forge \
            "cuda-nvcc-impl=$1" "cuda-cudart-static=$1" ${2:+"$2"}
        touch "$toolkit/complete"
    fi
    target=$(echo "$toolkit"/targets/*-linux)
    quietly cmake -S "$root" -B "$prefix/build" -G Ninja -DWORKMEM_DEVELOP=OFF \
        -DCUDAToolkit_ROOT="$target" -DCMAKE_INSTALL_PREFIX="$prefix" -DCMAKE_INSTALL_LIBDIR=lib \
        -DCMAKE_CUDA_COMPILER="$toolkit/bin/nvcc" -DCMAKE_CUDA_ARCHITECTURES=90 -DWORKMEM_LISTS=ON \
        -DCMAKE_C_FLAGS="-Wall -Wextra -Werror"
    quietly cmake --build "$prefix/build" --target install
    grep -qF "$target/include" "$prefix/lib/pkgconfig/workmem.pc" ||
        { echo "CMake found another toolkit than $target."; exit 1; }
}

# flags_for SOURCE
flags_for() {
    case $1 in
    */dropin.cu) echo "-include workmem/dropin.cuh" ;;
    */checked.cu) echo -DWM_CHECKED ;;
    esac
}

build_with_nvcc() {
    for source in "$root"/examples/quickstart/*.cu; do
        # shellcheck disable=SC2046 # one word a flag
        quietly "$toolkit/bin/nvcc" -std=c++17 -arch=sm_90 -Werror=all-warnings \
            $(flags_for "$source") -I"$prefix/include" "$source" "$prefix/lib/libworkmem_lists.a" \
            "$prefix/lib/libworkmem.a" -o "$away/program"
    done
    echo "Built with $("$toolkit/bin/nvcc" --version | grep -o 'release .*')."
}

use 13
build_with_nvcc
use 12.4 libcurand-dev # for a header that clang includes unasked
build_with_nvcc

# clang wants NVIDIA's own layout of folders.
mkdir "$away/cuda"
ln -s "$toolkit/bin" "$toolkit/nvvm" "$target/include" "$target/lib" "$away/cuda"
for source in "$root"/examples/quickstart/*.cu; do
    [ "${source##*/}" != dropin.cu ] || continue
    # shellcheck disable=SC2046 # one word a flag
    quietly clang++-22 -std=c++17 -O2 -Wall -Wextra -Werror \
        --cuda-path="$away/cuda" --cuda-gpu-arch=sm_90 --no-offload-new-driver \
        $(flags_for "$source") -I"$prefix/include" "$source" "$prefix/lib/libworkmem_lists.a" \
        "$prefix/lib/libworkmem.a" -L"$target/lib" -lcudart_static -ldl -lrt -o "$away/program"
done
echo "Built with $(clang++-22 --version | head -n 1)."
