#!/bin/sh
# Installs, with apt-get, whichever of the packages below are missing.
# With --lint it adds clang and the linters, two of them with pip into build-tools/. It never installs
# a CUDA toolkit: without one, the tests and examples run on the simulator. To a toolkit that lacks
# cuobjdump and nvdisasm, which `workmem inspect` runs, it adds NVIDIA's builds of them from PyPI,
# in /usr/local/bin.
# With --check it installs nothing, and fails with a list of what `make install` would lack.
set -eu

missing=
need_command() { command -v "$1" >/dev/null || missing="$missing $2"; }
need_library() { pkg-config --exists "$1" 2>/dev/null || missing="$missing $2"; }

[ -n "${CC-}" ] || need_command cc gcc
need_command cmake cmake
need_command ninja ninja-build
need_command pkg-config pkg-config
need_library glib-2.0 libglib2.0-dev
need_library jansson libjansson-dev
need_library libdw libdw-dev
[ -f /usr/include/libiberty/demangle.h ] || missing="$missing libiberty-dev"

if [ "${1-}" = --check ]; then
    [ -n "$missing" ] || exit 0
    echo "Install these Debian packages, or your system's equivalents, and try again:$missing" >&2
    echo "docs/install.md says how to install the library without the command." >&2
    exit 1
fi

need_command g++ g++
need_library cmocka libcmocka-dev
need_library stb libstb-dev
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"

has_cuda_tool() { command -v "$1" >/dev/null || [ -x "${CUDA_HOME:-/usr/local/cuda}/bin/$1" ]; }
cuda_tools=
for tool in cuobjdump nvdisasm; do
    if has_cuda_tool nvcc && ! has_cuda_tool $tool; then cuda_tools="$cuda_tools $tool"; fi
done
[ -z "$cuda_tools" ] || need_command pip3 python3-pip

if [ "${1-}" = --lint ]; then
    need_command git git
    need_command clang-format clang-format
    need_command clang-tidy clang-tidy
    need_command clang++-22 clang-22
    need_command shellcheck shellcheck
    need_command jq jq
fi

as_root=
[ "$(id -u)" -eq 0 ] || as_root=sudo

if [ -n "$missing" ]; then
    if ! command -v apt-get >/dev/null; then
        echo "setup: please install your system's equivalent of these Debian packages:$missing" >&2
        exit 1
    fi
    echo "setup: installing with apt-get:$missing"
    $as_root apt-get update -qq
    # shellcheck disable=SC2086 # one word a package
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing
fi

for tool in $cuda_tools; do
    echo "setup: installing /usr/local/bin/$tool from NVIDIA's package nvidia-cuda-$tool"
    unpacked=$(mktemp -d)
    trap 'rm -rf "$unpacked"' EXIT
    PIP_ROOT_USER_ACTION=ignore pip3 install --quiet --disable-pip-version-check --no-deps \
        --only-binary :all: --target "$unpacked" "nvidia-cuda-$tool>=13"
    $as_root install "$unpacked"/nvidia/*/bin/"$tool" /usr/local/bin
    rm -rf "$unpacked"
done

tools=$(dirname "$0")/../build-tools
PATH=$PATH:$tools/bin
if [ "${1-}" = --lint ] && ! { command -v ruff && command -v mypy; } >/dev/null; then
    echo "setup: installing ruff and mypy with pip, into build-tools/"
    python3 -m venv "$tools"
    "$tools/bin/pip" install --quiet --disable-pip-version-check ruff mypy
fi
