//! Whether a new cluster can start from another one's snapshot, and what that puts on record.

use cctl_cloud::Identity;
use cctl_engine::Action;
use cctl_error::{Code, Hint};
use cctl_kubernetes::{Description, Snapshot};

use super::KubernetesChange;
use super::restore::check_version;
use crate::model::{ClusterRecord, Error, Result, SourceRecord, StackRecord};

/// Anyone can encrypt to a public key, so only the signature says whose snapshot this is. Without a
/// `fingerprint`, the user has taken that risk.
pub(crate) fn check_trust(snapshot: &Snapshot, fingerprint: Option<&str>) -> Result<()> {
    let (Some(kept), file) = (fingerprint, snapshot.info.path.display()) else { return Ok(()) };
    let digits = |text: &str| text.trim().trim_start_matches("sha256:").to_lowercase();
    if !snapshot.is_signed {
        let hint = "if you know that cctl 0.1.0 wrote it and nobody has changed it, use --allow-unsigned in place of --fingerprint";
        return Err(Error::new(Code::SnapshotUntrusted, format!("{file} has no signature"), Hint::cli(hint)));
    }
    // The file's own fingerprint is not shown, so that nobody pastes a forger's.
    if snapshot.info.description.fingerprint().is_none_or(|own| digits(&own) != digits(kept)) {
        return Err(Error::new(
            Code::SnapshotUntrusted,
            format!("{file} is not signed by the cluster with this fingerprint"),
            "check that the fingerprint is that cluster's. If it is, do not use this file",
        ));
    }
    Ok(())
}

/// Gives a new cluster's entry the snapshot's CA. `is_new` is false if an earlier run has begun that cluster.
pub(crate) fn begin(
    entry: &mut StackRecord,
    is_new: bool,
    snapshot: &Snapshot,
    takes_volumes: bool,
) -> Result<SourceRecord> {
    let (description, own) = (&snapshot.info.description, entry.identity.clone());
    let (file, origin) = (snapshot.info.path.display(), &description.cluster);
    let config = &entry.cluster()?.config;
    let Some(kubernetes) = &config.kubernetes else {
        return Err(Error::new(
            Code::InvalidArguments,
            "cctl.yaml has no `kubernetes`",
            "use the source's cctl.yaml",
        ));
    };
    check_version(&snapshot.info, &kubernetes.version)?;
    if let Some(range) =
        origin.service_cidr.as_ref().filter(|range| **range != config.network.service_cidr.to_string())
    {
        let message = format!("the Services in {file} have their addresses in {range}");
        return Err(Error::new(
            Code::ImmutableSetting,
            message,
            format!("set `network.serviceCidr: {range}`"),
        ));
    }
    let assumed = || Identity { uid: origin.uid.clone(), name: origin.name.clone(), ..own.clone() };
    let cluster = origin.identity.clone().unwrap_or_else(assumed);
    if takes_volumes
        && (&cluster.target, &cluster.account, &cluster.region) != (&own.target, &own.account, &own.region)
    {
        let Identity { target, account, region, .. } = &cluster;
        let message = format!(
            "the volumes of {} are on {target}, in {region} of {account}, and cannot follow",
            cluster.full_name()
        );
        return Err(Error::new(
            Code::InvalidArguments,
            message,
            Hint::cli("create the cluster there, or leave out --take-volumes"),
        ));
    }
    let no_ca = || Error::new(Code::InvalidInput, format!("{file} names no CA"), "use another snapshot");
    let source = SourceRecord { cluster, checksum: snapshot.info.checksum.clone(), takes_volumes };
    let record = entry.kubernetes_mut().expect("its config has Kubernetes");
    if is_new {
        record.credentials.ca_hash = description.fingerprint().ok_or_else(no_ca)?;
        (record.ca_certificate, record.source) = (description.ca_certificate.clone(), Some(source.clone()));
    } else if record.source.as_ref() != Some(&source) {
        return Err(Error::new(
            Code::OperationUnfinished,
            format!("{} was begun with another snapshot or none, or with other flags", own.full_name()),
            Hint::cli("finish it as it was begun, or run `cctl terminate` first"),
        ));
    }
    Ok(source)
}

/// The diff's line for a copy that has yet to start, which no run can do without the snapshot.
pub(crate) fn change(
    goal: &ClusterRecord,
    snapshot: Option<&Description>,
) -> Result<Option<KubernetesChange>> {
    let Some(source) = goal.source().filter(|_| !goal.is_initialized()) else { return Ok(None) };
    let name = source.cluster.full_name();
    let taken = snapshot.map(|snapshot| snapshot.taken).ok_or_else(|| {
        let hint = Hint::cli("run `cctl create --from-snapshot FILE` again, with the same file and flags");
        Error::new(
            Code::OperationUnfinished,
            format!("this cluster has yet to start from a snapshot of {name}"),
            hint,
        )
    })?;
    let volumes = if source.takes_volumes { "takes its volumes over" } else { "mounts none of its volumes" };
    let detail = format!("starts from the snapshot of {name} from {taken}, and {volumes}");
    Ok(Some(KubernetesChange { action: Action::Create, subject: "etcd".into(), detail }))
}
