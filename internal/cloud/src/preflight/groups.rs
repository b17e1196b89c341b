//! The changes that a node group cannot take, and the room that its tags need. Nothing here asks the cloud.

use cctl_config::{NodeGroup, Provider};

use super::{Code, Finding, Input};
use crate::autoscaler::node_template_tags;

pub(crate) const NEW_GROUP: &str = "change it back, or put a group with another name in this one's place";

/// A scaling group takes 50 tags on AWS and on Azure.
const MOST_TAGS: usize = 50;

pub(super) fn check(input: &Input) -> Vec<Finding> {
    let check = |(key, group)| [check_subnets(input, key, group), check_tags(input, key, group)];
    input.config.worker_groups().flat_map(check).flatten().collect()
}

/// A roll changes the firewall first, which would cut the old workers off before they are drained.
fn check_subnets(input: &Input, key: &String, group: &NodeGroup) -> Option<Finding> {
    let running = input.running.filter(|running| running.is_initialized || !running.is_unfinished)?;
    let old = &running.config.node_groups.get(key)?.subnets;
    let keeps_all =
        old.is_empty() == group.subnets.is_empty() && old.iter().all(|id| group.subnets.contains(id));
    let message = "a group cannot leave the subnets that its workers are in";
    (!keeps_all)
        .then(|| Finding::refused(Code::Network, format!("nodeGroups.{key}.subnets"), message, NEW_GROUP))
}

fn check_tags(input: &Input, key: &String, group: &NodeGroup) -> Option<Finding> {
    let config = input.config;
    let mut keys = node_template_tags(config, key, group);
    if keys.is_empty() {
        return None;
    }
    let (of_templates, longest) = match config.provider {
        Provider::Aws(_) => (8, 128),
        _ => (9 + usize::from(config.has_gpu(group)), 512),
    };
    let too_long = keys.iter().find(|tag| tag.len() > longest).cloned();
    keys.extend(config.tags.keys().chain(group.tags.keys()).cloned());
    let (count, subject) = (keys.len() + of_templates, format!("nodeGroups.{key}.autoscaling"));
    let (message, hint) = match too_long {
        Some(tag) => (
            format!("the autoscaler needs the tag {tag}, and a key has at most {longest} characters"),
            "shorten that label's or taint's key",
        ),
        None if count > MOST_TAGS => (
            format!(
                "with one for each label and taint, the group needs {count} tags, and can have {MOST_TAGS}"
            ),
            "remove some of its labels, taints or tags",
        ),
        None => return None,
    };
    Some(Finding::refused(Code::Config, subject, message, hint))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preflight::fixtures::Cluster;

    fn cluster(workers: &str) -> Cluster {
        Cluster::parse(&format!(
            "{{ version: v1, name: demo, provider: {{ aws: {{ region: r }} }}, kubernetes: {{ version: 1.34.3 }},
               network: {{ existing: {{ id: n }} }}, nodeGroups: {{
               cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1, {workers} }} }} }}"
        ))
    }

    #[test]
    fn a_group_can_gain_a_subnet_and_leave_none() {
        for (old, new, is_refused) in
            [("a", "b, a", false), ("", "", false), ("a, b", "a", true), ("", "a", true), ("a", "", true)]
        {
            let [running, wanted] = [old, new].map(|subnets| cluster(&format!("subnets: [{subnets}]")));
            assert_eq!(
                check(&wanted.upgrade_from(&running)).len(),
                usize::from(is_refused),
                "{old} to {new}"
            );
            assert_eq!(check(&wanted.create()), []);
        }
    }

    #[test]
    fn the_node_template_must_fit_into_the_groups_tags() {
        let refusals = |labels: Vec<String>| {
            let labels = Vec::from_iter(labels.iter().map(|key| format!("{key}: a"))).join(", ");
            check(&cluster(&format!("autoscaling: {{ min: 0, max: 1 }}, labels: {{ {labels} }}")).create())
                .len()
        };
        let numbered = |count| (0..count).map(|index| format!("label{index}")).collect();
        assert_eq!([refusals(numbered(40)), refusals(numbered(41))], [0, 1]);
        assert_eq!(refusals(vec![format!("{}.example/{}", "a".repeat(40), "b".repeat(40))]), 1);
    }
}
