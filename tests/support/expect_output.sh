#!/bin/sh
# Runs a program, and passes only if both its exit status and its output are right. CTest's own
# test of the output ignores the status. A status of 77, for skipped, is passed on.
# Usage: expect_output.sh STATUS EXTENDED_REGEX PROGRAM [ARGUMENT...], where . matches newlines too.
set -u
wanted=$1 pattern=$2
shift 2
output=$("$@" 2>&1)
status=$?
printf '%s\n' "$output"
[ $status -ne 77 ] || exit 77
[ $status -eq "$wanted" ] || { echo "The exit status is $status, not $wanted."; exit 1; }
printf '%s' "$output" | grep -Ezq -e "$pattern" || { echo "That does not match: $pattern"; exit 1; }
