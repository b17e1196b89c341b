//! The cluster's nodes, as Kubernetes sees them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use cctl_cloud::GROUP_LABEL;
use jiff::Timestamp;
use serde_json::Value;

use crate::script::quote;
use crate::{Api, Result};

/// The cloud controller takes this away once it has completed the node.
pub(crate) const UNINITIALISED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// On a node that cctl drains. It says whether the cordon is cctl's too.
pub(crate) const DRAINED: &str = "cctl/drained";

/// The cluster autoscaler removes no node that has this annotation.
pub(crate) const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// On a node of a group that cctl rolls. It says whether `SCALE_DOWN_DISABLED` is cctl's too.
pub(crate) const HELD: &str = "cctl/held";

#[derive(Clone, Debug)]
pub struct Node {
    pub name: String,
    pub group: Option<String>,
    pub address: Option<Ipv4Addr>,
    /// The kubelet's, without the v.
    pub version: String,
    /// Why it is not ready, if it is not.
    pub fault: Option<String>,
    pub is_cordoned: bool,
    pub(crate) is_own_cordon: Option<bool>,
    /// `None` unless cctl holds it against the autoscaler.
    pub is_own_hold: Option<bool>,
    pub(crate) is_scale_down_disabled: bool,
    pub created: Timestamp,
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) taints: Vec<Value>,
    pub(crate) resource_version: Value,
}

impl Node {
    pub(crate) fn new(object: &Value) -> Self {
        let (metadata, status) = (&object["metadata"], &object["status"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let of_type = |list: &Value, kind: &str| {
            list.as_array()
                .into_iter()
                .flatten()
                .find(|item| item["type"] == kind)
                .cloned()
                .unwrap_or_default()
        };
        let labels: BTreeMap<String, String> =
            serde_json::from_value(metadata["labels"].clone()).unwrap_or_default();
        let (ready, taints) = (of_type(&status["conditions"], "Ready"), object["spec"]["taints"].as_array());
        let taints = taints.cloned().unwrap_or_default();
        let has_taint = |key: &str| taints.iter().any(|taint| taint["key"] == key);
        let fault = match () {
            () if has_taint(UNINITIALISED) => Some("the cloud controller has not completed it".to_owned()),
            () if ready["status"] != "True" => Some(text(&ready["message"])),
            // No pod is scheduled until the controller has seen it too.
            () if has_taint("node.kubernetes.io/not-ready") => {
                Some("it has only just become ready".to_owned())
            }
            () => None,
        };
        Self {
            name: text(&metadata["name"]),
            group: labels.get(GROUP_LABEL).cloned(),
            address: text(&of_type(&status["addresses"], "InternalIP")["address"]).parse().ok(),
            version: text(&status["nodeInfo"]["kubeletVersion"]).trim_start_matches('v').to_owned(),
            fault,
            is_cordoned: object["spec"]["unschedulable"] == true,
            is_own_cordon: metadata["annotations"][DRAINED].as_str().map(|value| value == "true"),
            is_own_hold: metadata["annotations"][HELD].as_str().map(|value| value == "true"),
            is_scale_down_disabled: metadata["annotations"][SCALE_DOWN_DISABLED] == "true",
            created: text(&metadata["creationTimestamp"]).parse().unwrap_or_default(),
            resource_version: metadata["resourceVersion"].clone(),
            labels,
            taints,
        }
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The keys of the taints that keep pods away, without those that only report its condition.
    pub fn repelling_taints(&self) -> impl Iterator<Item = &str> {
        let repelling = self.taints.iter().filter(|taint| taint["effect"] != "PreferNoSchedule");
        repelling
            .filter_map(|taint| taint["key"].as_str())
            .filter(|key| !key.starts_with("node.kubernetes.io/"))
    }

    /// The command that deletes it.
    pub(crate) fn deletion(&self) -> String {
        format!("kubectl delete node --ignore-not-found {}\n", quote(&self.name))
    }

    /// The node at an address. One that is gone may have left its object behind.
    pub fn at(nodes: &[Self], address: Ipv4Addr) -> Option<&Self> {
        nodes.iter().filter(|node| node.address == Some(address)).max_by_key(|node| node.created)
    }
}

impl Api<'_> {
    pub async fn nodes(&self) -> Result<Vec<Node>> {
        Ok(self.list("nodes").await?.iter().map(Node::new).collect())
    }
}
