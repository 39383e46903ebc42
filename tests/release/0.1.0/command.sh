#!/bin/sh
# The command's flags, exit statuses and environment, and the files that 0.1.0 stored.
# Usage: command.sh WORKMEM NVCC
set -eux
export workmem="$1"
nvcc=$2
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
cp "$here/frame.cu" "$here/heap-1.json" "$here/inspect-1.json" .

# exits STATUS ARGUMENT... leaves the output in `out`.
exits() {
    wanted=$1 status=0
    shift
    "$workmem" "$@" >out || status=$?
    test $status -eq "$wanted"
}

for command in "" inspect map; do
    for flag in --help -h; do
        exits 0 $command $flag
        test -s out
    done
    exits 0 $command --version
    grep -E '^workmem [0-9]+\.[0-9]+\.[0-9]+' out
    exits 2 $command --no-such-flag
done

# ---- map ----

exits 0 map heap-1.json
grep -q '</svg>' out
exits 0 map heap-1.json -o short.svg
exits 0 map heap-1.json --output long.svg
grep -q '</svg>' short.svg
cmp short.svg long.svg
exits 2 map missing.json

# ---- inspect ----

exits 0 inspect frame.cu --arch sm_90 --block 128 --dynamic-shared 1024 --sms 100 --json \
    -- -DFLOATS=64
# Every member that 0.1.0 wrote is still there, with its type. The compiler decides some values.
python3 - inspect-1.json out <<'END'
import json, sys

def keeps(old, new, path):
    if isinstance(old, dict):
        for name in old:
            assert name in new, f"{path}.{name} is gone"
            keeps(old[name], new[name], f"{path}.{name}")
    elif isinstance(old, list):
        assert len(new) >= min(len(old), 1), f"{path} is empty"
        for one, other in zip(old, new):
            keeps(one, other, path + "[]")
    elif old is not None:
        assert type(old) is type(new), f"{path} has another type"

old, new = (json.load(open(path)) for path in sys.argv[1:])
keeps(old, new, "")
assert new["format"] == old["format"] and new["arch"] == "sm_90"
END

"$nvcc" -arch=sm_90 -cubin -DFLOATS=64 frame.cu -o small.cubin
"$nvcc" -arch=sm_90 -c -DFLOATS=128 frame.cu -o large.o
exits 0 inspect small.cubin --max-local 256 --max-registers 255
exits 1 inspect small.cubin --max-local 255
exits 1 inspect small.cubin --max-registers 1
exits 0 inspect small.cubin --kernel plain --kernel 'pl*n' --max-local 0
exits 0 inspect small.cubin --baseline inspect-1.json
exits 1 inspect large.o --baseline inspect-1.json
exits 2 inspect missing.cubin

# CUDA_HOME gives the tools that are not on the PATH.
mkdir -p toolkit/bin
printf '#!/bin/sh\n: >"%s/called"\nexit 1\n' "$work" >toolkit/bin/nvcc
chmod +x toolkit/bin/nvcc
if PATH=/nowhere CUDA_HOME=$work/toolkit "$workmem" inspect frame.cu; then exit 1; fi
test -f called

# NO_COLOR, on the terminal that `script` provides.
colour=$(printf '\033')'\[[0-9;]*m'
NO_COLOR= TERM=xterm script -qec '"$workmem" inspect small.cubin' /dev/null >out </dev/null
grep -q "$colour" out
NO_COLOR=1 TERM=xterm script -qec '"$workmem" inspect small.cubin' /dev/null >out </dev/null
if grep -q "$colour" out; then exit 1; fi
