//! Which node groups are set up for NVIDIA's GPUs.

use std::collections::BTreeMap;

use crate::{Config, NodeGroup, Provider, Role};

/// The label of a node that has the driver and the runtime, as NVIDIA's own charts select it.
pub const LABEL: (&str, &str) = ("nvidia.com/gpu.present", "true");

/// A group that lists a taint with this key has that one instead.
pub const TAINT: &str = "nvidia.com/gpu=present:NoSchedule";

/// The families that the data center driver runs by itself. Those with a fraction of a GPU need the cloud's own.
const AWS_FAMILIES: [&str; 15] =
    ["g4dn", "g5", "g5g", "g6", "g6e", "g7", "g7e", "gr6", "p3", "p3dn", "p4d", "p4de", "p5", "p5e", "p5en"];
const AZURE_GPUS: [&str; 5] = ["_T4_", "_A100_", "_H100_", "_H200_", "ND96asr_v4"];
const GCP_SERIES: [&str; 2] = ["a2", "g2"];

pub(crate) fn is_gpu_type(provider: &Provider, name: &str) -> bool {
    let family = name.split(['.', '-']).next().unwrap_or_default();
    match provider {
        Provider::Aws(_) => AWS_FAMILIES.contains(&family),
        Provider::Azure(_) => AZURE_GPUS.iter().any(|part| name.contains(part)),
        Provider::Gcp(_) => GCP_SERIES.contains(&family),
        _ => false,
    }
}

impl Config {
    /// Whether a group's nodes get the driver, the runtime, the label and the taint.
    pub fn has_gpu(&self, group: &NodeGroup) -> bool {
        self.kubernetes.is_some() && group.gpu.unwrap_or_else(|| self.has_gpu_type(group))
    }

    /// Whether any group does, so that the cluster needs the device plugin.
    pub fn has_gpu_group(&self) -> bool {
        self.node_groups.values().any(|group| self.has_gpu(group))
    }

    /// The labels that a group's nodes must have: its own, and that of a GPU.
    pub fn labels(&self, group: &NodeGroup) -> BTreeMap<String, String> {
        let gpu = self.has_gpu(group).then(|| (LABEL.0.to_owned(), LABEL.1.to_owned()));
        gpu.into_iter().chain(group.labels.clone()).collect()
    }

    /// Writes `gpu` out for each group of a GPU type that lacks it. `is_set_up` takes the group's key.
    pub fn decide_gpus(&mut self, is_set_up: impl Fn(&str) -> bool) {
        let open = self.node_groups.iter().filter(|(_, group)| group.gpu.is_none() && self.has_gpu(group));
        for key in Vec::from_iter(open.map(|(key, _)| key.clone())) {
            let gpu = Some(is_set_up(&key));
            self.node_groups.entry(key).and_modify(|group| group.gpu = gpu);
        }
    }

    /// This config for a cluster that runs `applied`. A group that already has a GPU type without the setup stays
    /// so until its `gpu` says otherwise, since it has a driver from elsewhere and pods that lack the toleration.
    pub fn with_gpus_decided(&self, applied: Option<&Self>) -> Self {
        let is_left_alone = |key: &str| {
            applied.is_some_and(|applied| {
                applied
                    .node_groups
                    .get(key)
                    .is_some_and(|old| applied.has_gpu_type(old) && !applied.has_gpu(old))
            })
        };
        let mut config = self.clone();
        config.decide_gpus(|key| !is_left_alone(key));
        config
    }

    fn has_gpu_type(&self, group: &NodeGroup) -> bool {
        group.role == Role::Worker && group.types().iter().all(|name| is_gpu_type(&self.provider, name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(provider: &str, group: &str) -> Config {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ {provider} }}, kubernetes: {{ version: 1.34.3 }}, nodeGroups: {{
               cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1, {group} }} }} }}"
        );
        crate::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
    }

    fn on_aws(group: &str) -> Config {
        config("aws: { region: r }", group)
    }

    #[test]
    fn the_type_decides_unless_the_key_does() {
        for (provider, group, expected) in [
            ("aws: { region: r }", "instanceType: g4dn.xlarge", true),
            ("aws: { region: r }", "spot: true, instanceTypes: [g5.xlarge, g6.xlarge]", true),
            ("aws: { region: r }", "instanceType: g4dn.xlarge, gpu: false", false),
            ("aws: { region: r }", "instanceType: g4ad.xlarge", false),
            ("aws: { region: r }", "instanceType: g6f.large", false),
            ("azure: { region: r }", "instanceType: Standard_NC4as_T4_v3", true),
            ("azure: { region: r }", "instanceType: Standard_NV6ads_A10_v5", false),
            ("gcp: { project: p, region: r }", "instanceType: g2-standard-4", true),
            ("gcp: { project: p, region: r }", "instanceType: g1-small", false),
            ("openstack: { region: r }", "instanceType: g2-standard-4", false),
            ("openstack: { region: r }", "instanceType: any, gpu: true", true),
        ] {
            assert_eq!(config(provider, group).has_gpu_group(), expected, "{group}");
        }
    }

    #[test]
    fn gpu_nodes_keep_ordinary_pods_away_which_then_run_on_the_control_plane() {
        let taints = |config: &Config, key: &str| {
            Vec::from_iter(config.taints(&config.node_groups[key]).iter().map(ToString::to_string))
        };
        let plain = on_aws("instanceType: g5.xlarge");
        assert_eq!((taints(&plain, "w"), taints(&plain, "cp").len()), (vec![TAINT.to_owned()], 0));
        assert_eq!(plain.labels(&plain.node_groups["w"])[LABEL.0], LABEL.1);

        let own = on_aws("instanceType: g5.xlarge, taints: ['nvidia.com/gpu:PreferNoSchedule']");
        assert_eq!(taints(&own, "w"), ["nvidia.com/gpu:PreferNoSchedule"]);
    }

    #[test]
    fn only_a_group_that_is_new_to_gpus_is_set_up_unasked() {
        let decided = |applied: Option<&str>, wanted: &str| {
            on_aws(wanted).with_gpus_decided(applied.map(on_aws).as_ref()).node_groups["w"].gpu
        };
        let (gpu, left_alone) = ("instanceType: g5.xlarge", "instanceType: g4dn.xlarge, gpu: false");
        assert_eq!(decided(None, gpu), Some(true));
        assert_eq!(decided(Some("instanceType: m6i.large"), gpu), Some(true));
        assert_eq!(decided(Some(left_alone), gpu), Some(false));
        assert_eq!(decided(Some(left_alone), "instanceType: g5.xlarge, gpu: true"), Some(true));
        assert_eq!(decided(Some("instanceType: g5.xlarge, gpu: true"), "instanceType: m6i.large"), None);
    }
}
