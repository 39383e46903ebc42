#!/bin/bash
# Checks the format of every source file, and runs clang-tidy, shellcheck, ruff and mypy.
# Checks the layout and the dependency rule, and the manual and the planted faults against the source.
# Usage: scripts/lint.sh BUILD_FOLDER [PATH...], where paths narrow clang-tidy, the slow one.
set -euo pipefail
work=$(cd "$1" && pwd)/lint
shift
cd "$(dirname "$0")/.."
mkdir -p "$work"
PATH=$PATH:$PWD/build-tools/bin

frozen='tests/release/[0-9]*'
all_files() { git ls-files --cached --others --exclude-standard -- "$@"; }
files() { all_files "$@" ":!$frozen"; }
matching() { grep "$@" || [ $? -eq 1 ]; } # no match is no error
status=0

if ! all_files "$frozen" | LC_ALL=C sort | xargs sha256sum | diff tests/release/SHA256SUMS -; then
    echo "A release's programs are never changed, added to or removed: see tests/release/README.md"
    status=1
fi

if files '*.cmake' '*CMakeLists.txt' | xargs grep -Hn PASS_REGULAR_EXPRESSION; then
    echo "That ignores the exit status: use tests/support/expect_output.sh"
    status=1
fi

files '*.c' '*.h' '*.cu' '*.cuh' '*.hpp' | xargs clang-format --dry-run --Werror || status=1
files '*.sh' .ci/run | xargs shellcheck || status=1
files '*.py' | xargs -r ruff check --quiet --no-cache || status=1
files '*.py' | xargs -r ruff format --check --quiet --no-cache || status=1
files '*.py' ':!python/tests' |
    xargs -r mypy --strict --ignore-missing-imports --cache-dir "$work/mypy" || status=1
scripts/check_structure.py "$work/.." || status=1
scripts/api_reference.py --check || status=1
scripts/check_manual.py || status=1
scripts/plant.py --check || status=1

# clang-tidy reads each file once, as the host compiler does where it can.
jq 'map(select(.command | contains("nvcc ") | not)) | unique_by(.file)' \
    "$work/../compile_commands.json" >"$work/compile_commands.json"
jq -r '.[].file | ltrimstr($root)' --arg root "$PWD/" "$work/compile_commands.json" >"$work/known"
files "$@" | matching -E '\.cu?$' >"$work/all"

# The analyser's usual budget for a function would take most of CI's time.
tidy() {
    xargs -r -P "$(nproc)" -I FILE clang-tidy --quiet --extra-arg=-fno-caret-diagnostics \
        --extra-arg=-Xclang --extra-arg=-analyzer-config \
        --extra-arg=-Xclang --extra-arg=max-nodes=10000 FILE "$@"
}

matching -Fxf "$work/known" "$work/all" | tidy -p "$work" || status=1
matching -vFxf "$work/known" "$work/all" >"$work/rest"
[ -s "$work/rest" ] || exit $status

nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$work/../CMakeCache.txt")
if [ -z "$nvcc" ]; then
    echo "clang-tidy skipped these, which need a CUDA toolkit: $(xargs <"$work/rest")"
    exit $status
fi
# Older clangs expect a texture header that CUDA 12 dropped, and lack __noinline__ and the host's
# min and max.
cuda=$(dirname "$(dirname "$(realpath "$nvcc")")")
touch "$work/texture_fetch_functions.h"
printf 'template <class A, class B> auto %s(A a, B b) -> decltype(a + b);\n' min max >"$work/host.h"
# They get every include folder that nvcc is given for any file.
jq -r '[.[].command | select(contains("nvcc ")) | scan(" -I[^ ]+| -isystem[= ][^ ]+")] | unique[]
    | sub("-isystem="; "-isystem ")' "$work/../compile_commands.json" >"$work/includes"
# shellcheck disable=SC2046 # one word a flag
set -- $(cat "$work/includes") -DWM_SOURCE_DIR='"."'
matching '\.c$' "$work/rest" | tidy -- -std=c11 -D_GNU_SOURCE "$@" || status=1
matching '\.cu$' "$work/rest" | tidy -- -std=c++17 --cuda-host-only --cuda-path="$cuda" "$@" \
    -Xclang -fcuda-allow-variadic-functions \
    -Wno-unknown-cuda-version -isystem "$work" -isystem "$cuda/include/cccl" \
    -include "$work/host.h" -D__CLANG_CUDA_TEXTURE_INTRINSICS_H__ -D__noinline__= || status=1
exit $status
