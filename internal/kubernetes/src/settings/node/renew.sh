# shellcheck shell=bash disable=SC2015
# Renews a control-plane node's certificates, and restarts what uses them. It needs no API. Its caller defines
# `configured`, which is kubeadm with the cluster's settings.
#
# The containers are stopped through containerd, and not by moving their manifests, which a broken
# connection could leave moved. The API server goes first: it serves on until the load balancer has
# noticed, and needs etcd for that. A restarted kubelet has forgotten how long it meant to wait
# before it starts a container that has crashed.
umask 077
configured certs renew all >&2
name=${HOSTNAME%%.*} && name=${name,,}
own=/var/lib/kubelet/pki/kubelet-client-current.pem
# A kubelet cannot ask for a new certificate with one that has expired.
if ! openssl x509 -noout -checkend 0 <$own >/dev/null; then
  pair=$(configured kubeconfig user --org system:nodes --client-name "system:node:$name" | awk '/client-(certificate|key)-data:/ { print $2 }')
  for part in $pair; do base64 -d <<<"$part"; done >$own.new
  mv $own.new "$(realpath $own)"
fi
sync

ctr() { command ctr --namespace k8s.io "$@"; }
containers() {
  for pod in "$@"; do
    ctr containers list -q "labels.\"io.kubernetes.pod.name\"==\"$pod-$name\",labels.\"io.cri-containerd.kind\"==container"
  done
}
running() { ctr tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -Fx "$1"; }
signal() { for task in $(running "$2"); do ctr tasks kill --signal "$1" "$task" || :; done; }
server=$(containers kube-apiserver)
others=$(containers etcd kube-{controller-manager,scheduler})
[ -n "$others" ] || { echo "containerd has no container of the control plane" >&2 && exit 1; }

signal SIGTERM "$server"
for _ in {1..60}; do
  running "$server" >/dev/null && ss -Hltn 'sport = :6443' | grep -q . && sleep 1 || break
done
sleep 2
signal SIGKILL "$server"
for how in SIGTERM SIGKILL; do
  signal $how "$others"
  for _ in {1..15}; do running "$server"$'\n'"$others" >/dev/null && sleep 1 || break; done
done
if running "$server"$'\n'"$others" >&2; then echo "these containers do not stop" >&2 && exit 1; fi
systemctl restart kubelet cctl-approver
