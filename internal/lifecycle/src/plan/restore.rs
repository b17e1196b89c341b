//! Whether a snapshot fits a cluster, and what restoring it puts on record.

use cctl_engine::Action;
use cctl_error::{Code, Hint};
use cctl_kubernetes::{Description, Snapshot, SnapshotInfo};

use super::KubernetesChange;
use crate::model::{ClusterRecord, Error, Operation, RestoreRecord, RestoreStage, Result, StackRecord};

/// Puts a restore into the entry. Returns whether it only resumes an unfinished one.
pub(crate) fn begin(entry: &mut StackRecord, snapshot: &Snapshot, allows_unsigned: bool) -> Result<bool> {
    let SnapshotInfo { path, description, checksum, .. } = &snapshot.info;
    let (file, origin) = (path.display(), &description.cluster);
    let (own, is_own) = (entry.identity.full_name(), origin.uid == entry.identity.uid);
    let is_unfinished = entry.unfinished == Some(Operation::Recovery);
    let version = entry.inputs.cluster().and_then(ClusterRecord::version).unwrap_or_default().to_owned();
    let record = entry.kubernetes_mut();
    let Some(record) =
        record.filter(|record| is_own && record.ca_certificate.trim() == description.ca_certificate.trim())
    else {
        let other = format!("{}-{}", origin.name, origin.uid);
        let other = if other == own { "a cluster with another CA".to_owned() } else { other };
        return Err(Error::new(
            Code::WrongCluster,
            format!("{file} is a snapshot of {other}, and this workspace holds {own}"),
            Hint::cli(
                "use a snapshot of this cluster, or check -C and `state:`. `cctl create --from-snapshot` makes a new cluster from it",
            ),
        ));
    };
    // Whoever can write to the bucket could put a file of the old format there.
    if !snapshot.is_signed && record.backups.is_some() && !allows_unsigned {
        let hint = "if you know that cctl 0.1.0 wrote it and nobody has changed it, add --allow-unsigned";
        return Err(Error::new(Code::SnapshotUntrusted, format!("{file} has no signature"), Hint::cli(hint)));
    }
    check_version(&snapshot.info, &version)?;
    if is_unfinished && record.restore.as_ref().is_some_and(|restore| restore.checksum == *checksum) {
        return Ok(true);
    }
    record.restore = Some(RestoreRecord {
        checksum: checksum.clone(),
        taken: description.taken,
        stage: RestoreStage::Begun,
    });
    // The rollout then applies what the config has gained since the snapshot.
    (record.addons, record.labels_and_taints) = (origin.addons.clone(), origin.labels_and_taints.clone());
    Ok(false)
}

pub(super) fn check_version(snapshot: &SnapshotInfo, version: &str) -> Result<()> {
    let (file, taken_of) = (snapshot.path.display(), &snapshot.description.kubernetes_version);
    if can_read(version, taken_of) {
        return Ok(());
    }
    Err(Error::new(
        Code::SnapshotVersion,
        format!("{file} is a snapshot of Kubernetes {taken_of}, and the cluster has {version}"),
        "use a snapshot of the same minor version, or of the one before",
    ))
}

/// An API server reads the data of the minor version before its own, as it does in each upgrade. So
/// the snapshot from before an upgrade serves if that upgrade costs the control plane.
fn can_read(server: &str, data: &str) -> bool {
    let minor = |version: &str| version.strip_prefix("1.")?.split('.').next()?.parse::<u32>().ok();
    minor(server)
        .zip(minor(data))
        .is_some_and(|(server, data)| matches!(server.checked_sub(data), Some(0 | 1)))
}

pub(crate) fn change(snapshot: &Description) -> KubernetesChange {
    let detail = format!("goes back to the snapshot from {}, and loses all later changes", snapshot.taken);
    KubernetesChange { action: Action::Replace, subject: "etcd".into(), detail }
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
