//! Starting the control plane anew from a snapshot, with each step on record before the next.

use cctl_cloud::Stack;
use cctl_engine::Action;
use cctl_kubernetes::{Bootstrap, Host, Snapshot};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::KubernetesRecord;
use crate::run::Run;
use crate::{ClusterRecord, Error, Kind, KubernetesChange, Operation, Result, StackRecord};

/// The last restore, until the next upgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RestoreRecord {
    checksum: String,
    taken: Timestamp,
    stage: Stage,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Stage {
    /// Nodes of the old control plane may still run.
    Begun,
    /// None does, and this node alone may start from the data.
    Starting(String),
    /// What is left is an ordinary set-up, which an upgrade can finish too.
    Serving,
}

impl RestoreRecord {
    /// For a node that a plan makes anew or removes.
    pub(super) fn forget(&mut self, node: &str) {
        if self.stage == Stage::Starting(node.to_owned()) {
            self.stage = Stage::Begun;
        }
    }
}

impl ClusterRecord {
    /// Refuses to take a control plane that is half restored for one that can be changed. A restore that
    /// has left the old one its majority holds nothing up, and an upgrade drops it.
    pub(crate) fn check_not_restoring(&self) -> Result<()> {
        let Some(KubernetesRecord { restore: Some(restore), nodes, .. }) = &self.kubernetes else {
            return Ok(());
        };
        let members = nodes.values().filter(|node| node.has_joined).count();
        if restore.stage == Stage::Serving || members * 2 > self.pins.nodes.len() {
            return Ok(());
        }
        Err(Error::refused(
            format!("the restore of the snapshot from {} is unfinished", restore.taken),
            "finish it with `cctl etcd restore FILE`, which also takes another snapshot",
        ))
    }
}

impl StackRecord {
    /// Puts a restore into the entry. Returns whether it only goes on with an unfinished one.
    pub(crate) fn aim_at(&mut self, snapshot: &Snapshot) -> Result<bool> {
        check_fit(self, snapshot)?;
        let is_unfinished = self.unfinished == Some(Operation::Recovery);
        let record = self.kubernetes_mut().expect("it has the snapshot's CA");
        if is_unfinished
            && record.restore.as_ref().is_some_and(|restore| restore.checksum == snapshot.checksum)
        {
            return Ok(true);
        }
        let (checksum, description) = (snapshot.checksum.clone(), &snapshot.description);
        record.restore = Some(RestoreRecord { checksum, taken: description.taken, stage: Stage::Begun });
        // The set-up then applies what the config has gained since the snapshot.
        (record.addons, record.marks) =
            (description.cluster.addons.clone(), description.cluster.marks.clone());
        Ok(false)
    }
}

fn check_fit(entry: &StackRecord, snapshot: &Snapshot) -> Result<()> {
    let (description, file) = (&snapshot.description, snapshot.path.display());
    let cluster = entry.inputs.cluster().expect("it is the cluster's entry");
    let has_its_ca =
        |record: &KubernetesRecord| record.ca_certificate.trim() == description.ca_certificate.trim();
    let (own, other) =
        (entry.identity.full_name(), format!("{}-{}", description.cluster.name, description.cluster.uid));
    if description.cluster.uid != entry.identity.uid || !cluster.kubernetes.as_ref().is_some_and(has_its_ca) {
        let other = if other == own { "a cluster with another CA".to_owned() } else { other };
        return Err(Error::refused(
            format!("{file} is a snapshot of {other}, and this workspace holds {own}"),
            "use a snapshot of this cluster, or check -C and `state:`",
        ));
    }
    let (taken_of, recorded) =
        (&description.kubernetes_version, &cluster.config.kubernetes.as_ref().expect("it has a CA").version);
    if !can_read(recorded, taken_of) {
        return Err(Error::refused(
            format!(
                "{file} is a snapshot of Kubernetes {taken_of}, and the cluster is on record with {recorded}"
            ),
            "use a snapshot of the same minor version, or of the one before",
        ));
    }
    Ok(())
}

/// An API server reads the data of the minor version before its own, as it does in each upgrade. So
/// the snapshot from before an upgrade serves if that upgrade costs the control plane.
fn can_read(server: &str, data: &str) -> bool {
    let minor = |version: &str| version.strip_prefix("1.")?.split('.').next()?.parse::<u32>().ok();
    minor(server)
        .zip(minor(data))
        .is_some_and(|(server, data)| matches!(server.checked_sub(data), Some(0 | 1)))
}

pub(crate) fn restore_change(snapshot: &Snapshot) -> KubernetesChange {
    let detail =
        format!("goes back to the snapshot from {}, and loses all later changes", snapshot.description.taken);
    KubernetesChange { action: Action::Replace, subject: "etcd".into(), detail }
}

impl Run<'_> {
    /// Leaves one node with the snapshot's data and a ready API server, and the others waiting to join.
    pub(super) async fn restore_control_plane(
        &mut self,
        bootstrap: &Bootstrap<'_>,
        hosts: &[Host],
        snapshot: &Snapshot,
    ) -> Result<()> {
        let (lifecycle, api) = (self.lifecycle, bootstrap.api(hosts.to_vec()));
        let stage = self.kubernetes().restore.as_ref().expect("the goal has it").stage.clone();
        let founder = match stage {
            Stage::Starting(name) => hosts.iter().find(|host| host.name == name),
            // Unless it has lost its majority again.
            Stage::Serving if lifecycle.stop.unless_requested(api.nodes()).await?.is_ok() => None,
            Stage::Serving | Stage::Begun => {
                lifecycle.step("Making etcd's data from the snapshot");
                let founder = bootstrap.prepare_restore(hosts, snapshot).await?;
                self.save_what_is_replaced(bootstrap, hosts).await?;
                self.reach_stage(Stage::Begun, |record| {
                    record.nodes.values_mut().for_each(|node| node.has_joined = false);
                    record.roll.forget_control_plane();
                })
                .await?;
                lifecycle.step("Resetting the control plane");
                bootstrap.stop_control_plane(hosts).await?;
                self.reach_stage(Stage::Starting(founder.name.clone()), |_| ()).await?;
                Some(founder)
            }
        };
        let (state, identity) = (
            self.state(Stack::Cluster).await?,
            self.record.cluster.clone().expect("the run has begun").identity,
        );
        if let Some(founder) = founder {
            lifecycle.step("Starting the control plane from the snapshot");
            bootstrap.start_from(founder, snapshot).await?;
            bootstrap
                .remove_stale_nodes(&api, founder, async || self.cloud().workers(&identity, &state).await)
                .await?;
            self.reach_stage(Stage::Serving, |record| record.mark_joined(founder)).await?;
        }
        lifecycle.step("Hearing from the workers");
        Ok(bootstrap.recall_workers(&api, async || self.cloud().workers(&identity, &state).await).await?)
    }

    /// So that a restore can be undone. It must not depend on that: what it replaces is often broken.
    async fn save_what_is_replaced(&self, bootstrap: &Bootstrap<'_>, hosts: &[Host]) -> Result<()> {
        let members = self.kubernetes().members_among(hosts);
        if members.is_empty() {
            return Ok(());
        }
        match self.add_automatic_snapshot(&bootstrap.api(members)).await {
            Err(error) if error.kind() != Kind::Interrupted => {
                self.lifecycle.notice(format!("going on without a snapshot of what is replaced, which each node keeps in /var/lib/cctl/etcd-before-restore: {error}"));
                Ok(())
            }
            outcome => outcome,
        }
    }

    async fn reach_stage(&mut self, stage: Stage, change: impl FnOnce(&mut KubernetesRecord)) -> Result<()> {
        self.note(|record| {
            record.restore.as_mut().expect("the goal has it").stage = stage;
            change(record);
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_reads_its_own_minor_version_and_the_one_before() {
        for (data, is_read) in [
            ("1.34.9", true),
            ("1.33.4", true),
            ("1.32.0", false),
            ("1.35.0", false),
            ("1.3.4", false),
            ("", false),
        ] {
            assert_eq!(can_read("1.34.3", data), is_read, "{data}");
        }
    }
}
