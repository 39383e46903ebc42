#!/bin/sh
# The libraries' names and symbols, and pkg-config. Usage: linking.sh LIBRARY_FOLDER
set -eux
libraries=$1
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

nm -D --defined-only "$libraries/libworkmem.so.0" >shared
nm -g --defined-only "$libraries/libworkmem.a" >static
while read -r symbol; do
    grep -Eq " T $symbol(@.*)?\$" shared
    grep -q " T $symbol\$" static
done <"$here/symbols.txt"

export PKG_CONFIG_PATH="$libraries/pkgconfig"
pkg-config --atleast-version=0.1.0 workmem
flags=$(pkg-config --cflags --libs workmem)
cc -std=c11 -Wall -Wextra -Werror "$here/pins.c" $flags -Wl,-rpath,"$libraries" -o pins
./pins
pkg-config --define-variable=cuda_includedir=/other/include --cflags workmem | grep /other/include
pkg-config --define-variable=cuda_libdir=/other/lib --libs workmem | grep /other/lib
