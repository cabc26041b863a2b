#!/bin/bash
# usage: fetch-guests.sh DIRECTORY
#
# Unpacks QEMU and Debian 12's two kernels without installing them. It leaves
# DIRECTORY/qemu for WAITBENCH_QEMU, and DIRECTORY/vmlinuz-6.1 and vmlinuz-6.12.
set -euo pipefail

mkdir -p "$1/packages"
cd "$1/packages"
newest() { apt-cache pkgnames linux-image-"$1". | grep -E -- '-cloud-amd64-unsigned$' | sort -V | tail -1; }
mapfile -t missing < <(apt-get --simulate --no-install-recommends install qemu-system-x86 | awk '/^Inst/ { print $2 }')
apt-get -qq download qemu-system-x86 "${missing[@]}" "$(newest 6.1)" "$(newest 6.12)"
for package in *.deb; do dpkg-deb -x "$package" ../root; done
cd ..
cp root/boot/vmlinuz-6.1.* vmlinuz-6.1
cp root/boot/vmlinuz-6.12.* vmlinuz-6.12
rm -rf packages root/boot root/lib/modules root/usr/lib/modules

cat >qemu <<'END'
#!/bin/sh
root=$(dirname "$0")/root
export LD_LIBRARY_PATH="$root/usr/lib/x86_64-linux-gnu:$root/lib/x86_64-linux-gnu"
export QEMU_MODULE_DIR="$root/usr/lib/x86_64-linux-gnu/qemu"
exec "$root/usr/bin/qemu-system-x86_64" -L "$root/usr/share/qemu" -L "$root/usr/share/seabios" "$@"
END
chmod +x qemu
