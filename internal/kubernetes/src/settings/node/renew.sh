# shellcheck shell=bash
# Renews a control-plane node's certificates, and restarts what uses them. It needs no API. Its caller has read
# containers.sh, and defines `configured`, which is kubeadm with the cluster's settings.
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

stop_api_server_and etcd kube-{controller-manager,scheduler}
systemctl restart kubelet cctl-approver
