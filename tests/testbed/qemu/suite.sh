#!/usr/bin/env bash
# suite.sh COMMAND...: installs libvirt, QEMU and the guest, then runs a command that may start
# daemons with libvirt.sh. It needs root, on Debian 12 or later.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tools.sh"

PACKAGES=(
  curl dnsmasq-base e2fsprogs fdisk iproute2 iptables libvirt-clients libvirt-daemon
  libvirt-daemon-driver-qemu mtools openssh-client ovmf
)
QEMU=(qemu-system-x86 qemu-utils)

is_installed() { [ "$(dpkg-query --show --showformat '${db:Status-Status}\n' "$@" 2>&1 | sort -u)" = installed ]; }

install_qemu() {
  # Debian 12's own QEMU does not go with a qemu-utils from its backports.
  if grep -qx VERSION_CODENAME=bookworm /etc/os-release; then
    grep -rqs bookworm-backports /etc/apt/sources.list* ||
      echo "deb $DEBIAN_MIRROR bookworm-backports main" >/etc/apt/sources.list.d/bookworm-backports.list
    install_debian --target-release bookworm-backports "${QEMU[@]}"
  else
    install_debian "${QEMU[@]}"
  fi
}

[ "$(id -u)" = 0 ] || { echo "The QEMU suite needs root, for libvirt's networks and for debootstrap." >&2 && exit 1; }
is_installed "${QEMU[@]}" || install_qemu
is_installed "${PACKAGES[@]}" || install_debian "${PACKAGES[@]}"
"$TESTBED/guest/build.sh" --disk bare "$KUBERNETES_VERSION"

# An emulated boot takes a whole core.
RUST_TEST_THREADS=${CCTL_QEMU_THREADS:-3} exec "$TESTBED/isolate.sh" "$@"
