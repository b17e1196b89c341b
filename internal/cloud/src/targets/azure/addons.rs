//! The cloud controller, the disk driver and the autoscaler on Azure. All run as the control plane's identity.

use cctl_catalog::Release;
use cctl_config::{Config, Violation};
use cctl_engine::State;
use serde::Deserialize;
use serde_json::json;

use super::parts::MACHINE;
use super::profile::settings;
use crate::addon::ContainerEdit::{MountFiles, Variable};
use crate::addon::Edit::{
    AfterCloudController, Container, Omit, OmitVolume, OnControlPlane, OnEveryNode, Set,
};
use crate::addon::{self, DefaultAddon, FOLDER, FULL_NAME, Files, Recipe, UID, Words, flag};
use crate::{Result, addon_autoscaler, addon_shared, addon_snapshots};

const FILE: &str = "azure.json";

const DRIVER: &str = "disk.csi.azure.com";

pub(super) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    match addon {
        DefaultAddon::CloudController => controller(release, config),
        DefaultAddon::DiskDriver => driver(release, config),
        DefaultAddon::SnapshotController => {
            addon_snapshots::with_class(release, config, DRIVER, json!({ "tags": format!("cctl:uid={UID}") }))
        }
        DefaultAddon::Autoscaler => autoscaler(release, config),
        _ => addon_shared::recipe(addon, release, config),
    }
}

pub(super) fn check(config: &Config) -> Option<Violation> {
    let kubernetes = config.kubernetes.as_ref()?;
    let is_alone = DefaultAddon::DiskDriver.is_chosen(kubernetes)
        && !super::profile::PROFILE.has_cloud_controller(kubernetes);
    is_alone.then(|| {
        Violation::new(
            &["kubernetes", "addons", "cloudController"],
            "Azure's disk driver needs the labels that a cloud controller gives the nodes",
            "keep the cloud controller, or set `diskDriver: none` too",
        )
    })
}

fn controller(release: &Release, config: &Config) -> Recipe {
    const CONTROLLER_NAME: &str = "cloud-controller-manager";
    const NODE_NAME: &str = "cloud-node-manager";
    let image = |name| addon::image(release, &format!("azure-{name}"));
    let own = vec![image(CONTROLLER_NAME), MountFiles, flag(format!("--cloud-config={FOLDER}/{FILE}"))];
    let controller = [
        OnControlPlane,
        OmitVolume("cloud-config"),
        // It holds the CA's key.
        OmitVolume("etc-kubernetes"),
        Container(CONTROLLER_NAME, [own, addon::controller_flags()].concat()),
    ];
    // Each node describes itself from the metadata service.
    let node = [OnEveryNode, Container(NODE_NAME, vec![image(NODE_NAME), flag("--wait-routes=false")])];
    Recipe { files: files(config), ..Recipe::new(release) }
        .edit("Deployment", CONTROLLER_NAME, controller)
        .edit("Secret", "azure-cloud-config", [Omit])
        .edit("DaemonSet", NODE_NAME, node)
        .edit("DaemonSet", "cloud-node-manager-windows", [Omit])
}

fn driver(release: &Release, config: &Config) -> Recipe {
    let own = vec![MountFiles, Variable("AZURE_CREDENTIAL_FILE", format!("{FOLDER}/{FILE}"))];
    let node = [
        AfterCloudController,
        // On the control plane it holds the CA's key, and the node plugin needs no credentials.
        OmitVolume("azure-cred"),
        Container("azuredisk", vec![flag("--get-node-info-from-labels=true")]),
    ];
    // The maker's role would let any worker read every Secret.
    let node_rules = json!([
        { "apiGroups": [""], "resources": ["nodes"], "verbs": ["get"] },
        { "apiGroups": ["storage.k8s.io"], "resources": ["csinodes", "volumeattachments"], "verbs": ["get", "list", "watch"] },
    ]);
    // By this tag `terminate` knows the volumes.
    let mut parameters = json!({ "skuName": "StandardSSD_LRS", "tags": format!("cctl:uid={UID}") });
    if let Some(set) = config.provider.disk_key() {
        parameters["diskEncryptionSetID"] = set.into();
    }
    Recipe {
        added: vec![addon::storage_class("standard-ssd", DRIVER, parameters)],
        files: files(config),
        security_fix: Some("no access to /etc/kubernetes"),
        ..Recipe::new(release)
    }
    .edit(
        "Deployment",
        "csi-azuredisk-controller",
        [OnControlPlane, OmitVolume("azure-cred"), Container("azuredisk", own)],
    )
    .edit("DaemonSet", "csi-azuredisk-node", node)
    .edit("ClusterRole", "csi-azuredisk-node-role", [Set("/rules", node_rules)])
}

fn autoscaler(release: &Release, config: &Config) -> Recipe {
    let tags = format!("cluster-autoscaler-enabled=true,cluster-autoscaler-name={FULL_NAME}");
    let flags = vec![
        "--cloud-provider=azure".into(),
        format!("--cloud-config={FOLDER}/{FILE}"),
        format!("--node-group-auto-discovery=label:{tags}"),
    ];
    Recipe { files: files(config), ..addon_autoscaler::recipe(release, flags, vec![MountFiles]) }
}

fn files(config: &Config) -> Files {
    let region = &settings(config).region;
    let cloud = match region {
        _ if region.starts_with("china") => "AzureChinaCloud",
        _ if region.starts_with("usgov") || region.starts_with("usdod") => "AzureUSGovernmentCloud",
        _ => "AzurePublicCloud",
    };
    let file = json!({
        "cloud": cloud,
        "location": region,
        "subscriptionId": "@cctl-subscription@",
        "resourceGroup": "@cctl-group@",
        "useManagedIdentityExtension": true,
        "userAssignedIdentityID": "@cctl-identity@",
        "useInstanceMetadata": true,
        // This type also finds single machines, as the control plane's are.
        "vmType": "vmss",
        "vnetResourceGroup": "@cctl-network-group@",
        "vnetName": "@cctl-network@",
        "subnetName": "@cctl-subnet@",
        "securityGroupName": "@cctl-security-group@",
        "loadBalancerSku": "standard",
        // Nodes have a way out of their own.
        "disableOutboundSNAT": true,
    });
    [(FILE, format!("{file:#}\n"))].into()
}

#[derive(Deserialize)]
struct Outputs {
    resource_group: String,
    subnet_id: String,
    security_group_name: String,
}

pub(super) fn words(cluster: &State) -> Result<Words> {
    let Outputs { resource_group, subnet_id, security_group_name } = addon::outputs(cluster)?;
    let machine = cluster.resources.iter().find(|resource| resource.address.resource() == MACHINE);
    let identity = machine.and_then(|machine| machine.attributes["identity"][0]["identity_ids"][0].as_str());
    let subnet: Vec<_> = subnet_id.split('/').collect();
    let (Some(identity), &[_, _, subscription, _, network_group, _, _, _, network, _, subnet]) =
        (identity, &subnet[..])
    else {
        return Err(addon::incomplete());
    };
    Ok(addon::words([
        ("@cctl-subscription@", subscription.into()),
        ("@cctl-group@", resource_group),
        ("@cctl-identity@", identity.into()),
        ("@cctl-network-group@", network_group.into()),
        ("@cctl-network@", network.into()),
        ("@cctl-subnet@", subnet.into()),
        ("@cctl-security-group@", security_group_name),
    ]))
}

#[cfg(test)]
mod tests {
    use cctl_config::{Addon, Kubernetes};

    use crate::Place;
    use crate::targets::azure::TARGET;

    #[test]
    fn the_disk_driver_is_refused_without_a_cloud_controller() {
        let is_refused = |cloud_controller, disk_driver| {
            let mut config =
                TARGET.config.starter("demo", &Place { region: "westeurope".into(), scope: None }, None);
            let addons = &mut config.kubernetes.insert(Kubernetes::new("1.34.3")).addons;
            (addons.cloud_controller, addons.disk_driver) = (cloud_controller, disk_driver);
            TARGET.config.check(&config).iter().any(|violation| violation.message.contains("disk driver"))
        };
        assert!(is_refused(Addon::None, Addon::Default));
        assert!(!is_refused(Addon::Custom, Addon::Default) && !is_refused(Addon::None, Addon::None));
    }
}
