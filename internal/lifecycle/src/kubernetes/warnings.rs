//! What needs attention in a cluster that runs.

use cctl_cloud::{REVISION_LABEL, worker_revision};
use cctl_config::Role;
use cctl_kubernetes::{Certificate, Certificates, Node};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::ClusterRecord;

const NOTICE: SignedDuration = SignedDuration::from_hours(30 * 24);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Warning {
    pub kind: WarningKind,
    /// A node, or a CA.
    pub subject: String,
    pub message: String,
    /// The next step.
    pub hint: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum WarningKind {
    OutdatedNode,
    CertificateExpires,
    CertificateExpired,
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
        let hint = "`cctl upgrade apply` brings it up to date";
        Some(Warning { kind: WarningKind::OutdatedNode, subject: node.name.clone(), message, hint })
    };
    nodes.iter().filter_map(warning).collect()
}

/// One for each node, and one for the CAs that they share.
pub(crate) fn expiring(nodes: &[Certificates], now: Timestamp) -> Vec<Warning> {
    let warning = |subject: &str, what: String, certificate: &Certificate, hint| {
        let (kind, verb) = match certificate.expires.duration_since(now) {
            left if left > NOTICE => return None,
            left if left.is_positive() => (WarningKind::CertificateExpires, "expires"),
            _ => (WarningKind::CertificateExpired, "expired"),
        };
        Some(Warning {
            kind,
            subject: subject.to_owned(),
            message: format!("{what} {verb} at {}", certificate.expires),
            hint,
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
