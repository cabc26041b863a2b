#!/bin/sh
# usage: build-postgres.sh DIRECTORY
#
# Builds Debian 12's PostgreSQL source four ways, as DIRECTORY/NAME/bin:
#
#   base       as it is: epoll on a signalfd, and POSIX semaphores
#   poll       poll, which brings a self-pipe with it
#   self-pipe  epoll with a self-pipe
#   sysv       SysV semaphores
#
# Only one object differs in each. It needs a C compiler, bison, flex and dpkg-dev.
set -eu

mkdir -p "$1"
out=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The machine's own sources of packages, asked for source, in lists of our own.
mkdir -p sources lists/partial
for list in /etc/apt/sources.list /etc/apt/sources.list.d/debian*; do
    [ ! -f "$list" ] || sed -e 's/^Types: deb$/Types: deb-src/' -e 's/^deb /deb-src /' "$list" >"sources/${list##*/}"
done
apt_with() {
    program=$1
    shift
    "$program" -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/sources" \
        -o Dir::State::Lists="$work/lists" -o Dir::Cache="$work" -o APT::Sandbox::User="$(id -un)" "$@"
}
apt_with apt-get -qq update
# The newest that the mirror really has.
for version in $(apt_with apt-cache showsrc postgresql-15 | sed -n 's/^Version: //p' | sort -Vr); do
    ! apt_with apt-get -qq source "postgresql-15=$version" >/dev/null || break
done
cd postgresql-15-*/

# PostgreSQL's makefiles must not take this for a recursive call.
unset MAKELEVEL MAKEFLAGS
build() { make -s -j"$(getconf _NPROCESSORS_ONLN)" "$@" >/dev/null; }
./configure -q --prefix="$out/base" --without-readline --without-zlib
build
build install

variant() {
    name=$1 object=$2 source=$3 flag=$4
    cp -p "$object" "$work/original.o"
    # shellcheck disable=SC2046
    cc $("$out/base/bin/pg_config" --cflags) -D_GNU_SOURCE -Isrc/include "$flag" -c "$source" -o "$object"
    rm src/backend/postgres
    build -C src/backend postgres
    rm -rf "${out:?}/$name"
    cp -R "$out/base" "$out/$name"
    cp src/backend/postgres "$out/$name/bin/postgres"
    cp "$work/original.o" "$object"
    echo "$out/$name"
}
echo "$out/base"
latch=src/backend/storage/ipc/latch
variant poll $latch.o $latch.c -DWAIT_USE_POLL
variant self-pipe $latch.o $latch.c -DWAIT_USE_SELF_PIPE
variant sysv src/backend/port/pg_sema.o src/backend/port/sysv_sema.c -DUSE_SYSV_SEMAPHORES
