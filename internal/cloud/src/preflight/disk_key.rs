//! What all targets decide alike about the user's own key for the disks.

use super::images::starts_nodes;
use super::{Code, Finding, Input};

/// A target's names for the key.
pub(crate) struct DiskKey {
    pub config_key: &'static str,
    /// The template's variable, which is one of `Profile::node_settings`.
    pub variable: &'static str,
}

impl DiskKey {
    /// For a key that cannot encrypt a disk. A run that needs no such disk goes on with a warning.
    pub fn unusable(&self, input: &Input, message: impl Into<String>, hint: impl Into<String>) -> Finding {
        let finding = if needs_key(input) { Finding::refused } else { Finding::warning };
        finding(Code::DiskEncryption, self.config_key, message.into(), hint.into())
    }

    /// Refuses to drop the key while a control-plane node keeps its machine. The providers of AWS and GCP
    /// would plan no change for that node, and Azure's would deallocate it and then fail.
    pub fn check_removal(&self, input: &Input) -> Option<Finding> {
        let running = input.running.filter(|_| input.config.provider.disk_key().is_none())?;
        // In the middle of a roll, the nodes that are still to change have their old key as an override.
        let has_key = |node| match running.pins.overrides.get(node).and_then(|old| old.get(self.variable)) {
            Some(key) => !key.is_empty(),
            None => running.config.provider.disk_key().is_some(),
        };
        let kept =
            running.pins.nodes.iter().filter(|(name, node)| has_key(*name) && !input.replaces(name, node));
        let flags = Vec::from_iter(kept.map(|(name, _)| format!("--replace {name}")));
        if flags.is_empty() {
            return None;
        }
        // Only a roll records node by node. Any other run may have failed before it made a disk with the key.
        let is_certain = running.is_initialized || !running.is_unfinished;
        let finding = if is_certain { Finding::refused } else { Finding::warning };
        Some(finding(
            Code::DiskEncryption,
            self.config_key,
            "the control plane's disks cannot go back to the cloud's own key, and would still need yours",
            format!(
                "put the key back, or give the nodes new disks with `cctl upgrade apply {}`",
                flags.join(" ")
            ),
        ))
    }
}

/// Whether the run encrypts a disk with the key, or starts a machine from one.
fn needs_key(input: &Input) -> bool {
    input.running.is_none_or(|running| running.config.provider.disk_key() != input.config.provider.disk_key())
        || input.changed_groups().next().is_some()
        || input.config.node_groups.keys().any(|group| starts_nodes(input, group))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NodeId;
    use crate::preflight::fixtures::Cluster;
    use crate::preflight::{Outcome, Running};

    const KEY: DiskKey = DiskKey { config_key: "key", variable: "variable" };

    fn cluster(key: Option<&str>, workers: u32) -> Cluster {
        let mut cluster = Cluster::new("count: 3", &format!("count: {workers}"));
        cluster.config.provider = cluster.config.provider.clone().with_disk_key(key.map(str::to_owned));
        cluster
    }

    #[test]
    fn an_unusable_key_stops_only_a_run_that_needs_it() {
        let (applied, replace) = (cluster(Some("a"), 2), ["cp-0".to_owned()]);
        let outcome = |input: Input| KEY.unusable(&input, "message", "hint").outcome;
        assert_eq!(outcome(applied.create()), Outcome::Refused);
        assert_eq!(outcome(cluster(Some("b"), 2).upgrade_from(&applied)), Outcome::Refused);
        assert_eq!(outcome(cluster(Some("a"), 3).upgrade_from(&applied)), Outcome::Refused);
        assert_eq!(outcome(Input { replace: &replace, ..applied.upgrade_from(&applied) }), Outcome::Refused);
        assert_eq!(outcome(cluster(Some("a"), 1).upgrade_from(&applied)), Outcome::Warning);
    }

    #[test]
    fn a_key_goes_only_with_the_nodes_that_have_it() {
        let (with, without) = (cluster(Some("a"), 2), cluster(None, 2));
        let hint = |applied: &Cluster, replace: &[&str]| {
            let replace = Vec::from_iter(replace.iter().map(|node| node.to_string()));
            let finding = KEY.check_removal(&Input { replace: &replace, ..without.upgrade_from(applied) })?;
            assert_eq!(finding.outcome, Outcome::Refused);
            finding.hint
        };
        assert!(hint(&with, &["cp-1"]).unwrap().ends_with("apply --replace cp-0 --replace cp-2`"));
        assert_eq!(hint(&with, &["cp-0", "cp-1", "cp-2"]), None);
        assert_eq!(hint(&without, &[]), None);
        assert_eq!(KEY.check_removal(&cluster(Some("b"), 2).upgrade_from(&with)), None);

        let half_rolled = |recorded, held: &str| {
            let mut applied = cluster(recorded, 2);
            applied.pins.overrides.insert(NodeId::new("cp", 2), [(KEY.variable.into(), held.into())].into());
            hint(&applied, &[]).unwrap()
        };
        assert!(half_rolled(None, "a").ends_with("apply --replace cp-2`"));
        assert!(half_rolled(Some("a"), "").ends_with("apply --replace cp-0 --replace cp-1`"));
    }

    #[test]
    fn a_key_with_which_the_creation_failed_can_be_taken_back() {
        let (with, without) = (cluster(Some("a"), 2), cluster(None, 2));
        let input = without.upgrade_from(&with);
        let running = input.running.map(|own| Running { is_initialized: false, is_unfinished: true, ..own });
        assert_eq!(KEY.check_removal(&Input { running, ..input }).unwrap().outcome, Outcome::Warning);
    }
}
