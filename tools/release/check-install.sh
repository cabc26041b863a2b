#!/bin/sh
# Installs from the path, from a git URL and from the packaged crate, and has
# each binary measure and report in an empty directory. Arguments go to cargo install.
set -eu
cd "$(dirname "$0")/../.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR="${CARGO_TARGET_DIR:-$PWD/target}"
cargo package --quiet --locked --no-verify --allow-dirty --target-dir "$scratch"
tar -xzf "$scratch"/package/waitbench-*.crate -C "$scratch"

check() {
    root=$(mktemp -d "$scratch/root.XXXXXX")
    cargo install --quiet --locked --root "$root" "$@"
    mkdir "$root/empty"
    (cd "$root/empty" && ../bin/waitbench run uncontended --rounds 6 >/dev/null && ../bin/waitbench report results -o plot.png)
    echo "works: cargo install $*"
}
check --path . "$@"
check --git "file://$PWD" "$@"
check --path "$(echo "$scratch"/waitbench-*)" "$@"
