#!/usr/bin/env bash
# libvirt.sh HOSTNAME SOCKET-FOLDER COMMAND...: runs a command beside a libvirtd of its own.
# Call it as root under isolate.sh. The daemon and its guests are in a PID namespace that ends with
# the command, and all that they write is in a folder that goes with them.
set -euo pipefail

if [ $$ != 1 ]; then
  state=$(mktemp -d -p /var/tmp cctl-libvirt.XXXXXX)
  trap 'rm -rf "$state"' EXIT
  LIBVIRT_STATE=$state unshare --mount --uts --pid --mount-proc --kill-child "$0" "$@"
  exit
fi

hostname "$1"
sockets=$2
shift 2

mount -t tmpfs -o mode=755 tmpfs /run
for folder in /etc/libvirt /var/{lib,log,cache}/libvirt; do
  mkdir -p "$folder" "$LIBVIRT_STATE$folder"
  mount --bind "$LIBVIRT_STATE$folder" "$folder"
done
# This network's devices, and no way to change the machine's.
mount -t sysfs -o ro sysfs /sys
# Guests are emulated everywhere. With a KVM that only root may use, libvirt probes QEMU in each call.
if [ -e /dev/kvm ]; then
  install -m 600 /dev/null "$LIBVIRT_STATE/kvm"
  mount --bind "$LIBVIRT_STATE/kvm" /dev/kvm
fi
mkdir -p "$sockets" /var/lib/libvirt/images

# Guests run as Debian's user for them. The package that adds it would also start a system daemon.
{ cat /etc/passwd && echo 'libvirt-qemu:x:64055:64055::/var/lib/libvirt:/bin/false'; } >"$LIBVIRT_STATE/passwd"
{ cat /etc/group && echo 'libvirt-qemu:x:64055:'; } >"$LIBVIRT_STATE/group"
for file in passwd group; do mount --bind "$LIBVIRT_STATE/$file" "/etc/$file"; done

cat >/etc/libvirt/qemu.conf <<SETTINGS
security_driver = "none"
cgroup_controllers = []
namespaces = []
SETTINGS
cat >/etc/libvirt/libvirtd.conf <<SETTINGS
unix_sock_dir = "$sockets"
auth_unix_rw = "none"
max_clients = 200
SETTINGS

virtlogd --daemon
libvirtd --daemon
export CCTL_TEST_LIBVIRT="qemu:///system?socket=$sockets/libvirt-sock"
# The first call waits until the daemon has probed QEMU.
virsh --connect "$CCTL_TEST_LIBVIRT" capabilities >/dev/null

# Not by `exec`: this shell is the namespace's init, and reaps the guests that end.
"$@" || exit
