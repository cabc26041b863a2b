#!/bin/sh
# usage: fetch-guests.sh DIRECTORY
#
# Unpacks QEMU and Debian 12's kernels without installing them. It leaves
# DIRECTORY/qemu for WAITBENCH_QEMU, and DIRECTORY/vmlinuz-6.1 and vmlinuz-6.12.
# For the tests on arm64 it also leaves qemu-arm64, vmlinuz-arm64 and busybox-arm64.
set -eu

mkdir -p "$1/packages/lists/partial" "$1/packages/archives/partial" "$1/packages/arm64/lists/partial" "$1/packages/arm64/archives/partial"
cd "$1/packages"
# With fresh lists of our own, since the machine's may name packages that the mirror has dropped.
own() {
    program=$1
    shift
    "$program" -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"
}
arm64() {
    program=$1
    shift
    own "$program" -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Dir::State::status=/dev/null "$@"
}
newest() { grep -E -- "-cloud-$1-unsigned\$" | sort -V | tail -1; }

own apt-get -qq update
missing=$(own apt-get --simulate --no-install-recommends install qemu-system-x86 qemu-system-arm | awk '/^Inst/ { print $2 }')
# shellcheck disable=SC2086
own apt-get -qq download qemu-system-x86 qemu-system-arm qemu-system-common qemu-system-data seabios $missing \
    "$(own apt-cache pkgnames linux-image-6.1. | newest amd64)" "$(own apt-cache pkgnames linux-image-6.12. | newest amd64)"
for package in *.deb; do dpkg-deb -x "$package" ../root; done

cd arm64
arm64 apt-get -qq update
# 6.1 misreads the caches of QEMU's board.
arm64 apt-get -qq download busybox-static "$(arm64 apt-cache pkgnames linux-image-6.12. | newest arm64)"
for package in *.deb; do dpkg-deb -x "$package" .; done

cd ../..
cp packages/arm64/boot/vmlinuz-* vmlinuz-arm64
cp packages/arm64/bin/busybox busybox-arm64
cp root/boot/vmlinuz-6.1.* vmlinuz-6.1
cp root/boot/vmlinuz-6.12.* vmlinuz-6.12
rm -rf packages root/boot root/lib/modules root/usr/lib/modules

wrap() {
    cat >"$1" <<END
#!/bin/sh
root=\$(dirname "\$0")/root
export LD_LIBRARY_PATH="\$root/usr/lib/x86_64-linux-gnu:\$root/lib/x86_64-linux-gnu"
export QEMU_MODULE_DIR="\$root/usr/lib/x86_64-linux-gnu/qemu"
exec "\$root/usr/bin/qemu-system-$2" -L "\$root/usr/share/qemu" -L "\$root/usr/share/seabios" "\$@"
END
    chmod +x "$1"
}
wrap qemu x86_64
wrap qemu-arm64 aarch64
