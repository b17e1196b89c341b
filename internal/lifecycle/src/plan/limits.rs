//! The changes that a running Kubernetes would not survive.

use cctl_cloud::Target;
use cctl_config::{Config, Kubernetes, PodNetwork, Role};
use cctl_engine::Plan;
use cctl_error::{Code, Hint};
use serde_json::{Value, json};

use super::node_actions::{NodeAction, node_actions};
use super::settings;
use crate::model::{ClusterRecord, Error, KubernetesRecord, Result};

const ANEW: &str = "put it back, or terminate this cluster and create another";

/// Refuses a plan after which too few of etcd's members would be left to take in the new ones.
pub(crate) fn check_majority(target: &Target, record: &KubernetesRecord, plan: &Plan) -> Result<()> {
    let mut new = node_actions(target, plan, Role::ControlPlane);
    new.retain(|_, action| *action != NodeAction::Restart);
    let gone: Vec<&str> = new.keys().filter(|node| record.is_member(node)).map(|node| &**node).collect();
    // A node may have joined without the record knowing. If the plan only replaces what is lost already,
    // nothing is risked by counting on that.
    let only_adds = new.values().all(|action| *action == NodeAction::Add);
    let members =
        record.nodes.keys().filter(|node| record.is_member(node) || only_adds && !new.contains_key(*node));
    if gone.is_empty() || gone.len() * 2 < members.count() {
        return Ok(());
    }
    Err(Error::new(
        Code::QuorumAtRisk,
        format!("this plan puts new machines in the place of {}, and etcd would not have a majority left", gone.join(", ")),
        Hint::cli("undo the change in cctl.yaml. If those machines are lost, run `cctl etcd restore` with a snapshot")
            .or_on_server("undo the change. If those machines are lost, restore etcd from a snapshot"),
    ))
}

/// Refuses what only the first nodes of a cluster can be given, and versions that kubeadm cannot get to.
pub(crate) fn check_can_change(target: &Target, earlier: &ClusterRecord, config: &Config) -> Result<()> {
    let (old, new) = match (&earlier.config.kubernetes, &config.kubernetes) {
        (Some(old), Some(new)) if earlier.is_initialized() => (old, new),
        (Some(_), Some(_)) | (None, None) => return Ok(()),
        _ => {
            return Err(Error::new(
                Code::ImmutableSetting,
                "`kubernetes` cannot be added to a cluster or taken from it",
                ANEW,
            ));
        }
    };
    let fixed = |Config { network, .. }: &Config, kubernetes: &Kubernetes| -> [(&str, Value, &str); _] {
        [
            (
                "whether there is a cloud controller",
                json!(target.profile.has_cloud_controller(kubernetes)),
                "each Node has registered with or without one",
            ),
            ("`network.podCidr`", json!(network.pod_cidr), "each Node keeps its part of the range"),
            ("`network.serviceCidr`", json!(network.service_cidr), "each Service keeps its address"),
            (
                "`network.internalLoadBalancer`",
                json!(network.internal_load_balancer),
                "it replaces the load balancer, through which nodes and cctl reach the control plane",
            ),
        ]
    };
    let mut pairs = fixed(&earlier.config, old).into_iter().zip(fixed(config, new));
    let changed = pairs.find(|(old, new)| old != new).map(|((what, _, reason), _)| (what.to_owned(), reason));
    let changed = changed.or_else(|| pod_network_change(old.addons.pod_network, new.addons.pod_network));
    if let Some((what, reason)) = changed.or_else(|| settings::fixed_change(&old.kubeadm, &new.kubeadm)) {
        return Err(Error::new(
            Code::ImmutableSetting,
            format!("{what} cannot change once Kubernetes runs: {reason}"),
            ANEW,
        ));
    }
    let (old_key, key) = (earlier.config.control_plane().0, config.control_plane().0);
    if old_key != key {
        return Err(Error::new(
            Code::ImmutableSetting,
            format!(
                "the control plane's group was {old_key} and is now {key}, which would be other machines"
            ),
            format!("add `renamedFrom: {old_key}` to `nodeGroups.{key}`, or put the name back"),
        ));
    }
    let oldest = earlier.kubernetes.as_ref().and_then(|record| record.roll.old_version.as_ref());
    check_version(oldest.unwrap_or(&old.version), &old.version, &new.version)
}

/// Only the cluster can tell whether a change to or from `custom` or `none` is safe.
fn pod_network_change(old: PodNetwork, new: PodNetwork) -> Option<(String, &'static str)> {
    use PodNetwork::{Cilium, Default};
    matches!((old, new), (Default, Cilium) | (Cilium, Default)).then(|| {
        (
            "`kubernetes.addons.podNetwork`".to_owned(),
            "the pods of one network cannot reach those of the other",
        )
    })
}

/// A version, in a form that sorts as releases do.
pub(super) fn numbers(version: &str) -> Vec<u32> {
    version.split('.').filter_map(|part| part.parse().ok()).collect()
}

/// In the middle of an upgrade, nodes run anything from `oldest` to `newest`.
fn check_version(oldest: &str, newest: &str, wanted: &str) -> Result<()> {
    let next = numbers(oldest)[1] + 1;
    let (fault, hint) = if numbers(wanted) < numbers(newest) {
        ("Kubernetes cannot be downgraded", format!("write {newest} or a later release"))
    } else if numbers(wanted)[1] <= next {
        return Ok(());
    } else if oldest == newest {
        ("no minor version can be skipped", format!("upgrade to a release of 1.{next} first"))
    } else {
        ("some of its nodes are older still", format!("finish the upgrade from {oldest} to {newest} first"))
    };
    Err(Error::new(
        Code::InvalidVersionChange,
        format!("`kubernetes.version` is {wanted} and the cluster has {newest}: {fault}"),
        hint,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flannel_and_cilium_never_replace_each_other() {
        let networks = [PodNetwork::Default, PodNetwork::Cilium, PodNetwork::None];
        let refused = networks.map(|old| networks.map(|new| pod_network_change(old, new).is_some()));
        assert_eq!(refused, [[false, true, false], [true, false, false], [false; 3]]);
    }

    #[test]
    fn a_version_moves_on_by_one_minor_at_most() {
        for (oldest, newest, wanted, fault) in [
            ("1.33.4", "1.33.4", "1.33.4", ""),
            ("1.33.4", "1.33.4", "1.33.10", ""),
            ("1.33.4", "1.33.4", "1.34.0", ""),
            ("1.33.4", "1.34.3", "1.34.4", ""),
            ("1.33.10", "1.33.10", "1.33.4", "downgraded"),
            ("1.33.4", "1.34.3", "1.33.4", "downgraded"),
            ("1.33.4", "1.33.4", "1.35.0", "skipped"),
            ("1.33.4", "1.34.3", "1.35.0", "older still"),
        ] {
            let said = check_version(oldest, newest, wanted)
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default();
            assert!(
                said.contains(fault) && said.is_empty() == fault.is_empty(),
                "{newest} to {wanted}: {said}"
            );
        }
    }
}
