//! Taking a machine out of Kubernetes without the API's help, so that it can join again.

use crate::kubeadm::Kubeadm;
use crate::script::quote;

/// A script outlives a connection that breaks, so the next one waits for it.
pub(crate) const ALONE: &str = "exec 9>/run/cctl-repair.lock\nflock 9\n";

/// Without its kubeconfigs, kubeadm asks no API. The node may get another range for its pods, so
/// all that the pod network has made of the old one goes too.
const CLEAR: &str = r#"
s=/var/lib/cctl
systemctl -q disable --now cctl-approver 2>/dev/null || :
systemctl stop kubelet
rm -f /etc/kubernetes/*.conf
kubeadm reset -f --cri-socket unix:///run/containerd/containerd.sock --skip-phases remove-etcd-member >&2
if ss -Hltn 'sport = :2379 or sport = :6443' | grep . >&2; then
  echo "etcd or the API server still runs after kubeadm reset" >&2
  exit 1
fi
if [ -e $s/joined ] && [ -d "$etcd/member" ]; then
  rm -rf $s/etcd-before-restore
  mv "$etcd/member" $s/etcd-before-restore
fi
rm -rf "$etcd/member" /etc/cni/net.d/* /var/lib/cni /run/flannel $s/kubeadm.yaml
ip -4 address flush to "$pods"
"#;

/// Removes what kubeadm has made, if it has run. A member's data is only moved aside.
pub(crate) fn clear(kubeadm: &Kubeadm) -> String {
    let (etcd, pods) = (quote(&kubeadm.etcd_folder()), quote(&kubeadm.pod_range()));
    format!(
        "etcd={etcd} pods={pods}\nif [ -e /var/lib/cctl/joined ] || [ -e /var/lib/cctl/kubeadm.yaml ]; then{CLEAR}fi\n"
    )
}

/// Has `cctl-node` start as on a new machine.
pub(crate) fn start_anew(kubeadm: &Kubeadm) -> String {
    format!(
        "{ALONE}systemctl stop cctl-node\n{}\
         rm -rf /var/lib/cctl/{{joined,phase,order,failures,keys}}\n\
         sync\n\
         systemctl start --no-block cctl-node",
        clear(kubeadm)
    )
}
