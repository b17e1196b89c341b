# shellcheck shell=bash
# Prints a node's part of a support bundle. It reads no key, no user-data, no output of cloud-init and no audit log.

# section COMMAND...: one that fails or hangs costs only its own part.
section() {
  printf '\n===== %s\n' "$*"
  timeout 15 "$@" 2>&1 || :
}

section date -Iseconds
section uname -a
section grep PRETTY_NAME /etc/os-release
section kubelet --version
section containerd --version
section uptime
section free -m
section df -h / /var/lib
section ip -brief address
section ip route
section cloud-init status
section systemctl list-units --no-pager --failed
section ctr --namespace k8s.io tasks list
if [ -e /etc/kubernetes/admin.conf ]; then
  section kubectl --kubeconfig /etc/kubernetes/admin.conf --server https://127.0.0.1:6443 \
    --tls-server-name kubernetes --request-timeout 10s get --raw '/readyz?verbose'
fi
for log in /var/log/cctl-*.log; do section tail -n 500 "$log"; done
for unit in kubelet containerd 'cctl-*'; do section journalctl -q --no-pager -o short-iso -n 1000 -u "$unit"; done

if [ "${WITH_ADDONS:-}" = true ]; then
  containers=(/var/log/pods/kube-{system,flannel}_*/*/)
else
  containers=(/var/log/pods/kube-system_{etcd,kube-apiserver,kube-controller-manager,kube-scheduler}-*/*/)
fi
for container in "${containers[@]}"; do
  for log in "$container"*.log; do
    if [ -e "$log" ]; then section tail -n 300 "$log"; fi
  done
done
