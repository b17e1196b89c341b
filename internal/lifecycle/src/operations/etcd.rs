//! Taking a snapshot of etcd, and bringing the cluster back from one.

use std::path::Path;

use cctl_cloud::Stack;
use cctl_kubernetes::{Api, Snapshot};

use crate::converge::Goal;
use crate::kubernetes::{cluster_of, new_snapshot_path};
use crate::run::Subject;
use crate::{Approval, Converged, Error, Inputs, Lifecycle, Mode, NodeOptions, Operation, Result};

const STACK: Stack = Stack::Cluster;

impl Lifecycle {
    /// It changes nothing, so it takes no lock and needs no credentials for the cloud.
    pub async fn snapshot(&self, file: Option<&Path>) -> Result<Snapshot> {
        let status = self.stack(STACK).await?;
        let cluster = cluster_of(&status);
        cluster.check_not_restoring()?;
        let reach = self.reach_founded(cluster, &status.state)?;
        if file.is_none() {
            self.workspace.create()?;
        }
        let path = file.map_or_else(|| new_snapshot_path(&self.workspace, ".snapshot"), Path::to_owned);
        self.take_snapshot(&Api::new(&reach.ssh, reach.control_plane), &status.entry, &path).await
    }

    pub async fn open_snapshot(&self, file: &Path) -> Result<Snapshot> {
        self.step("Verifying the snapshot");
        Ok(self.stop.unless_requested(Snapshot::open(file)).await??)
    }

    /// Makes what is lost of the recorded cluster anew, whatever cctl.yaml says by now, and starts
    /// its control plane from the snapshot.
    pub async fn restore_snapshot(
        &self,
        snapshot: Snapshot,
        approval: Approval,
        nodes: NodeOptions,
    ) -> Result<Converged> {
        self.required_config()?;
        self.locked(
            Subject { command: "cctl etcd restore", stack: Some(STACK), mode: Mode::Apply },
            async |run| {
                let mut entry = run.not_removed(STACK)?.clone();
                if !run.is_created(STACK) {
                    return Err(Error::refused(
                        "the cluster's creation is unfinished",
                        "finish it with `cctl create`",
                    ));
                }
                if entry.aim_at(&snapshot)? {
                    self.notice("this goes on with the unfinished restore of the same snapshot");
                }
                let Inputs::Cluster(cluster) = &mut entry.inputs else {
                    unreachable!("it is the cluster's entry")
                };
                nodes.check_names(&cluster.pins)?;
                // The record lacks the groups that its own run has started, whose size must stay too.
                cluster.started_groups =
                    run.started_groups(self.target(&entry.identity.target)?, &cluster.config).await?;
                let goal = Goal::new(Operation::Recovery, Mode::Apply, entry, approval);
                run.converge(Goal { nodes, restore: Some(snapshot), ..goal }).await
            },
        )
        .await
    }
}
