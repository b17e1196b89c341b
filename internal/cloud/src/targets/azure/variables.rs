//! The variables of the Azure templates.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::outputs::{IDENTITY, RESOURCE_GROUP};
use super::profile::settings;
use crate::federation::{self, Accounts};
use crate::{ClusterInputs, IamOptions, Identity, OwnVariables};

const REQUIRED: &[(&str, &str)] = &[
    ("image_id", "the nodes' image, such as Canonical:ubuntu-24_04-lts:server:VERSION"),
    (RESOURCE_GROUP, "the name of an existing resource group"),
    (IDENTITY, "the resource id of a managed identity"),
];

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterVariables {
    pub subscription_id: Option<String>,
    pub location: String,
    pub resource_group: Option<String>,
    pub user_assigned_identity: Option<String>,
    pub image_id: Option<String>,
    pub disk_encryption_set: Option<String>,
    pub container_registries: Option<Vec<String>>,
    pub confidential_vm: Option<bool>,
    pub secure_boot: Option<bool>,
    pub create_maa: Option<bool>,
    pub service_accounts: Option<Accounts>,
    pub node_groups: BTreeMap<String, NodeGroup>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeGroup {
    pub instance_type: String,
    pub disk_size: u32,
    pub disk_type: Option<String>,
}

/// etcd needs a premium disk's latency.
pub(super) fn disk_type(group: &cctl_config::NodeGroup) -> &str {
    group.disk_type.as_deref().unwrap_or("Premium_LRS")
}

pub(super) fn cluster(inputs: &ClusterInputs) -> OwnVariables {
    let azure = settings(inputs.config);
    let home = |name| inputs.node_identities?.get(name).cloned();
    let recorded = inputs.decided.map(|decided| decided.identity.account.clone());
    let node_groups = inputs.config.node_groups.iter().map(|(key, group)| {
        let (instance_type, disk_type) = (group.instance_type.clone(), Some(disk_type(group).to_owned()));
        (key.clone(), NodeGroup { instance_type, disk_size: group.disk_size, disk_type })
    });
    let variables = ClusterVariables {
        subscription_id: recorded.or(azure.subscription.clone()),
        location: azure.region.clone(),
        resource_group: home(RESOURCE_GROUP),
        user_assigned_identity: home(IDENTITY),
        image_id: inputs.image(azure.image.as_deref()),
        disk_encryption_set: azure.disk_encryption_set.clone(),
        confidential_vm: Some(azure.confidential_vm),
        secure_boot: Some(azure.secure_boot),
        create_maa: Some(azure.create_maa),
        container_registries: Some(azure.container_registries.clone()).filter(|ids| !ids.is_empty()),
        service_accounts: federation::variable(inputs),
        node_groups: node_groups.collect(),
    };
    OwnVariables::new(&variables, REQUIRED)
}

#[derive(Serialize)]
pub(super) struct IamVariables {
    region: String,
    resource_group_name: String,
    service_principal_name: String,
    uid: String,
    subscription_id: String,
    tags: BTreeMap<String, String>,
    autoscaler: Option<bool>,
    auto_repair: Option<bool>,
}

impl IamVariables {
    pub fn new(identity: &Identity, tags: &BTreeMap<String, String>, options: &IamOptions) -> Self {
        Self {
            region: identity.region.clone(),
            resource_group_name: options.resource_group.clone().unwrap_or_else(|| identity.full_name()),
            service_principal_name: identity.full_name(),
            uid: identity.uid.clone(),
            subscription_id: identity.account.clone(),
            tags: tags.clone(),
            autoscaler: options.has_autoscaler.then_some(true),
            auto_repair: options.has_auto_repair.then_some(true),
        }
    }
}
