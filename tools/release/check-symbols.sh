#!/bin/sh
# usage: check-symbols.sh FREEBSD-BINARY
#
# FreeBSD's libc keeps old versions of some functions, with other structures or system calls.
# A cross linker may bind those. These are the current versions, as of FreeBSD 14.2.
set -eu

readelf -W --dyn-syms "$1" | awk '
    function current(version, names,    list, n) { for (n = split(names, list); n; n--) wanted[list[n]] = "FBSD_" version }
    BEGIN {
        current("1.1", "msgctl semctl shmctl")
        current("1.2", "openat sem_close sem_destroy sem_getvalue sem_init sem_open sem_post sem_timedwait")
        current("1.2", "sem_trywait sem_unlink sem_wait setcontext swapcontext")
        current("1.5", "basename dirname fstat fstatat fstatfs getdents getdirentries getfsstat glob kevent")
        current("1.5", "lstat mknod mknodat readdir readdir_r scandir stat statfs")
        current("1.6", "getlogin_r rand regcomp srand")
        current("1.7", "qsort_r")
    }
    $7 == "UND" && split($8, symbol, "@") && symbol[1] in wanted {
        checked++
        if (symbol[2] != wanted[symbol[1]]) { print "error: " $8 " should be " wanted[symbol[1]]; wrong++ }
    }
    END {
        if (wrong || !checked) exit 1
        print checked " versioned symbols are current"
    }'
