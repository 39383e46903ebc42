#!/bin/sh
# `make install` from a fresh build folder writes nothing elsewhere, and names a missing package
# instead of installing it. Usage: .ci/install.sh
set -eu
root=$(cd "$(dirname "$0")/.." && pwd)
away=$(mktemp -d)
trap 'rm -rf "$away"' EXIT
cd "$away"
fail() { cat log; echo "make install $1"; exit 1; }

mkdir home bin no_packages
for tool in sudo apt-get pip3; do
    printf '#!/bin/sh\ntouch "%s/home/called-%s"\nexit 1\n' "$away" $tool >bin/$tool
    chmod +x bin/$tool
done

# make_install VARIABLE=VALUE...
make_install() {
    env HOME="$away/home" XDG_CACHE_HOME="$away/home" PATH="$away/bin:$PATH" "$@" \
        make -C "$root" install BUILD="$away/build" PREFIX="$away/prefix" >log 2>&1
}

if make_install PKG_CONFIG_PATH= PKG_CONFIG_LIBDIR="$away/no_packages"; then
    fail "passed with no packages"
fi
grep -q libjansson-dev log || fail "did not name a missing package"
if grep -q cmocka log; then fail "asked for a package that only the tests need"; fi

make_install || fail failed
prefix/bin/workmem --version
[ -z "$(ls -A home)" ] || fail "wrote or called these: $(ls -A home)"
