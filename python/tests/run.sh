#!/bin/sh
# Builds the wheel, installs it in a fresh environment, and runs the package's tests there: the host
# objects on the simulator, and then all of them, which without a GPU leaves the compilers' tests.
# It takes pytest and the frameworks from python3, or else puts pytest and Numba in BUILD_FOLDER.
# Usage: python/tests/run.sh BUILD_FOLDER [PYTEST_ARGUMENT...], once that has been built.
set -eu
tests=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
shift
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

has_tools() { "$1" -c 'import cuda.core, pytest, scikit_build_core, scipy' 2>/dev/null; }
tools=python3
has_tools "$tools" || tools=$build/python/tools/bin/python
if ! has_tools "$tools"; then
    python3 -m venv "$build/python/tools"
    if ! "$tools" -m pip install --quiet --no-compile pytest scikit-build-core scipy \
        'numba-cuda[cu13]' 'numpy<2.5'; then
        echo "Skipped: pip could not fetch pytest and Numba."
        exit 77
    fi
fi

architectures=75-virtual # the quickest to compile
if nvidia-smi -L >/dev/null 2>&1; then architectures=native; fi
nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
"$tools" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$away" "$tests/../.." \
    --config-settings=build-dir="$build/python/wheel" \
    --config-settings=cmake.define.CUDAToolkit_ROOT="$(dirname "$nvcc")/.." \
    --config-settings=cmake.define.CMAKE_CUDA_ARCHITECTURES=$architectures

"$tools" -m venv --without-pip "$away/fresh"
python=$away/fresh/bin/python
"$tools" -m pip --python "$python" install --quiet --no-deps --no-index "$away"/*.whl
"$tools" -c 'import site
for folder in [*site.getsitepackages(), site.getusersitepackages()]:
    print(f"import site; site.addsitedir({folder!r})")' \
    >"$(echo "$away"/fresh/lib/python*/site-packages)/tools.pth"

cd "$away"
status=0
WORKMEM_LIBRARY=$build/sim/libsim_workmem_python.so \
    "$python" -B -m pytest -q -p no:cacheprovider "$tests/test_objects.py" || status=1
"$python" -B -m pytest -q -p no:cacheprovider "$tests" "$@" || status=1
exit $status
