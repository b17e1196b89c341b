//! A group's labels and taints. A node takes them from its user-data when it joins, and from here
//! when they change.

use std::collections::BTreeMap;

use cctl_cloud::Target;
use cctl_config::{Config, Role, Taint};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Node;

/// kubeadm gives it to the control plane, which would leave a cluster without workers no backend.
const NO_LOAD_BALANCERS: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LabelsAndTaints {
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl LabelsAndTaints {
    /// Each group's, by its key.
    pub fn of(config: &Config) -> BTreeMap<String, Self> {
        let settings = |(key, group): (&String, &cctl_config::NodeGroup)| {
            (key.clone(), Self { labels: config.labels(group), taints: config.taints(group) })
        };
        config.node_groups.iter().map(settings).collect()
    }

    /// Drops those that this node lacks.
    pub fn retain_those_of(&mut self, node: &Node) {
        self.labels.retain(|key, value| node.labels.get(key) == Some(value));
        self.taints.retain(|taint| node.taints.iter().any(|own| is_same_taint(own, taint)));
    }

    /// The merge patch that takes a node from `old` to these, and leaves alone what others have set.
    pub(crate) fn patch(&self, old: &Self, target: &Target, role: Role, node: &Node) -> Option<Value> {
        let mut labels = Map::new();
        labels.extend(
            old.labels
                .keys()
                .filter(|key| !self.labels.contains_key(*key))
                .map(|key| (key.clone(), Value::Null)),
        );
        let changed = self.labels.iter().filter(|(key, value)| old.labels.get(*key) != Some(value));
        labels.extend(changed.map(|(key, value)| (key.clone(), value.as_str().into())));
        if role == Role::ControlPlane
            && !self.taints.iter().any(Taint::repels)
            && !self.labels.contains_key(NO_LOAD_BALANCERS)
        {
            labels.insert(NO_LOAD_BALANCERS.into(), Value::Null);
        }
        if role == Role::ControlPlane {
            let needed = target.addons.control_plane_labels().iter();
            let unset = needed.filter(|(key, _)| !self.labels.contains_key(*key));
            labels.extend(unset.map(|&(key, value)| (key.to_owned(), Value::from(value))));
        }
        labels.retain(|key, value| node.labels.get(key).map(String::as_str) != value.as_str());

        let lacks = |settings: &Self, taint: &Taint| !settings.taints.contains(taint);
        let added: Vec<_> = self.taints.iter().filter(|taint| lacks(old, taint)).collect();
        let touched: Vec<_> =
            old.taints.iter().filter(|taint| lacks(self, taint)).chain(added.clone()).collect();
        let mut taints = node.taints.clone();
        taints.retain(|own| !touched.iter().any(|taint| is_same_taint(own, taint)));
        taints.extend(added.iter().map(|taint| json!(taint)));

        // A list is replaced whole, so the patch must fail if it has changed since it was read.
        let metadata = json!({ "resourceVersion": node.resource_version, "labels": labels });
        (!labels.is_empty() || taints != node.taints)
            .then(|| json!({ "metadata": metadata, "spec": { "taints": taints } }))
    }
}

/// A node has one taint at most for each key and effect, whatever its value.
fn is_same_taint(of_node: &Value, taint: &Taint) -> bool {
    of_node["key"] == taint.key && of_node["effect"] == taint.effect
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aws() -> &'static Target {
        cctl_cloud::target("aws").unwrap()
    }

    fn settings(labels: Value, taints: Value) -> LabelsAndTaints {
        serde_json::from_value(json!({ "labels": labels, "taints": taints })).unwrap()
    }

    #[test]
    fn only_what_the_config_has_changed_is_patched() {
        let taint = |key: &str, value: &str| json!({ "key": key, "value": value, "effect": "NoSchedule" });
        let old = settings(
            json!({ "gone": "1", "changed": "1", "edited": "1" }),
            json!([taint("gone", ""), taint("changed", "1")]),
        );
        let new = settings(json!({ "changed": "2", "edited": "1" }), json!([taint("changed", "2")]));
        let node = Node::new(&json!({
            "metadata": { "resourceVersion": "7", "labels": { "gone": "1", "changed": "1", "edited": "by hand", "other": "1" } },
            "spec": { "taints": [taint("other", ""), taint("gone", ""), taint("changed", "1")] },
        }));
        let expected = json!({
            "metadata": { "resourceVersion": "7", "labels": { "gone": null, "changed": "2" } },
            "spec": { "taints": [taint("other", ""), taint("changed", "2")] },
        });
        assert_eq!(new.patch(&old, aws(), Role::Worker, &node), Some(expected));
        assert_eq!(new.patch(&new, aws(), Role::Worker, &node), None);
    }

    #[test]
    fn a_control_plane_that_runs_ordinary_pods_gets_their_traffic() {
        let node = Node::new(&json!({ "metadata": { "labels": { NO_LOAD_BALANCERS: "" } } }));
        let open = LabelsAndTaints::default();
        let closed = settings(json!({}), json!([{ "key": "k", "effect": "NoSchedule" }]));
        assert_eq!(
            open.patch(&open, aws(), Role::ControlPlane, &node).unwrap()["metadata"]["labels"],
            json!({ NO_LOAD_BALANCERS: null })
        );
        assert_eq!(closed.patch(&closed, aws(), Role::ControlPlane, &node), None);
    }

    #[test]
    fn a_control_plane_on_gcp_is_no_backend_of_internal_services() {
        const SUBNET: &str = "cloud.google.com/gke-node-pool-subnet";
        let patched = |settings: &LabelsAndTaints, role, labels: Value| {
            let node = Node::new(&json!({ "metadata": { "labels": labels } }));
            let patch = settings.patch(settings, cctl_cloud::target("gcp").unwrap(), role, &node)?;
            Some(patch["metadata"]["labels"].clone())
        };
        let open = LabelsAndTaints::default();
        assert_eq!(
            patched(&open, Role::ControlPlane, json!({ NO_LOAD_BALANCERS: "" })),
            Some(json!({ NO_LOAD_BALANCERS: null, SUBNET: "cctl.control-plane" }))
        );
        assert_eq!(patched(&open, Role::ControlPlane, json!({ SUBNET: "cctl.control-plane" })), None);
        assert_eq!(patched(&open, Role::Worker, json!({})), None);

        // A node that has once run pods stays a backend after it gets a taint.
        let closed = settings(json!({}), json!([{ "key": "k", "effect": "NoSchedule" }]));
        assert_eq!(
            patched(&closed, Role::ControlPlane, json!({})),
            Some(json!({ SUBNET: "cctl.control-plane" }))
        );
        let own = settings(json!({ SUBNET: "mine" }), json!([]));
        assert_eq!(patched(&own, Role::ControlPlane, json!({ SUBNET: "mine" })), None);
    }
}
