#!/usr/bin/env bash
# libvirt.sh HOSTNAME FOLDER: runs a libvirtd of its own, with the socket FOLDER/libvirt-sock.
# It prints a line once it answers, and ends with its standard input. Call it as root under
# isolate.sh. The daemon and its guests are in a PID namespace that ends with this script, and all
# that they write is in FOLDER.
set -euo pipefail

[ $$ = 1 ] || exec unshare --mount --uts --pid --mount-proc --kill-child "$0" "$@"
hostname "$1"
state=$2

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/lock
for folder in /etc/libvirt /var/{lib,log,cache}/libvirt; do
  mkdir -p "$folder" "$state$folder"
  mount --bind "$state$folder" "$folder"
done
# Probing QEMU takes seconds, so the daemons share what it found.
mkdir -p "$CCTL_TOOLS/qemu-capabilities" /var/cache/libvirt/qemu/capabilities /var/lib/libvirt/images
mount --bind "$CCTL_TOOLS/qemu-capabilities" /var/cache/libvirt/qemu/capabilities
# This network's devices, and no way to change the machine's.
mount -t sysfs -o ro sysfs /sys
# Guests are emulated everywhere. With a KVM that only root may use, libvirt probes QEMU in each call.
if [ -e /dev/kvm ]; then
  install -m 600 /dev/null "$state/kvm"
  mount --bind "$state/kvm" /dev/kvm
fi

# Guests run as Debian's user for them. The package that adds it would also start a system daemon.
{ cat /etc/passwd && echo 'libvirt-qemu:x:64055:64055::/var/lib/libvirt:/bin/false'; } >"$state/passwd"
{ cat /etc/group && echo 'libvirt-qemu:x:64055:'; } >"$state/group"
for file in passwd group; do mount --bind "$state/$file" "/etc/$file"; done

cat >/etc/libvirt/qemu.conf <<SETTINGS
security_driver = "none"
cgroup_controllers = []
namespaces = []
SETTINGS
cat >/etc/libvirt/libvirtd.conf <<SETTINGS
unix_sock_dir = "$state"
auth_unix_rw = "none"
SETTINGS

virtlogd --daemon
libvirtd --daemon
virsh --connect "qemu:///system?socket=$state/libvirt-sock" capabilities >/dev/null
echo ready

# Not by `exec`: this shell is the namespace's init, and reaps the guests that end.
cat >/dev/null || exit
