#!/bin/sh
# Compiles the device code of every file that nvcc builds, for those of sm_75, sm_90 and sm_120
# that the build has not done. The results are never run, so the optimiser is skipped where nvcc
# can: it is most of the time.
# Usage: .ci/architectures.sh BUILD_FOLDER
set -eu
cd "$1"
nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' CMakeCache.txt)

flags=
for sm in 75 90 120; do
    grep -q "^CMAKE_CUDA_ARCHITECTURES:.*=$sm\$" CMakeCache.txt ||
        flags="$flags -gencode=arch=compute_$sm,code=sm_$sm"
done
if "$nvcc" --help | grep -q Ofast-compile; then
    flags="$flags --Ofast-compile=max"
fi

# A compiler's own exit status could stop xargs before the other files had been tried.
jq -j --arg flags "$flags" '.[] | select(.command | contains("nvcc ")) | .command
    | gsub(" (\"?--generate-code=|-arch=|-lineinfo|--Ofast-compile)[^ ]*"; "")
    | sub(" -(c|dc) (?<source>.*) -o (?<object>[^ ]*)$";
          "\($flags) -fatbin \(.source) -o \(.object).fatbin") + " || exit 1\u0000"' \
    compile_commands.json >architectures.commands
if grep -zv ' -fatbin ' architectures.commands; then
    echo ": this command has an unknown form, and would compile for one architecture only"
    exit 1
fi
xargs -0 -n 1 -P "$(nproc)" sh -c <architectures.commands
echo "Compiled $(grep -zc ' -fatbin ' architectures.commands) files for each architecture."
