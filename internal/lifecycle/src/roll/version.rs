//! Another Kubernetes on the control plane.

use cctl_cloud::Stack;
use cctl_kubernetes::{Evicted, Node};

use super::step::Rolling;
use crate::Result;

impl Rolling<'_, '_> {
    /// All API servers come first, since no kubelet may be newer than any of them.
    pub async fn change_version(&mut self) -> Result<()> {
        let (version, hosts) = (self.roll.goal.version(), self.hosts.clone());
        self.run.lifecycle.step(format!("Downloading Kubernetes {version}"));
        self.steps().await_control_plane(&self.api(), &hosts).await?;
        self.steps().fetch_release(&hosts, version).await?;
        // A step that an earlier run began may have ended only now.
        self.steps().await_control_plane(&self.api(), &hosts).await?;
        self.commit_to(version).await?;

        for host in &hosts {
            let upgraded = &self.progress().upgraded;
            if !upgraded.contains(&host.name) {
                let evicted = match self.api().has_several_servers() {
                    true => self.drain_member(host).await?,
                    false => Evicted::default(),
                };
                self.run.lifecycle.step(format!("Upgrading the control plane on {}", host.name));
                self.steps().upgrade_pods(&self.api(), host, version, upgraded.is_empty()).await?;
                self.put_back(evicted).await?;
                self.note(|progress| _ = progress.upgraded.insert(host.name.clone())).await?;
            }
        }
        let nodes = self.steps().nodes(&self.api()).await?;
        for host in &hosts {
            if Node::at(&nodes, host.address).is_none_or(|node| node.version != version) {
                let evicted = self.drain_member(host).await?;
                self.run.lifecycle.step(format!("Upgrading the kubelet on {}", host.name));
                self.steps().upgrade_kubelet(&self.api(), host, version).await?;
                self.put_back(evicted).await?;
            }
        }
        Ok(())
    }

    /// Up to here, cctl.yaml can go back to the old version.
    async fn commit_to(&mut self, version: &str) -> Result<()> {
        let mut stage = self.stage();
        let old = stage.version().to_owned();
        if old == version {
            return Ok(());
        }
        stage.worker_version.get_or_insert(old.clone());
        stage.set_version(version);
        let mut entry = self.entry(&stage);
        let progress = &mut entry.kubernetes_mut().expect("it is rolled").roll;
        progress.old_version.get_or_insert(old);
        progress.upgraded.clear();
        self.run.save(Stack::Cluster, Some(entry)).await
    }
}
