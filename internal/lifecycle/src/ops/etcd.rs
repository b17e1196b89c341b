//! `cctl etcd snapshot` and `cctl etcd restore`.

use std::path::{Path, PathBuf};

use cctl_cloud::Stack;
use cctl_error::{Code, Hint};
use cctl_kubernetes::{MirrorLogins, Snapshot, SnapshotInfo};

use super::converge::converge;
use super::desired::started_groups;
use super::locked::{Subject, locked};
use super::request::Request;
use super::{ApplyOptions, Converged, Mode, stack};
use crate::exec::ssh_access::SshAccess;
use crate::invocation::Invocation;
use crate::model::{ClusterRecord, Error, Operation, Result};
use crate::plan::{NodeOptions, restore};
use crate::state::backup_key;
use crate::state::snapshots::{self, new_snapshot_path};

const STACK: Stack = Stack::Cluster;

/// It changes nothing, so it takes no lock and needs no credentials for the cloud.
pub async fn snapshot(invocation: &Invocation, file: Option<&Path>) -> Result<SnapshotInfo> {
    let status = stack(invocation, STACK).await?;
    let cluster = status.entry.cluster()?;
    cluster.check_not_restoring()?;
    let access = SshAccess::initialized(invocation, cluster, &status.state)?;
    if file.is_none() {
        invocation.workspace.create()?;
    }
    let path = file.map_or_else(|| new_snapshot_path(&invocation.workspace, ".snapshot"), Path::to_owned);
    snapshots::take(invocation, &access.api(), &status.entry.identity, cluster, &path).await
}

/// `key_files` are tried besides the usual ones.
pub async fn open_snapshot(invocation: &Invocation, file: &Path, key_files: &[PathBuf]) -> Result<Snapshot> {
    invocation.step("Verifying the snapshot");
    invocation.unless_stopped(Snapshot::open(file, backup_key::at_hand(invocation, key_files)?)).await
}

/// Makes what is lost of the recorded cluster anew, whatever cctl.yaml says by now, and starts
/// its control plane from the snapshot.
pub async fn restore_snapshot(
    invocation: &Invocation,
    snapshot: Snapshot,
    allows_unsigned: bool,
    options: ApplyOptions,
    nodes: NodeOptions,
) -> Result<Converged> {
    invocation.required_config()?;
    let subject = Subject { command: "cctl etcd restore", stack: Some(STACK), mode: Mode::Apply };
    locked(invocation, subject, async |run, _| {
        let mut entry = run.record().not_removed(STACK)?.clone();
        if !run.record().is_created(STACK) {
            let hint = Hint::cli("finish it with `cctl create`");
            return Err(Error::new(Code::OperationUnfinished, "the cluster's creation is unfinished", hint));
        }
        if restore::begin(&mut entry, &snapshot, allows_unsigned)? {
            invocation.notice("this goes on with the unfinished restore of the same snapshot");
        }
        let cluster = entry.cluster()?;
        nodes.check_names(&cluster.pins)?;
        // The nodes need them only once the old control plane is gone.
        MirrorLogins::read(&cluster.config, &invocation.workspace.path(""), &invocation.session.secrets)
            .lines()?;
        // The record lacks the groups that its own run has started, whose size must stay too.
        let started_groups =
            started_groups(run, invocation.target(&entry.identity.target)?, &cluster.config).await?;
        let goal = entry.with_cluster(ClusterRecord { started_groups, ..cluster.clone() });
        let request = Request::new(Operation::Recovery, Mode::Apply, goal, options);
        converge(run, Request { nodes, restore: Some(snapshot), ..request }).await
    })
    .await
}
