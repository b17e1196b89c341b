#!/usr/bin/env bash
# endpoint.sh GUEST FOLDER: three machines on one link, 10.0.0.1 to .3, which run the nodes' own
# endpoint script for 10.0.0.100, with the guest's keepalived. Machine N is the network namespace N,
# on the port cableN. Its API is ready while FOLDER/N exists. This prints a line once all run, and
# ends with its standard input. Call it as root under isolate.sh.
set -euo pipefail

[ $$ = 1 ] || exec unshare --mount --pid --mount-proc --kill-child "$0" "$@"
guest=$1 folder=$2
here=$(dirname "${BASH_SOURCE[0]}")

mount -t tmpfs -o mode=755 tmpfs /run
ip link add switch up type bridge
ip address add 10.0.0.254/24 dev switch
"$CCTL_TOOLS/python/bin/openssl" req -x509 -newkey ed25519 -nodes -subj /CN=api -keyout /run/key -out /run/certificate 2>/dev/null

for number in 1 2 3; do
  ip netns add $number
  ip link add cable$number up master switch type veth peer eth0 netns $number
  ip -n $number address add 10.0.0.$number/24 dev eth0
  ip -n $number link set eth0 up
  ip -n $number link set lo up
  # As the first node's user-data does.
  [ $number != 1 ] || ip -n 1 address add 10.0.0.100/32 dev lo
  ip netns exec $number "$CCTL_TOOLS/python/bin/python" "$here/readyz.py" "$folder/$number" /run/certificate /run/key >&2 &

  root=/run/$number/root
  mkdir -p /run/$number/{root,changes,work}
  mount -t overlay -o "lowerdir=$guest,upperdir=/run/$number/changes,workdir=/run/$number/work" overlay $root
  mount -t proc -o ro proc $root/proc
  mount --bind /dev/null $root/dev/null
  printf '%s\n' VIRTUAL_ADDRESS=10.0.0.100 ROUTER_ID=7 | install -D /dev/stdin $root/etc/cctl/settings
  install "$here/../../../terraform/modules/cluster/endpoint.sh.tftpl" $root/usr/local/sbin/cctl-endpoint
  # There is no systemd here.
  printf '%s\n' '#!/bin/sh' '[ "$*" != "restart keepalived" ] || exec keepalived' | install /dev/stdin $root/usr/local/sbin/systemctl
  ip netns exec $number chroot $root env PATH=/usr/local/sbin:/usr/sbin:/usr/bin cctl-endpoint eth0 >&2
done
echo ready

# Not by `exec`: this shell is the namespace's init, and reaps what ends.
cat >/dev/null || exit
