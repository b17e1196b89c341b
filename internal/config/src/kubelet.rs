//! The keys under `kubernetes.kubelet` and under a group's `kubelet`. Their doc comments are the schema's descriptions.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Kubelet {
    /// The most pods on a node. The kubelet's default is 110.
    #[schemars(range(min = 10, max = 10000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_pods: Option<u32>,
    /// The most processes in a pod.
    #[schemars(range(min = 100, max = 4_194_304))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_pids_limit: Option<u32>,
    /// Whether a node without `kubeReserved` reserves an amount that fits its size. On by default, except in clusters that cctl 0.1.0 created.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve_resources: Option<bool>,
    /// What pods leave to the kubelet and containerd: cpu, memory, ephemeral-storage and pid.
    #[schemars(transform = schema::reservations)]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub kube_reserved: BTreeMap<String, String>,
    /// What pods leave to the operating system, with the same keys.
    #[schemars(transform = schema::reservations)]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub system_reserved: BTreeMap<String, String>,
    /// The thresholds at which pods are evicted, by signal, such as memory.available. Other signals keep their defaults.
    #[schemars(transform = schema::eviction_thresholds)]
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub eviction_hard: BTreeMap<String, String>,
    /// The size at which a container's log is rotated, such as 50Mi.
    #[schemars(transform = schema::quantity)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_log_max_size: Option<String>,
    /// How many log files a container keeps.
    #[schemars(range(min = 2, max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_log_max_files: Option<u32>,
    /// Whether images are pulled one at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serialize_image_pulls: Option<bool>,
    /// Whether new containers get the runtime's seccomp profile unless they name another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seccomp_default: Option<bool>,
}

impl Kubelet {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// These settings with a group's laid over them, key by key, also within the maps.
    pub fn with(&self, group: &Self) -> Self {
        let merged = |ours: &BTreeMap<String, String>, theirs: &BTreeMap<String, String>| {
            ours.clone().into_iter().chain(theirs.clone()).collect()
        };
        Self {
            max_pods: group.max_pods.or(self.max_pods),
            pod_pids_limit: group.pod_pids_limit.or(self.pod_pids_limit),
            reserve_resources: group.reserve_resources.or(self.reserve_resources),
            kube_reserved: merged(&self.kube_reserved, &group.kube_reserved),
            system_reserved: merged(&self.system_reserved, &group.system_reserved),
            eviction_hard: merged(&self.eviction_hard, &group.eviction_hard),
            container_log_max_size: group
                .container_log_max_size
                .clone()
                .or(self.container_log_max_size.clone()),
            container_log_max_files: group.container_log_max_files.or(self.container_log_max_files),
            serialize_image_pulls: group.serialize_image_pulls.or(self.serialize_image_pulls),
            seccomp_default: group.seccomp_default.or(self.seccomp_default),
        }
    }
}
