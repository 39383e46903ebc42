#!/bin/sh
# Runs the GPU's tests and examples under each of compute-sanitizer's four tools.
# Usage: scripts/sanitize.sh BUILD_FOLDER [NAME_PATTERN]; `make sanitize` builds one at small sizes.
set -eu
# The tools keep the host from mapping memory under a running kernel. So heaps with no size start
# large enough, and the tests of that growth are left out.
export WM_NO_FALLBACK=1 WORKMEM_INITIAL_SIZE=512M
growing='_growth_test|service_test|dropin_grows'

names=$(ctest --test-dir "$1" -N -L gpu -R "${2:-.}" -E "$growing" |
    sed -n 's|^ *Test *#[0-9]*: [a-z]*/||p')
programs=$(for name in $names; do find "$1/tests" "$1/examples" -maxdepth 1 -name "$name"; done)
[ -n "$programs" ] || { echo "sanitize: $1 has no such program for the GPU" >&2; exit 1; }

# Tests make CUDA calls fail on purpose, so those are not counted.
# shellcheck disable=SC2016 # the inner shell expands these
for tool in racecheck memcheck synccheck initcheck; do
    printf '%s\n' "$programs" | sed "s/^/$tool /"
done | xargs -L 1 -P "${JOBS:-4}" sh -c '
    if log=$(timeout "${SECONDS_EACH:-600}" compute-sanitizer --tool "$0" --error-exitcode 1 \
        --report-api-errors no "$1" 2>&1); then
        echo "clean: $0 $1"
    else
        printf "FAILED with status %s: %s %s\n%s\n" $? "$0" "$1" "$log"
        exit 1
    fi'
