//! The health check between one control-plane node's update and the next.

use futures_util::future::try_join_all;

use super::Bootstrap;
use super::settings::UNIT;
use super::wait::{Outcome, Pending};
use crate::{Api, Error, Host, Node, Result};

impl Bootstrap<'_> {
    /// Waits until each of these nodes is ready and has a ready API server, which asks its own etcd member.
    pub async fn await_control_plane(&self, api: &Api<'_>, hosts: &[Host]) -> Result<()> {
        self.until(async || {
            let sick = try_join_all(hosts.iter().map(|host| self.api_fault(host))).await?;
            let mut pending: Vec<_> = sick.into_iter().flatten().collect();
            if pending.is_empty() && self.has_pod_network() {
                let nodes = api.nodes().await?;
                pending.extend(hosts.iter().filter_map(|host| match Node::at(&nodes, host.address) {
                    None => Some(Pending::new(&host.name, "not registered")),
                    Some(node) => {
                        Some(Pending { remark: node.fault.clone()?, ..Pending::new(&host.name, "not ready") })
                    }
                }));
            }
            Ok(Outcome::unless(pending))
        })
        .await?;
        hosts.iter().for_each(|host| self.report_done(&host.name, "ready"));
        Ok(())
    }

    async fn api_fault(&self, host: &Host) -> Result<Option<Pending>> {
        match Api::new(self.ssh, vec![host.clone()]).member().await {
            // An earlier run may have left it in the middle of a trial, which can stop etcd at any moment.
            Ok(_) => match self.ssh.run(host, &format!("systemctl is-active {UNIT} || :")).await {
                Ok(state) => {
                    Ok((state.trim() == "active").then(|| Pending::new(&host.name, "applying settings")))
                }
                Err(error) => Pending::unless_reached(&host.name, error).map(Some),
            },
            Err(Error::ApiDown(remark)) => {
                Ok(Some(Pending { remark, ..Pending::new(&host.name, "its API server is not ready") }))
            }
            Err(error) => Pending::unless_reached(&host.name, error).map(Some),
        }
    }
}
