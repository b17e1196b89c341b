#!/usr/bin/env bash
# Runs a command in a network of its own, which has only a loopback interface, so that no provider
# can reach a real cloud or a metadata service. The user and mount namespaces let a test that is
# not root make a small disk.
set -euo pipefail

namespaces=(--net --mount)
[ "$(id -u)" = 0 ] || namespaces+=(--map-root-user)
if ! unshare "${namespaces[@]}" true 2>/dev/null; then
  echo "Cannot make a network namespace. This needs Linux, and root or unprivileged user namespaces." >&2
  echo "On Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" >&2
  exit 1
fi

# Python is among the testbed's tools, and `ip` is not on every machine.
loopback_up='
import fcntl, socket, struct
SIOCSIFFLAGS, UP_AND_RUNNING = 0x8914, 0x41
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", UP_AND_RUNNING))
'
# shellcheck disable=SC2016 # the inner shell expands these
exec unshare "${namespaces[@]}" bash -ec '
  "$CCTL_TOOLS/python/bin/python" -c "$0"
  CCTL_ISOLATED=$(readlink /proc/self/ns/mnt) exec "$@"' "$loopback_up" "$@"
