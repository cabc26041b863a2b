#!/bin/sh
# usage: review-postgres.sh REPOSITORY BASE NEW [ARGUMENT OF `waitbench run pgbench`]...
#
# Builds two revisions of PostgreSQL alike, and compares them. NEW may also be a patch file, which
# is applied to BASE. The variants are named after the commits. The repository is not changed.
#
# CONFIGURE has further options for both builds. WAITBENCH names the program.
set -eu

fail() {
    printf 'error: %s\n  try: %s\n' "$1" "$2" >&2
    exit 2
}
[ $# -ge 3 ] || fail "too few arguments" "review-postgres.sh REPOSITORY BASE NEW|PATCH [ARGUMENT]..."
repository=$1 base=$2 new=$3
shift 3
waitbench=${WAITBENCH:-waitbench}
command -v "$waitbench" >/dev/null || fail "there is no $waitbench" "cargo install --locked --path ."
commit() {
    git -C "$repository" rev-parse --quiet --verify --short=10 "$1^{commit}" ||
        fail "$repository has no commit $1" "a revision, or for NEW the path of a patch file"
}
base=$(commit "$base")
if [ -f "$new" ]; then
    patch=$new new=$base name=$base+$(git hash-object --no-filters -- "$patch" | cut -c 1-10)
else
    patch=/dev/null new=$(commit "$new") name=$new
    [ "$base" != "$new" ] || fail "both revisions are $base" "HEAD^ HEAD"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' HUP INT TERM
# Root runs the servers as nobody.
umask 022
chmod 755 "$work"
make=$(command -v gmake || echo make)
unset MAKELEVEL MAKEFLAGS

# Both are built under the same paths, and then moved. The new side comes first, since it fails more often.
build() {
    echo "Building $2" >&2
    mkdir "$work/source"
    git -C "$repository" archive "$1" | tar -x -C "$work/source"
    if [ "$3" != /dev/null ]; then
        patch -s -f -p1 -d "$work/source" <"$3" >&2 || fail "$3 does not apply to $1" "the revision that it was made for"
    fi
    # shellcheck disable=SC2086
    if ! (cd "$work/source" && ./configure --prefix="$work/install" --without-readline --without-zlib --without-icu ${CONFIGURE:-} &&
        "$make" -j"$(getconf _NPROCESSORS_ONLN)" && "$make" install) >"$work/log" 2>&1; then
        tail -n 20 "$work/log" >&2
        fail "$2 does not build" "mending that, or other options in CONFIGURE"
    fi
    mv "$work/install" "$work/$2"
    rm -rf "$work/source"
}
build "$new" "$name" "$patch"
build "$base" "$base" /dev/null
"$waitbench" run pgbench --postgres "$base=$work/$base" --postgres "$name=$work/$name" "$@"
