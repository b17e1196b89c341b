//! The scheduled snapshots that a cluster is to have, and what needs attention in those that it has.

use std::collections::BTreeSet;

use cctl_cloud::Identity;
use cctl_config::{Backups, is_recipient};
use cctl_kubernetes::Origin;
use cctl_kubernetes::backups::{BackupRecord, BackupSettings, BackupStatus};
use jiff::{SignedDuration, Timestamp};

use super::warnings::{Warning, WarningKind};
use crate::model::ClusterRecord;

/// Beyond two intervals, which lets one attempt fail and a large snapshot take its time.
const GRACE: SignedDuration = SignedDuration::from_mins(10);

/// `None` for a cluster that is older than scheduled snapshots, until its config has the key.
pub(crate) fn wanted(cluster: &ClusterRecord) -> Option<BackupSettings> {
    let record = cluster.kubernetes.as_ref().filter(|record| !record.is_unverified)?;
    let config = cluster.config.backups.clone().or(record.backups.as_ref().map(|_| Backups::default()))?;
    let of_groups = cluster.config.node_groups.values().filter_map(|group| group.identity.as_ref());
    let identities = cluster.node_identities.iter().flat_map(|own| own.values()).chain(of_groups);
    let identities = identities.map(|name| name.to_lowercase()).collect();
    Some(BackupSettings { config, recipients: recipients(cluster), identities })
}

/// Whoever can log in to the nodes can read the CA's key, so encrypting to their SSH keys tells them nothing new.
pub(crate) fn recipients(cluster: &ClusterRecord) -> BTreeSet<String> {
    let own = cluster.config.backups.iter().flat_map(|backups| &backups.recipients).map(String::as_str);
    let bare =
        own.chain(cluster.public_keys()).map(|key| Vec::from_iter(key.split_whitespace().take(2)).join(" "));
    bare.filter(|key| is_recipient(key)).collect()
}

/// What a snapshot says of its cluster.
pub(crate) fn origin(identity: &Identity, cluster: &ClusterRecord) -> Origin {
    let record = cluster.kubernetes.as_ref();
    Origin {
        uid: identity.uid.clone(),
        name: identity.name.clone(),
        addons: cluster.installed_addons().clone(),
        labels_and_taints: record.map(|record| record.labels_and_taints.clone()).unwrap_or_default(),
        identity: Some(identity.clone()),
        service_cidr: Some(cluster.config.network.service_cidr.to_string()),
    }
}

/// The diff's line, if the nodes do not have what is wanted.
pub(super) fn change(goal: &ClusterRecord) -> Option<String> {
    let (wanted, record) = (wanted(goal)?, goal.backups().cloned().unwrap_or_default());
    if record.prepared.as_ref() == Some(&wanted) {
        return (!record.is_delivered)
            .then(|| "in place: the schedule reaches the nodes that lack it".to_owned());
    }
    let Backups { enabled, every, keep, s3, .. } = &wanted.config;
    let place = match s3 {
        _ if !enabled => {
            return Some("in place: no more snapshots are taken, and those that exist stay".to_owned());
        }
        Some(s3) => format!("in the bucket {}", s3.bucket),
        None if wanted.config.wants_own_bucket() => "in a bucket of cctl's if it can make one".to_owned(),
        None => "on the nodes".to_owned(),
    };
    Some(format!("in place: a snapshot every {every} for the current keys, of which {keep} are kept {place}"))
}

pub(crate) fn last_success(reports: &[BackupStatus]) -> Option<Timestamp> {
    reports.iter().filter_map(|report| report.last_success).max()
}

/// `reports` are those of the nodes that answer.
pub(crate) fn warnings(
    record: Option<&BackupRecord>,
    reports: &[BackupStatus],
    now: Timestamp,
) -> Vec<Warning> {
    let warning = |kind, subject: &str, message: String, hint: &str| Warning {
        kind,
        subject: subject.to_owned(),
        message,
        hint: hint.to_owned(),
    };
    let Some(record) = record else {
        let hint = "add `backups: { every: 6h }` to cctl.yaml, or `backups: { enabled: false }`, and run `cctl upgrade apply`";
        return vec![warning(
            WarningKind::NoBackups,
            "backups",
            "no snapshots of etcd are scheduled".into(),
            hint,
        )];
    };
    let look =
        "`cctl ssh NODE -- sudo journalctl -u cctl-backup` shows its log. The node tries again each minute";
    let mut warnings = Vec::new();
    for BackupStatus { node, error, is_etcd_healthy, .. } in reports {
        if let Some(error) = error {
            warnings.push(warning(
                WarningKind::BackupFailed,
                node,
                format!("the backup on {node} fails: {error}"),
                look,
            ));
        }
        if *is_etcd_healthy == Some(false) {
            let message = format!("etcd on {node} does not answer, has no majority, or has an alarm");
            warnings.push(warning(
                WarningKind::EtcdUnhealthy,
                node,
                message,
                "look at that node with `cctl ssh NODE`",
            ));
        }
    }
    if let Some(config) = record.schedule().filter(|_| !reports.is_empty()) {
        let limit = SignedDuration::from_secs(2 * i64::from(config.interval())) + GRACE;
        let message = match last_success(reports) {
            None => Some("no node knows of a good backup".to_owned()),
            Some(last) => (now.duration_since(last) > limit).then(|| {
                format!("the last good backup is from {last}, and one is due every {}", config.every)
            }),
        };
        warnings.extend(message.map(|message| warning(WarningKind::BackupOverdue, "backups", message, look)));
    }
    warnings
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_is_overdue_after_two_intervals_unless_another_node_has_taken_one() {
        use WarningKind::{BackupFailed, BackupOverdue, EtcdUnhealthy, NoBackups};
        let now = Timestamp::now();
        let record = |enabled| {
            let config = Backups { enabled, ..Backups::default() };
            let prepared = Some(BackupSettings { config, recipients: [].into(), identities: [].into() });
            Some(BackupRecord { prepared, ..BackupRecord::default() })
        };
        let report = |hours: Option<i64>| BackupStatus {
            node: "main-0".into(),
            last_success: hours.map(|hours| now - SignedDuration::from_hours(hours)),
            error: None,
            is_etcd_healthy: Some(true),
        };
        let broken =
            BackupStatus { error: Some("403".into()), is_etcd_healthy: Some(false), ..report(Some(1)) };
        for (record, reports, expected) in [
            (record(true), vec![report(Some(12)), report(None)], vec![]),
            (record(true), vec![report(Some(13)), report(Some(1))], vec![]),
            (record(true), vec![report(Some(13))], vec![BackupOverdue]),
            (record(true), vec![report(None)], vec![BackupOverdue]),
            (record(true), vec![broken], vec![BackupFailed, EtcdUnhealthy]),
            (record(false), vec![report(None)], vec![]),
            (None, vec![], vec![NoBackups]),
        ] {
            let kinds =
                Vec::from_iter(warnings(record.as_ref(), &reports, now).iter().map(|warning| warning.kind));
            assert_eq!(kinds, expected, "{reports:?}");
        }
    }
}
