//! What the templates give to the cluster autoscaler, as far as cctl must know it too.

use std::collections::BTreeSet;

use cctl_config::{Config, NodeGroup, Provider};

use crate::node_labels;

/// Whether a group's cloud resources describe its nodes, so that the autoscaler can start the first one.
pub fn has_node_template(config: &Config, group: &NodeGroup) -> bool {
    config.kubernetes.is_some() && group.autoscaling.is_some()
}

/// Whether the control plane's identity must be able to resize groups.
pub fn is_needed(config: &Config) -> bool {
    config.node_groups.values().any(|group| has_node_template(config, group))
}

/// The keys of the tags that hold a group's node template. GCP has it in the metadata, and so has none.
pub fn node_template_tags(config: &Config, key: &str, group: &NodeGroup) -> BTreeSet<String> {
    let labels = node_labels(config, key, group).into_keys().map(|name| format!("label/{name}"));
    let taints = config.taints(group).into_iter().map(|taint| format!("taint/{}", taint.key));
    let entries = labels.chain(taints).chain(["resources/ephemeral-storage".to_owned()]);
    let keys = entries.map(|entry| format!("k8s.io/cluster-autoscaler/node-template/{entry}"));
    match config.provider {
        _ if !has_node_template(config, group) => BTreeSet::new(),
        Provider::Aws(_) => keys.collect(),
        Provider::Azure(_) => keys.map(|key| key.replace('_', "~2").replace('/', "_")).collect(),
        _ => BTreeSet::new(),
    }
}
