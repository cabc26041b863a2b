#!/bin/sh
# usage: boot.sh DIRECTORY RUNS [arguments of `waitbench run`]
#
# Files runs as DIRECTORY/kernel-release/time.jsonl. Each file records its boot,
# so `waitbench compare` on two such directories takes the boot as its sample.
set -eu

directory=$1/$(uname -r)
runs=$2
shift 2
mkdir -p "$directory"
for run in $(seq "$runs"); do
    "${WAITBENCH:-waitbench}" run "$@" -o "$directory/$(date -u +%Y-%m-%dT%H%M%SZ)-$$-$run.jsonl"
done
