#!/bin/bash
# usage: fleet.sh HOSTS BINARY DIRECTORY [arguments of `waitbench run`]
#
# Copies BINARY to every host, runs it on all at once, and brings the files back
# into DIRECTORY. Each line of HOSTS is one of:
#
#     user@host
#     LABEL=ssh -p 2222 user@host
#
# The label names the machine in reports. Without one it is "host" and its
# position, because results get posted and host names should not be.
set -euo pipefail

# What runs on the host, in sh. The binary comes first on its input, and the end
# of that input means that the connection has gone.
# shellcheck disable=SC2016
REMOTE='
size=$1; shift
scratch=$(mktemp -d) || exit
trap "rm -rf \"$scratch\"" EXIT
trap : HUP PIPE
head -c "$size" >"$scratch/waitbench" && chmod +x "$scratch/waitbench" || exit
PATH=$scratch:$PATH
waitbench run "$@" -o "$scratch/run.jsonl" >/dev/null 2>"$scratch/log" &
run=$!
exec 3<&0
{ read -r _; kill $run; } <&3 >/dev/null 2>&1 &
watcher=$!
wait $run; status=$?
kill $watcher 2>/dev/null
[ $status = 0 ] || cat "$scratch/log" >&2
cat "$scratch/run.jsonl" 2>/dev/null
exit $status'

quote() { for word; do printf "'%s' " "${word//\'/\'\\\'\'}"; done; }

one_host() {
    local position=$1 login=$2 binary=$3 directory=$4 label=host$1 words status=0
    shift 4
    if [[ $login =~ ^([A-Za-z0-9_.-]+)=(.*)$ ]]; then label=${BASH_REMATCH[1]} login=${BASH_REMATCH[2]}; fi
    read -ra words <<<"$login"
    [ ${#words[@]} -gt 1 ] || words=(ssh "${words[@]}")
    local file size
    file=$directory/$label-$(date -u +%Y-%m-%dT%H%M%SZ)-$$-$position.jsonl
    size=$(($(wc -c <"$binary")))
    # The feeder stays until its reader has gone, so that the input stays open.
    "${words[0]}" -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=15 "${words[@]:1}" \
        "sh -c $(quote "$REMOTE" sh "$size" --label "$label" "$@")" \
        < <(exec 2>/dev/null; cat "$binary" && while kill -0 $$; do sleep 0.2; done) >"$file" || status=$?
    [ -s "$file" ] || rm -f "$file"
    if [ $status = 0 ]; then echo "$label: $file"; else echo "$label: failed with code $status" >&2; fi
    return $status
}

if [ "${1:-}" = --host ]; then
    shift
    one_host "$@"
    exit
fi
if [ $# -lt 3 ] || [ ! -r "$1" ] || [ ! -r "$2" ]; then
    echo "error: a readable file of hosts and a binary are needed" >&2
    echo "  try: make fleet HOSTS=file RUN='pingpong --time 1m'" >&2
    exit 2
fi
if ! parallel --version 2>/dev/null | grep GNU >/dev/null; then
    printf 'error: GNU parallel is missing\n  try: installing the package "parallel"\n' >&2
    exit 2
fi
hosts=$(grep -Ev '^[[:space:]]*(#|$)' "$1") || { echo "error: $1 lists no host" >&2; exit 2; }
binary=$2 directory=$3
shift 3
mkdir -p "$directory"
# Our own markers, so that braces in the arguments stay as they are.
if ! parallel --jobs 0 --quote -I '<login>' --seqreplace '<position>' \
    "$0" --host '<position>' '<login>' "$binary" "$directory" "$@" <<<"$hosts"; then
    echo "error: some hosts failed; the results of the others are in $directory" >&2
    exit 3
fi
echo "next: waitbench compare --by variant $directory, or waitbench report $directory"
