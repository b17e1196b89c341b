//! Taking a control-plane node out of service, for a restart or for good.

use std::net::Ipv4Addr;

use super::{Bootstrap, Status};
use crate::{Api, Error, Host, Result, persist, reset};

/// The API server reports that it is not ready, and goes on serving until the load balancer has
/// noticed. A second signal would end it at once. Open watches would keep it for a minute more.
const PAUSE: &str = r#"
systemctl stop cctl-node
if systemctl -q is-active kubelet; then
  systemctl stop kubelet
  pkill -f '^kube-(apiserver|controller-manager|scheduler) ' || :
fi
for _ in {1..60}; do
  curl -ks --noproxy '*' -m 3 -o /dev/null https://127.0.0.1:6443/livez || break
  sleep 1
done
sleep 2
pkill -KILL -f '^kube-apiserver ' || :
"#;

impl Bootstrap<'_> {
    /// Stops all of a node's Kubernetes but etcd, until it boots or is woken. `others` must not use this node.
    pub async fn pause(&self, others: &Api<'_>, host: &Host) -> Result<()> {
        let state = "stopping its API server";
        (self.pace.observer)(Status { subject: &host.name, state, remark: "", is_done: false });
        self.run_unless_dead(others, host, PAUSE).await?;
        self.retry(async || others.take_lead_from(host.address).await).await
    }

    pub async fn wake(&self, host: &Host) -> Result<()> {
        self.retry(async || self.ssh.run(host, "systemctl start kubelet").await.map(drop)).await
    }

    /// Takes a node out of etcd and of Kubernetes. If its machine stays, it can join again.
    pub async fn leave(&self, others: &Api<'_>, host: &Host, control_plane: &[Host]) -> Result<()> {
        self.pause(others, host).await?;
        self.retry(async || others.make_room(Some(host.address), &addresses(control_plane)).await).await?;
        self.run_unless_dead(others, host, &reset::start_anew(&self.kubeadm()?)).await?;
        self.report_done(&host.name, "has left etcd");
        Ok(())
    }

    /// Removes the members whose machines are gone.
    pub async fn clear_etcd(&self, api: &Api<'_>, control_plane: &[Host]) -> Result<()> {
        self.retry(async || api.make_room(None, &addresses(control_plane)).await).await
    }

    async fn run_unless_dead(&self, others: &Api<'_>, host: &Host, script: &str) -> Result<()> {
        self.retry(async || match persist(async || self.ssh.run(host, script).await).await {
            Err(Error::Unreachable { .. }) if !others.has_etcd_at(host.address).await? => Ok(()),
            outcome => outcome.map(drop),
        })
        .await
    }
}

pub(super) fn addresses(hosts: &[Host]) -> Vec<Ipv4Addr> {
    hosts.iter().map(|host| host.address).collect()
}
