#!/bin/sh
# usage: boot-once.sh RELEASE [BOOT OPTION]...
#
# Boots /boot/vmlinuz-RELEASE by kexec. Nothing on the disk changes, so any other reboot, a panic
# or a power cycle brings back the usual kernel. BOOT names another directory than /boot.
set -eu

fail() {
    echo "boot-once: $*" >&2
    exit 1
}

[ $# -ge 1 ] || fail "usage: boot-once.sh RELEASE [BOOT OPTION]..."
boot=${BOOT:-/boot}
release=$1
shift
kernel=$boot/vmlinuz-$release
[ -f "$kernel" ] || fail "there is no $kernel; try one of: $(cd "$boot" && echo vmlinuz-* | sed 's/vmlinuz-//g')"
command -v kexec >/dev/null || fail "there is no kexec; try: root, and installing kexec-tools"

# What an earlier call has added comes after the mark, and must not reach this boot.
mark=waitbench.once
usual=$(sed -E "s/(^| )$mark( .*)?\$//; s/(^| )(BOOT_IMAGE|initrd)=[^ ]*//g; s/^ +//" "${CMDLINE:-/proc/cmdline}")
case " $usual " in *" -- "*) fail "the command line has arguments for init, and no room for options" ;; esac

set -- "--command-line=$usual $mark panic=30${*:+ $*}"
for initrd in "$boot/initrd.img-$release" "$boot/initramfs-$release.img" "$boot/initrd-$release"; do
    if [ -f "$initrd" ]; then
        set -- "$@" "--initrd=$initrd"
        break
    fi
done
kexec --load "$kernel" "$@" || fail "the kernel was not loaded, and the machine stays up"

if [ -d "${SYSTEMD:-/run/systemd/system}" ]; then
    exec systemctl kexec
fi
# Nothing else would leave the file systems clean. The delay lets our caller's connection close.
sync
setsid sh -c 'sleep 1; echo u >/proc/sysrq-trigger; sleep 2; kexec --exec' </dev/null >/dev/null 2>&1 &
