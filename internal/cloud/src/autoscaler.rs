//! What the templates give to the cluster autoscaler, as far as cctl must know it too.

use std::collections::BTreeSet;

use cctl_config::{Addon, Config, NodeGroup, Provider};

use crate::{Pins, node_labels};

/// Whether a group's cloud resources describe its nodes, so that the autoscaler can start the first one.
pub fn has_node_template(config: &Config, group: &NodeGroup) -> bool {
    config.kubernetes.is_some() && group.autoscaling.is_some()
}

fn has_autoscaling(config: &Config) -> bool {
    config.node_groups.values().any(|group| has_node_template(config, group))
}

/// Whether the groups get their node templates, and the control plane the right to resize them. A `running` cluster
/// whose groups have had `autoscaling` without either stays so until its config names an autoscaler.
pub fn is_needed(config: &Config, running: Option<(&Config, &Pins)>) -> bool {
    let named = config.kubernetes.as_ref().and_then(|kubernetes| kubernetes.addons.autoscaler);
    has_autoscaling(config)
        && (matches!(named, Some(Addon::Default | Addon::Custom))
            || running.is_none_or(|(applied, pins)| pins.has_node_templates || !has_autoscaling(applied)))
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Image, Survey};

    #[test]
    fn a_cluster_that_has_autoscaled_without_node_templates_gets_them_only_by_a_key() {
        let config = |group: &str, addons: &str| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3, addons: {{ {addons} }} }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1, {group} }} }} }}"
            );
            cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
        };
        let bounds = "autoscaling: { min: 0, max: 2 }";
        let (plain, scaled, named) =
            (config("", ""), config(bounds, ""), config(bounds, "autoscaler: default"));
        let new =
            Pins::new(&scaled, Survey::new(&scaled, [("cp".into(), Image::new("i", None))].into()), None);
        let old = Pins { has_node_templates: false, ..new.clone() };

        assert!(is_needed(&scaled, None) && !is_needed(&plain, None));
        assert!(is_needed(&scaled, Some((&scaled, &new))) && is_needed(&scaled, Some((&plain, &old))));
        assert!(!is_needed(&scaled, Some((&scaled, &old))) && is_needed(&named, Some((&scaled, &old))));
    }
}
