#!/usr/bin/env bash
# build.sh [--disk] [bare|VERSION]...: builds the guests that are not current, by default the one with
# the usual Kubernetes. With --disk, also their disks for QEMU. It needs root.
set -euo pipefail
# shellcheck source=tests/testbed/tools.sh
. "$(dirname "${BASH_SOURCE[0]}")/../tools.sh"
# shellcheck source=tests/testbed/guest/debian.sh
. "$TESTBED/guest/debian.sh"
# shellcheck source=tests/testbed/guest/kubernetes.sh
. "$TESTBED/guest/kubernetes.sh"
# shellcheck source=tests/testbed/guest/disk.sh
. "$TESTBED/guest/disk.sh"

umask 022
mkdir -p "$CCTL_TOOLS"
exec 9>"$CCTL_TOOLS/guest.lock"
flock 9
command -v debootstrap >/dev/null || install_debian debootstrap debian-archive-keyring

exec 3>&2
trap '[ $? = 0 ] || tail -n 20 "$CCTL_TOOLS"/guest*/*.log >&3' EXIT

disk=:
if [ "${1:-}" = --disk ]; then
  disk=build_guest_disk
  shift
fi
for name in "${@:-$KUBERNETES_VERSION}"; do
  if [ "$name" = bare ]; then
    build_bare_guest
    "$disk" "$GUEST" 2
  else
    build_kubernetes_guest "$name"
    "$disk" "$CCTL_TOOLS/guest-$name" 4
  fi
done
