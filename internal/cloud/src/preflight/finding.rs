//! The result of each check, and of all checks together.

use std::fmt;

use serde::Serialize;

/// What a check is about. Scripts match on these names, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Code {
    /// The config's own values fit together.
    Config,
    /// The release of Kubernetes exists.
    KubernetesVersion,
    /// New machines can start from an image.
    Image,
    /// The account's quotas have room for what the run adds.
    Quota,
    /// An instance type is large enough for kubeadm and for the image.
    InstanceType,
    /// A disk can hold its image.
    DiskSize,
    /// No existing disk would have to shrink.
    DiskShrink,
    /// The user's own key can encrypt the disks, and no node keeps a key that the config has dropped.
    DiskEncryption,
    /// The identities that the nodes run as exist.
    Identity,
    /// An existing network can serve the cluster.
    Network,
    /// The name of `network.dns` has no record of someone else's.
    Dns,
    /// The subnets have enough free addresses.
    SubnetAddresses,
    /// The hypervisor can run the machines.
    HostCapacity,
}

impl Code {
    /// Whether the check relies on the record to tell what exists already.
    fn relies_on_record(self) -> bool {
        matches!(self, Self::Quota | Self::DiskShrink | Self::SubnetAddresses | Self::HostCapacity)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    /// The run is certain to fail.
    Refused,
    /// The run goes on, but something needs attention.
    Warning,
    /// The check could not decide, so the run goes on.
    NotChecked,
    Passed,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Finding {
    pub outcome: Outcome,
    pub code: Code,
    /// The config key to change, such as `nodeGroups.workers.count`. Every refusal has one.
    pub key: Option<String>,
    pub message: String,
    /// The next step. A check that passed has none.
    pub hint: Option<String>,
}

impl Finding {
    pub fn passed(code: Code, message: impl Into<String>) -> Self {
        Self { outcome: Outcome::Passed, code, key: None, message: message.into(), hint: None }
    }

    pub fn refused(
        code: Code,
        key: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        let (key, hint) = (Some(key.into()), Some(hint.into()));
        Self { outcome: Outcome::Refused, code, key, message: message.into(), hint }
    }

    pub fn warning(
        code: Code,
        key: impl Into<String>,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) -> Self {
        Self { outcome: Outcome::Warning, ..Self::refused(code, key, message, hint) }
    }

    pub fn not_checked(code: Code, message: impl Into<String>, hint: impl Into<String>) -> Self {
        let hint = Some(hint.into());
        Self { outcome: Outcome::NotChecked, code, key: None, message: message.into(), hint }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.key {
            Some(key) => write!(f, "`{key}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// All findings of a run, with the refusals first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Report {
    findings: Vec<Finding>,
}

impl Report {
    /// After an unfinished run, the record may differ from what exists. A refusal that relies on the
    /// record is then no longer certain, and becomes a warning.
    pub(super) fn new(mut findings: Vec<Finding>, is_resumed: bool) -> Self {
        for finding in &mut findings {
            if is_resumed && finding.outcome == Outcome::Refused && finding.code.relies_on_record() {
                finding.outcome = Outcome::Warning;
                finding.message += " (not certain, because the last run did not finish)";
            }
        }
        findings.sort();
        findings.dedup();
        Self { findings }
    }

    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    pub fn with_outcome(&self, outcome: Outcome) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.outcome == outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_resumed_run_is_refused_only_for_what_does_not_depend_on_existing_resources() {
        let is_refused = |code, is_resumed| {
            let report = Report::new(vec![Finding::refused(code, "key", "message", "hint")], is_resumed);
            report.findings()[0].outcome == Outcome::Refused
        };
        for code in [Code::Quota, Code::DiskShrink, Code::SubnetAddresses, Code::HostCapacity] {
            assert!(is_refused(code, false) && !is_refused(code, true), "{code:?}");
        }
        assert!(is_refused(Code::InstanceType, true));
    }
}
