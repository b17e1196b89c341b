//! The snapshots that cctl keeps in the workspace.

use std::path::{Path, PathBuf};

use cctl_engine::files;
use cctl_kubernetes::{Api, Origin, Snapshot};
use jiff::Timestamp;

use crate::run::Run;
use crate::workspace::file_stamp;
use crate::{ClusterRecord, Lifecycle, Result, StackRecord, Workspace};

/// Those that a user has asked for are all kept.
const KEPT_AUTOMATIC: usize = 5;
const AUTOMATIC: &str = "-automatic.snapshot";

impl Run<'_> {
    /// Takes a snapshot before the control plane changes, and says where it is.
    pub(crate) async fn keep_snapshot(&self, api: &Api<'_>) -> Result<()> {
        self.add_automatic_snapshot(api).await?;
        prune(&self.lifecycle.workspace)
    }

    /// It pushes out no older one.
    pub(crate) async fn add_automatic_snapshot(&self, api: &Api<'_>) -> Result<()> {
        let (lifecycle, entry) =
            (self.lifecycle, self.record.cluster.as_ref().expect("it has a control plane"));
        let snapshot =
            lifecycle.take_snapshot(api, entry, &new_snapshot_path(&lifecycle.workspace, AUTOMATIC)).await?;
        lifecycle.notice(format!(
            "a snapshot of etcd is in {}, with the cluster's keys. A runner that is thrown away must save it, in private",
            snapshot.path.display()
        ));
        Ok(())
    }
}

impl Lifecycle {
    pub(crate) async fn take_snapshot(
        &self,
        api: &Api<'_>,
        entry: &StackRecord,
        path: &Path,
    ) -> Result<Snapshot> {
        let record = entry.inputs.cluster().and_then(|ClusterRecord { kubernetes, .. }| kubernetes.as_ref());
        let record = record.expect("it has a control plane");
        let origin = Origin {
            uid: entry.identity.uid.clone(),
            name: entry.identity.name.clone(),
            addons: record.addons.clone(),
            marks: record.marks.clone(),
        };
        self.step("Taking a snapshot of etcd");
        let snapshot = self.stop.unless_requested(api.take_snapshot(origin, path)).await??;
        if !snapshot.description.had_quorum {
            self.notice(format!(
                "etcd has no majority, so the snapshot is what {} alone holds, which may lack the last writes",
                snapshot.description.node
            ));
        }
        Ok(snapshot)
    }
}

/// Their names sort as their times do.
pub(crate) fn new_snapshot_path(workspace: &Workspace, ending: &str) -> PathBuf {
    workspace.data(format!("snapshots/{}{ending}", file_stamp(Timestamp::now())))
}

fn prune(workspace: &Workspace) -> Result<()> {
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
