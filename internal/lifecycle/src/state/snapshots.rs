//! The snapshots that cctl keeps in the workspace.

use std::path::{Path, PathBuf};

use cctl_cloud::Identity;
use cctl_engine::files;
use cctl_kubernetes::{Api, SnapshotInfo};
use jiff::Timestamp;

use super::backup_key;
use crate::invocation::workspace::file_stamp;
use crate::invocation::{Invocation, Workspace};
use crate::model::{ClusterRecord, Result};
use crate::plan::backups::{origin, recipients};

/// Those that a user has asked for are all kept.
const KEPT_AUTOMATIC: usize = 5;
const AUTOMATIC: &str = "-automatic.snapshot";

pub(crate) async fn take(
    invocation: &Invocation,
    api: &Api<'_>,
    identity: &Identity,
    cluster: &ClusterRecord,
    path: &Path,
) -> Result<SnapshotInfo> {
    let (record, mut recipients) = (cluster.backups().cloned().unwrap_or_default(), recipients(cluster));
    if !record.is_proven_for(&recipients) {
        recipients.extend(backup_key::unless_proven(invocation, &recipients)?);
    }
    recipients.extend(record.made_key);
    invocation.step("Taking a snapshot of etcd");
    let snapshot =
        invocation.unless_stopped(api.take_snapshot(origin(identity, cluster), &recipients, path)).await?;
    if !snapshot.description.had_quorum {
        invocation.notice(format!(
            "etcd has no majority, so the snapshot is what {} alone holds, which may lack the last writes",
            snapshot.description.node
        ));
    }
    Ok(snapshot)
}

/// Takes a snapshot before the control plane changes, and says where it is.
pub(crate) async fn take_automatic(
    invocation: &Invocation,
    api: &Api<'_>,
    identity: &Identity,
    cluster: &ClusterRecord,
) -> Result<()> {
    let path = new_snapshot_path(&invocation.workspace, AUTOMATIC);
    take(invocation, api, identity, cluster, &path).await?;
    invocation.notice(format!(
        "an encrypted snapshot of etcd is in {}. A runner that is thrown away must save it",
        path.display()
    ));
    Ok(())
}

/// Their names sort as their times do.
pub(crate) fn new_snapshot_path(workspace: &Workspace, ending: &str) -> PathBuf {
    workspace.data(format!("snapshots/{}{ending}", file_stamp(Timestamp::now())))
}

/// Removes the oldest automatic snapshots.
pub(crate) fn prune(workspace: &Workspace) -> Result<()> {
    let mut automatic = files::list(&workspace.data("snapshots"))?;
    automatic.retain(|path| path.to_string_lossy().ends_with(AUTOMATIC));
    Ok(automatic.iter().rev().skip(KEPT_AUTOMATIC).try_for_each(|old| files::remove(old))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_automatic_snapshots_go() {
        let folder = tempfile::tempdir().unwrap();
        let workspace = Workspace::new(folder.path());
        let names =
            ["0.snapshot".to_owned()].into_iter().chain((1..=7).map(|time| format!("{time}{AUTOMATIC}")));
        let mut paths: Vec<_> = names.map(|name| workspace.data("snapshots").join(name)).collect();
        paths.iter().for_each(|path| files::write(path, "").unwrap());
        prune(&workspace).unwrap();
        paths.drain(1..3);
        assert_eq!(files::list(&workspace.data("snapshots")).unwrap(), paths);
    }
}
