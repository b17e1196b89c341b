//! The variables of the GCP templates.

use std::collections::BTreeMap;

use cctl_config::provider::gcp::Confidential;
use serde::{Deserialize, Serialize};

use super::limits::usable_zones;
use super::outputs::{CONTROL_PLANE, WORKERS};
use super::profile::settings;
use crate::federation::{self, Accounts};
use crate::{ClusterInputs, IamOptions, Identity, OwnVariables};

const REQUIRED: &[(&str, &str)] = &[
    ("zone", "the one zone of all groups that name none"),
    ("image_id", "the nodes' image, as projects/PROJECT/global/images/NAME"),
];

#[derive(Serialize, Deserialize)]
pub(super) struct ClusterVariables {
    pub project: String,
    pub region: String,
    pub zone: Option<String>,
    pub image_id: Option<String>,
    pub service_account_control_plane: Option<String>,
    pub service_account_worker_nodes: Option<String>,
    pub disk_encryption_key: Option<String>,
    pub secure_boot: Option<bool>,
    pub cc_technology: Option<Confidential>,
    pub service_accounts: Option<Accounts>,
    pub dns_domain: Option<String>,
    pub node_groups: BTreeMap<String, NodeGroup>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct NodeGroup {
    pub zone: Option<String>,
    pub zones: Option<Vec<String>>,
    pub instance_type: String,
    pub disk_size: u32,
    pub disk_type: Option<String>,
}

pub(super) fn cluster(inputs: &ClusterInputs) -> OwnVariables {
    let ClusterInputs { config, decided, .. } = *inputs;
    let gcp = settings(config);
    let account = |name| inputs.node_identities?.get(name).cloned();
    let node_groups = config.node_groups.iter().map(|(key, group)| {
        let pinned = decided.and_then(|decided| decided.pins.held_zones(key));
        let zones = usable_zones(group, pinned.unwrap_or_else(|| inputs.zones(group)));
        let variables = NodeGroup {
            zone: zones.first().cloned(),
            zones: Some(zones).filter(|zones| !zones.is_empty()),
            instance_type: group.size(),
            disk_size: group.disk_size,
            disk_type: group.disk_type.clone(),
        };
        (key.clone(), variables)
    });
    let service_accounts = federation::variable(inputs);
    let kubeadm = config
        .kubernetes
        .as_ref()
        .map(|kubernetes| &kubernetes.kubeadm)
        .filter(|_| service_accounts.is_some());
    let variables = ClusterVariables {
        node_groups: node_groups.collect(),
        project: decided.map_or(&gcp.project, |decided| &decided.identity.account).clone(),
        region: gcp.region.clone(),
        zone: inputs.zones(inputs.control_plane()).first().cloned(),
        // Only a look-up makes an image of a family.
        image_id: inputs.image(gcp.image.as_deref()).filter(|image| !image.contains("/family/")),
        service_account_control_plane: account(CONTROL_PLANE),
        service_account_worker_nodes: account(WORKERS),
        disk_encryption_key: gcp.disk_encryption_key.clone(),
        secure_boot: gcp.secure_boot,
        cc_technology: gcp.confidential_vm,
        dns_domain: kubeadm.and_then(|kubeadm| kubeadm.setting(&["networking", "dnsDomain"])),
        service_accounts,
    };
    OwnVariables::new(&variables, REQUIRED)
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct IamVariables {
    project_id: String,
    region: String,
    zone: Option<String>,
    service_account_id: String,
    uid: Option<String>,
    create_key: Option<bool>,
    autoscaler: Option<bool>,
    auto_repair: Option<bool>,
}

impl IamVariables {
    pub fn new(identity: &Identity, options: &IamOptions) -> Self {
        let Identity { uid, name, account, region, .. } = identity.clone();
        Self {
            project_id: account,
            region,
            zone: None,
            service_account_id: name,
            uid: Some(uid),
            create_key: Some(options.has_key),
            autoscaler: options.has_autoscaler.then_some(true),
            auto_repair: options.has_auto_repair.then_some(true),
        }
    }
}
