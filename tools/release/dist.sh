#!/bin/sh
# usage: dist.sh BINARY TRIPLE DIRECTORY
#
# Packs a static binary with its manual page, completions and documents.
set -eu

binary=$1
name=$("$binary" --version | tr ' ' -)-$2
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root=$stage/$name

mkdir -p "$3" "$root/completions" "$root/tools" "$root/results"
cp -R "$binary" README.md CHANGELOG.md LICENSE-APACHE LICENSE-MIT docs "$root"
cp -R results/*.md results/reference "$root/results"
cp tools/bisect.sh tools/boot.sh tools/boot-once.sh tools/fleet.sh "$root/tools"
strip "$root/waitbench"
"$binary" man >"$root/waitbench.1"
"$binary" completions bash >"$root/completions/waitbench.bash"
"$binary" completions zsh >"$root/completions/_waitbench"
"$binary" completions fish >"$root/completions/waitbench.fish"
tar -czf "$3/$name.tar.gz" --owner=0 --group=0 --numeric-owner -C "$stage" "$name"
echo "$3/$name.tar.gz"
