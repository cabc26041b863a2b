#!/bin/sh
# Checks what platform/ declares for itself against the FreeBSD and macOS
# headers that zig ships. Everything else comes from the libc crate.
set -eu
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
zig=$(command -v zig || echo "python3 -m ziglang")
# The value is read from the source, so that the two cannot drift apart.
sem_undo=$(sed -n 's/^pub const SEM_UNDO: c_int = 0o\([0-7]*\);/0\1/p' platform/os/freebsd/mod.rs)
getpid=$(sed -n 's/^pub const GETPID: c_int = \([0-9]*\);/\1/p' platform/os/freebsd/mod.rs)
for target in x86_64-freebsd aarch64-freebsd aarch64-macos; do
    $zig cc -target $target -Wall -Werror -Wno-unguarded-availability-new -DOUR_SEM_UNDO="$sem_undo" -DOUR_GETPID="$getpid" \
        -c tools/release/headers.c -o "$scratch/headers.o"
    echo "$target: the headers agree"
done
