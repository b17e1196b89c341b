//! What needs attention in a cluster that runs.

use cctl_catalog::{Support, catalog};
use cctl_cloud::{REVISION_LABEL, worker_revision};
use cctl_config::{Config, Role};
use cctl_kubernetes::addons::{self, Chosen, Installed};
use cctl_kubernetes::{Certificate, Certificates, Node};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::model::ClusterRecord;

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// A node, a CA, an add-on, an API, an object, a config key, or a minor version of Kubernetes.
    pub subject: String,
    pub message: String,
    /// The next step.
    pub hint: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WarningKind {
    OutdatedNode,
    RemovedApi,
    BlockingBudget,
    WebhookDown,
    RotationUnfinished,
    CertificateExpires,
    CertificateExpired,
    NoBackups,
    BackupFailed,
    BackupOverdue,
    EtcdUnhealthy,
    EtcdFilling,
    DiskFilling,
    UpkeepFailed,
    SupportEnds,
    SupportEnded,
    UnknownVersion,
    AddonProblem,
    Config,
    Override,
}

/// What the catalog says against a config's Kubernetes, and against its add-ons' releases.
pub(crate) fn upstream(config: &Config, installed: &Installed, now: Timestamp) -> Vec<Warning> {
    let Some(kubernetes) = &config.kubernetes else { return Vec::new() };
    let minor = kubernetes.release().minor;
    // A release that is unknown is an error elsewhere.
    let chosen = addons::releases(config, installed).unwrap_or_default();
    let problems = chosen.iter().filter_map(|Chosen { addon, known, release }| {
        Some(Warning {
            kind: WarningKind::AddonProblem,
            subject: addon.name().to_owned(),
            message: format!("{} has a known problem: {}", release.title, release.known_problem.as_ref()?),
            hint: format!(
                "set `kubernetes.addons.releases.{}: {}`",
                addon.key(),
                known.default_release(minor).version
            ),
        })
    });
    let today = TimeZone::UTC.to_datetime(now).date();
    end_of_life(minor, today).into_iter().chain(problems).collect()
}

fn end_of_life(minor: u32, today: Date) -> Option<Warning> {
    let subject = format!("Kubernetes 1.{minor}");
    let Some(known) = catalog().minor(minor) else {
        let newest = catalog().newest_minor().minor;
        return Some(Warning {
            kind: WarningKind::UnknownVersion,
            message: format!(
                "this cctl does not know {subject}, and installs the add-ons for 1.{newest} on it"
            ),
            hint: "test it with `cctl verify`, and move to a newer cctl when there is one".into(),
            subject,
        });
    };
    let (kind, verb) = match known.support_on(today) {
        Support::Current => return None,
        Support::EndsSoon => (WarningKind::SupportEnds, "reaches"),
        Support::Ended => (WarningKind::SupportEnded, "reached"),
    };
    Some(Warning {
        kind,
        message: format!(
            "{subject} {verb} its end of life on {}, and gets no security fixes after that",
            known.end_of_life
        ),
        hint: "`cctl upgrade available` names the next version".into(),
        subject,
    })
}

pub(crate) fn unfinished_rotations(cluster: &ClusterRecord) -> Vec<Warning> {
    let kinds = cluster.kubernetes.iter().flat_map(|record| record.rotations.keys());
    let warning = |kind| Warning {
        kind: WarningKind::RotationUnfinished,
        subject: format!("{kind} key"),
        message: format!(
            "the rotation of the {kind} key is unfinished, so the old key may still be accepted"
        ),
        hint: format!("`cctl keys rotate {kind}` finishes it"),
    };
    kinds.map(warning).collect()
}

/// The nodes of cctl's groups that are not what the recorded config would start.
pub(crate) fn outdated(cluster: &ClusterRecord, nodes: &[Node]) -> Vec<Warning> {
    let ClusterRecord { config, pins, .. } = cluster;
    let warning = |node: &Node| {
        let version = &config.kubernetes.as_ref()?.version;
        let (key, group) = config.node_groups.get_key_value(node.group.as_ref()?)?;
        let is_worker = group.role == Role::Worker;
        let message = if node.version != *version {
            format!("{} runs Kubernetes {}, and not {version}", node.name, node.version)
        } else if is_worker
            && node.label(REVISION_LABEL) != Some(&worker_revision(key, config, pins, version))
        {
            format!("{} was started with another image or machine than {key} has now", node.name)
        } else {
            return None;
        };
        let hint = "`cctl upgrade apply` brings it up to date".to_owned();
        Some(Warning { kind: WarningKind::OutdatedNode, subject: node.name.clone(), message, hint })
    };
    nodes.iter().filter_map(warning).collect()
}

/// One for each node, and one for the CAs that they share.
pub(crate) fn expiring(nodes: &[Certificates], now: Timestamp) -> Vec<Warning> {
    let warning = |subject: &str, what: String, certificate: &Certificate, hint: &str| {
        let (kind, verb) = match certificate.expires.duration_since(now) {
            left if left > NOTICE => return None,
            left if left.is_positive() => (WarningKind::CertificateExpires, "expires"),
            _ => (WarningKind::CertificateExpired, "expired"),
        };
        Some(Warning {
            kind,
            subject: subject.to_owned(),
            message: format!("{what} {verb} at {}", certificate.expires),
            hint: hint.to_owned(),
        })
    };
    let authority =
        nodes.iter().filter_map(Certificates::first_authority_to_expire).min_by_key(|first| first.expires);
    let authority = authority.and_then(|first| {
        warning(
            &first.name,
            format!("the CA {}", first.name),
            first,
            "cctl renews no CA: move to a new cluster",
        )
    });
    let own = nodes.iter().filter_map(|own| {
        let first = own.first_to_expire()?;
        let what = format!("the first certificate of {}, {},", own.node, first.name);
        warning(&own.node, what, first, "`cctl certificates renew` renews them")
    });
    authority.into_iter().chain(own).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_warned_of_near_and_past_its_end_of_life() {
        let said = |minor| {
            end_of_life(minor, jiff::civil::date(2026, 12, 30)).map(|warning| (warning.kind, warning.message))
        };
        let message =
            "Kubernetes 1.34 reached its end of life on 2026-10-27, and gets no security fixes after that";
        assert_eq!(said(34), Some((WarningKind::SupportEnded, message.to_owned())));
        let kinds = [35, 36, 99].map(|minor| said(minor).map(|(kind, _)| kind));
        assert_eq!(kinds, [Some(WarningKind::SupportEnds), None, Some(WarningKind::UnknownVersion)]);
    }

    #[test]
    fn certificates_are_warned_of_from_thirty_days_before() {
        use WarningKind::{CertificateExpired, CertificateExpires};
        let now = Timestamp::now();
        let warned = |hours: &[(&str, i64)]| {
            let certificate = |(name, hours): &(&str, i64)| Certificate {
                name: (*name).to_owned(),
                expires: now + SignedDuration::from_hours(*hours),
            };
            let node = |node: &str| Certificates {
                node: node.to_owned(),
                certificates: hours.iter().map(certificate).collect(),
            };
            expiring(&[node("a"), node("b")], now)
                .into_iter()
                .map(|warning| (warning.subject, warning.kind))
                .collect::<Vec<_>>()
        };
        let both = |kind| [("a".to_owned(), kind), ("b".to_owned(), kind)];
        assert_eq!(warned(&[("pki/ca.crt", 721), ("admin.conf", 721), ("kubelet.conf", 1)]), []);
        assert_eq!(warned(&[("pki/apiserver.crt", 9000), ("admin.conf", 720)]), both(CertificateExpires));
        assert_eq!(warned(&[("admin.conf", 720), ("kubelet.conf", -1)]), both(CertificateExpired));
        assert_eq!(
            warned(&[("pki/etcd/ca.crt", 1), ("admin.conf", 9000)]),
            [("pki/etcd/ca.crt".to_owned(), CertificateExpires)]
        );
    }
}
