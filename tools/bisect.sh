#!/bin/sh
# usage: git bisect run bisect.sh BUILD [arguments of `waitbench run`]
#
# BUILD is a shell command that builds the commit. The arguments name two
# variants or kernels: first a good one, then the one that BUILD makes.
# COMPARE holds further arguments of `waitbench compare`.
#
# git takes any code from 1 to 127 for a bad commit, and 125 for one to skip.
# So every error becomes 128, which ends the bisection and blames nobody.
set -u
ABORT=128
SKIP=125

if [ $# -lt 2 ]; then
    echo "usage: git bisect run $0 BUILD [arguments of waitbench run]" >&2
    exit $ABORT
fi
waitbench=${WAITBENCH:-waitbench}
build=$1
shift
scratch=$(mktemp -d) || exit $ABORT
trap 'rm -rf "$scratch"' EXIT
trap 'exit $ABORT' INT TERM HUP

sh -c "$build"
case $? in
0) ;;
126 | 127) exit $ABORT ;; # The shell could not run it, which is no fault of the commit.
*) exit $SKIP ;;
esac

# With --gate, the run watches the sides for as long as a pass needs, so it must know the threshold.
threshold=$(printf '%s\n' "${COMPARE:-}" | sed -n 's/.*--threshold[ =]*\([^ ]*\).*/\1/p')
"$waitbench" run --gate "$@" ${threshold:+"--threshold=$threshold"} -o "$scratch/run.jsonl" >/dev/null
case $? in
0 | 125) ;;
1) [ -e "$scratch/run.jsonl" ] || exit 1 ;; # Its kernel or its server did not even start.
*) exit $ABORT ;;
esac
# shellcheck disable=SC2086
"$waitbench" compare --by variant --gate ${COMPARE:-} "$scratch/run.jsonl"
verdict=$?
case $verdict in
0 | 1 | 125) exit $verdict ;;
*) exit $ABORT ;;
esac
