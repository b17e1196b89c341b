# shellcheck shell=bash disable=SC2015
# Functions that stop a control-plane node's programs, so that they read their files again.
#
# The containers are stopped through containerd, and not by moving their manifests, which a broken
# connection could leave moved. The caller then restarts the kubelet, which so forgets how long it meant
# to wait before it starts a container that has crashed.

ctr() { command ctr --namespace k8s.io "$@"; }

# containers POD...: those of these static pods.
containers() {
  local pod node=${HOSTNAME%%.*}
  for pod in "$@"; do
    ctr containers list -q "labels.\"io.kubernetes.pod.name\"==\"$pod-${node,,}\",labels.\"io.cri-containerd.kind\"==container"
  done
}

# running IDS: it fails if none is.
running() { ctr tasks list | awk '$3 == "RUNNING" { print $1 }' | grep -Fx "$1"; }

# signal SIGNAL IDS
signal() {
  local task
  for task in $(running "$2"); do ctr tasks kill --signal "$1" "$task" || :; done
}

# stop_api_server_and POD...: the API server goes first. It serves on until the load balancer has noticed,
# and needs etcd for that. From then on, open watches would keep it for a minute.
stop_api_server_and() {
  local server others how
  server=$(containers kube-apiserver)
  others=$(containers "$@")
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
}
