#!/bin/sh
# Builds the wheel for release in dist/: on glibc 2.28, the first with C11's <threads.h>, and on the
# runtime of CUDA 12.4, which any later driver serves. It needs micromamba, and keeps its tools in
# ~/.cache/workmem. Further arguments go to `pip wheel`. Usage: python/build_wheel.sh [ARGUMENT...]
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
tools=${XDG_CACHE_HOME:-$HOME/.cache}/workmem/toolkits/wheel
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT

if [ ! -f "$tools/complete" ]; then
    micromamba create -q -y -p "$tools" --override-channels -c conda-forge cuda-nvcc-impl=12.4 \
        cuda-cudart-static=12.4 gxx_linux-64=12 sysroot_linux-64=2.28
    python3 -m venv "$tools/python"
    "$tools/python/bin/pip" install --quiet auditwheel patchelf wheel
    touch "$tools/complete"
fi

PATH=$tools/python/bin:$PATH
compilers=$tools/bin/x86_64-conda-linux-gnu
CC=$compilers-gcc CUDAHOSTCXX=$compilers-g++ CUDACXX=$tools/bin/nvcc \
    pip wheel --no-deps --wheel-dir "$away" "$root" \
    --config-settings=cmake.define.CUDAToolkit_ROOT="$tools/targets/x86_64-linux" \
    --config-settings=cmake.define.CMAKE_CUDA_COMPILER="$tools/bin/nvcc" "$@"

# conda's compilers record their own folder as a search path.
python -m wheel unpack --dest "$away/files" "$away"/*.whl
patchelf --remove-rpath "$away"/files/*/workmem/libworkmem.so
python -m wheel pack --dest-dir "$away" "$away"/files/*
auditwheel repair --plat manylinux_2_28_x86_64 --wheel-dir "$root/dist" "$away"/*.whl
