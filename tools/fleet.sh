#!/bin/sh
# usage: fleet.sh HOSTS BINARY DIRECTORY [arguments of `waitbench run`]
#
# Copies BINARY to every host, runs it on all at once, and brings the files back
# into DIRECTORY. Each line of HOSTS is one of:
#
#     user@host
#     LABEL = ssh -p 2222 -i "my key" user@host    # a comment
#
# The label names the machine in reports. Without one it is "host" and its
# position, because results get posted and host names should not be.
set -eu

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
waitbench run "$@" -o "$scratch/run.jsonl" </dev/null >/dev/null 2>"$scratch/log" &
run=$!
exec 3<&0
{ read -r _; kill $run; } <&3 >/dev/null 2>&1 &
watcher=$!
wait $run; status=$?
kill $watcher 2>/dev/null
[ $status = 0 ] || cat "$scratch/log" >&2
cat "$scratch/run.jsonl" 2>/dev/null
exit $status'

# The login shell may be csh, which quotes in its own way. So it gets only this, which means
# the same in every shell, and the script comes as the first line of the input.
# shellcheck disable=SC2016
LOGIN='sh -c '\''IFS= read -r line; eval "$(printf %b "$line")"'\'

fail() {
    printf 'error: %s\n  try: %s\n' "$1" "$2" >&2
    exit 2
}

quote() { for word; do printf "'%s' " "$(printf %s "$word" | sed "s/'/'\\\\''/g")"; done; }

one_line() { sed -e 's/\\/\\\\/g' -e 's/$/\\n/' | tr -d '\n'; }

# Gives "position label words" for each host, with the words quoted for sh. Nothing is expanded.
read_hosts() {
    case $(od -An -N2 -tx1 "$1" | tr -d ' ') in
    fffe | feff) iconv -f UTF-16 -t UTF-8 <"$1" ;;
    *) cat <"$1" ;;
    esac | LC_ALL=C tr '\r' '\n' | LC_ALL=C awk -v q="'" '
        function refuse(why) { print "error: " why ": " $0 "\n  try: user@host, or LABEL=ssh OPTIONS user@host" >"/dev/stderr"; exit 2 }
        function finish() { if (begun) words[++count] = q word q; begun = 0; word = "" }
        {
            sub(/^\357\273\277/, ""); sub(/^[ \t]+/, "")
            text = $0; label = ""; count = 0; open = ""
            if (match(text, /^[A-Za-z0-9_.-]+[ \t]*=/)) {
                label = substr(text, 1, RLENGTH - 1); sub(/[ \t]+$/, "", label); text = substr(text, RLENGTH + 1)
            }
            for (at = 1; at <= length(text); at++) {
                c = substr(text, at, 1)
                if (c == open) { open = ""; continue }
                if (open == "" && c ~ /[ \t]/) { finish(); continue }
                if (open == "" && c == "#" && !begun) break
                begun = 1
                if (open == "" && (c == q || c == "\"")) { open = c; continue }
                if (open != q && c == "\\") c = substr(text, ++at, 1)
                word = word (c == q ? q "\\" q q : c)
            }
            finish()
            if (open != "") refuse("a quote is not closed")
            if (count == 0 && label == "") next
            if (count == 0 || (count == 1 && words[1] ~ /^.-|[^ -~]/)) refuse("this names no host")
            if (count > 1 && words[1] !~ /ssh[^\/]*$|\//) refuse("several words must be an ssh command")
            line = ++hosts " " (label == "" ? "host" hosts : label) (count == 1 ? " ssh" : "")
            for (n = 1; n <= count; n++) line = line " " words[n]
            print line
        }'
}

one_host() {
    position=${1%% *} login=${1#* } binary=$2 directory=$3
    label=${login%% *} login=${login#* }
    shift 3
    file=$directory/$label-$(date -u +%Y-%m-%dT%H%M%SZ)-$$-$position.jsonl
    script=$(printf 'set -- %s\n%s\n' "$(quote "$(($(wc -c <"$binary")))" --label "$label" "$@")" "$REMOTE" | one_line)
    eval "set -- $login"
    ssh=$1 status=0
    shift
    # The feeder stays until its reader has gone, so that the input stays open. ssh ends by itself.
    feed() { printf '%s\n' "$script" && cat "$binary" && while kill -0 $$ && [ ! -e "$file.ended" ]; do sleep 0.2; done; }
    feed 2>/dev/null | {
        code=0
        "$ssh" -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=15 "$@" "$LOGIN" >"$file" || code=$?
        : >"$file.ended"
        exit $code
    } || status=$?
    rm -f "$file.ended"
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
    fail "a readable file of hosts and a binary are needed" "make fleet HOSTS=file RUN='pingpong --time 1m'"
fi
parallel --version 2>/dev/null | grep GNU >/dev/null || fail "GNU parallel is missing" 'installing the package "parallel"'
hosts=$(read_hosts "$1") || exit 2
[ -n "$hosts" ] || fail "$1 lists no host" "a line such as user@host"
binary=$2 directory=$3
shift 3
mkdir -p "$directory"
# A marker of our own, so that braces in the arguments stay as they are.
if ! printf '%s\n' "$hosts" | PARALLEL_SHELL=/bin/sh parallel --jobs 0 --quote -I '<host>' \
    "$0" --host '<host>' "$binary" "$directory" "$@"; then
    echo "error: some hosts failed; the results of the others are in $directory" >&2
    exit 3
fi
echo "next: waitbench compare --by variant $directory, or waitbench report $directory"
