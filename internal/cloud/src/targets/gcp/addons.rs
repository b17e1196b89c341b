//! The cloud controller, the disk driver and the autoscaler on GCP. All run as the control plane's service account.

use cctl_catalog::Release;
use cctl_config::{Config, PodNetwork};
use cctl_engine::State;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::last;
use super::parts::{CONTROL_PLANE, REGIONAL_WORKERS, TEMPLATE, ZONAL_WORKERS};
use super::volumes;
use crate::addon::ContainerEdit::{Command, MountFiles, OmitVariable};
use crate::addon::Edit::{AfterCloudController, Container, OmitVolume, OnControlPlane, Set};
use crate::addon::{self, DefaultAddon, FOLDER, FULL_NAME, NAMESPACE, Recipe, UID, Words, flag};
use crate::{Result, addon_autoscaler, addon_flannel, addon_shared, addon_snapshots};

const NAME: &str = "cloud-controller-manager";

const VOLUME_PREFIX: &str = "@cctl-volume-prefix@";

/// An instance can be in only one load-balanced group, and the control plane is in the API's. The controller
/// would add it to the group of internal Services too, which fails them all. It skips a node whose label names
/// another subnetwork than `subnetwork-name`, and no such name has a dot. Public Services use target pools.
pub(super) const NO_INTERNAL_SERVICES: (&str, &str) =
    ("cloud.google.com/gke-node-pool-subnet", "cctl.control-plane");

const SETTINGS: &str = "\
[global]
project-id = @cctl-project@
network-project-id = @cctl-network-project@
network-name = @cctl-network@
subnetwork-name = @cctl-subnetwork@
multizone = true
";

const DRIVER: &str = "pd.csi.storage.gke.io";

pub(super) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    let has_flannel = config.kubernetes.iter().any(|own| own.addons.pod_network == PodNetwork::Default);
    match addon {
        DefaultAddon::PodNetwork if has_flannel => pod_network(release, config),
        DefaultAddon::CloudController => controller(release),
        DefaultAddon::DiskDriver => driver(release, config),
        DefaultAddon::SnapshotController => addon_snapshots::with_class(release, config, DRIVER, json!({})),
        DefaultAddon::Autoscaler => autoscaler(release, config),
        _ => addon_shared::recipe(addon, release, config),
    }
}

/// On GCP a cloud controller marks each new node's network as unavailable. Flannel clears that
/// only when it starts, so it must come second.
fn pod_network(release: &Release, config: &Config) -> Recipe {
    let recipe = addon_flannel::recipe(release, config);
    match config
        .kubernetes
        .as_ref()
        .is_some_and(|kubernetes| super::profile::PROFILE.has_cloud_controller(kubernetes))
    {
        true => recipe.edit("DaemonSet", addon_flannel::DAEMON_SET, [AfterCloudController]),
        false => recipe,
    }
}

fn controller(release: &Release) -> Recipe {
    let own = vec![
        addon::image(release, NAME),
        // The images' entry points differ.
        Command("/cloud-controller-manager"),
        MountFiles,
        flag("--cloud-provider=gce"),
        flag(format!("--cloud-config={FOLDER}/gce.conf")),
        // The first one ends the program if it may allocate no ranges.
        flag("--controllers=*,-node-ipam-controller,-node-route-controller"),
        flag("--v=2"),
    ];
    let edits = [
        OnControlPlane,
        OmitVolume("cloudconfig"),
        Container(NAME, [own, addon::controller_flags()].concat()),
    ];
    // The maker's role covers neither Services' addresses, nor nodes that are gone, nor the cluster's id.
    let rule = |resource: &str, verbs: &[&str]| json!({ "apiGroups": [""], "resources": [resource], "verbs": verbs });
    let everywhere = grant(
        "ClusterRole",
        json!([rule("services/status", &["patch", "update"]), rule("nodes", &["delete"])]),
    );
    Recipe {
        added: [everywhere, grant("Role", json!([rule("configmaps", &["create"])]))].concat(),
        files: [(
            "gce.conf",
            format!("{SETTINGS}node-tags = {FULL_NAME}\nnode-instance-prefix = {FULL_NAME}\n"),
        )]
        .into(),
        ..Recipe::new(release)
    }
    .edit("DaemonSet", NAME, edits)
}

/// A role of that kind, and its binding to the cloud controller.
fn grant(kind: &str, rules: Value) -> [Value; 2] {
    let (group, name) = ("rbac.authorization.k8s.io", format!("cctl:{NAME}"));
    let version = format!("{group}/v1");
    [
        json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "rules": rules }),
        json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": { "name": name },
            "roleRef": { "apiGroup": group, "kind": kind, "name": name },
            "subjects": [{ "kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE }],
        }),
    ]
}

fn driver(release: &Release, config: &Config) -> Recipe {
    // The manifests leave all images' tags to kustomize.
    let sidecar = |name| Container(name, vec![addon::image(release, name)]);
    let naming = |name, kind: &str| {
        Container(
            name,
            vec![addon::image(release, name), flag(format!("--{kind}-name-prefix={VOLUME_PREFIX}"))],
        )
    };
    let image = || addon::image(release, "gcp-compute-persistent-disk-csi-driver");
    let own = vec![
        image(),
        OmitVariable("GOOGLE_APPLICATION_CREDENTIALS"),
        flag(format!("--extra-labels=cctl-uid={UID}")),
    ];
    // The maker gives the controller and the node plugin the same labels.
    let labels = json!({ "app": "csi-gce-pd-controller" });
    let controller = [
        OnControlPlane,
        Set("/spec/selector/matchLabels", labels.clone()),
        Set("/spec/template/metadata/labels", labels),
        OmitVolume("cloud-sa-volume"),
        Container("gce-pd-driver", own),
        naming("csi-provisioner", "volume"),
        sidecar("csi-attacher"),
        sidecar("csi-resizer"),
        naming("csi-snapshotter", "snapshot"),
    ];
    let node = [
        Container("gce-pd-driver", vec![image(), flag("--run-controller-service=false")]),
        Container("csi-driver-registrar", vec![addon::image(release, "csi-node-driver-registrar")]),
    ];
    let mut parameters = json!({ "type": "@cctl-disk-type@" });
    if let Some(key) = config.provider.disk_key() {
        parameters["disk-encryption-kms-key"] = key.into();
    }
    let class = addon::storage_class("@cctl-disk-type@", DRIVER, parameters);
    let security_fix = Some("new volumes closed to other clusters");
    Recipe { added: vec![class], security_fix, ..Recipe::new(release) }
        .edit("Deployment", "csi-gce-pd-controller", controller)
        .edit("DaemonSet", "csi-gce-pd-node", node)
}

/// A managed group stores no bounds, so each is in a flag.
fn autoscaler(release: &Release, config: &Config) -> Recipe {
    let groups = config.node_groups.iter().filter_map(|(key, group)| {
        let (bounds, name) = (group.autoscaling?, group_word("name", key));
        let zone = group.zones.first().cloned().unwrap_or_else(|| group_word("zone", key));
        let path = format!("projects/@cctl-project@/zones/{zone}/instanceGroups/{name}");
        Some(format!("--nodes={}:{}:https://www.googleapis.com/compute/v1/{path}", bounds.min, bounds.max))
    });
    let flags = ["--cloud-provider=gce".to_owned()].into_iter().chain(groups).collect();
    addon_autoscaler::recipe(release, flags, Vec::new())
}

fn group_word(attribute: &str, key: &str) -> String {
    format!("@cctl-{attribute}-of-{key}@")
}

#[derive(Deserialize)]
struct Outputs {
    project: String,
    /// `projects/PROJECT/global/networks/NAME`
    network: String,
    subnetwork: String,
}

pub(super) fn words(cluster: &State) -> Result<Words> {
    let Outputs { project, network, subnetwork } = addon::outputs(cluster)?;
    let network_project = network.rsplit('/').nth(3).ok_or_else(addon::incomplete)?;
    let mut nodes = cluster.resources.iter().filter(|node| node.address.resource() == CONTROL_PLANE);
    let account = nodes.find_map(|node| node.attributes["service_account"][0]["email"].as_str());
    let mut words = addon::words([
        (VOLUME_PREFIX, volumes::name_prefix(account.ok_or_else(addon::incomplete)?)),
        ("@cctl-network-project@", network_project.into()),
        ("@cctl-network@", last(&network).into()),
        ("@cctl-subnetwork@", last(&subnetwork).into()),
        ("@cctl-project@", project),
        ("@cctl-disk-type@", disk_type(cluster).into()),
    ]);
    let is_group =
        |address: &cctl_engine::Address| [ZONAL_WORKERS, REGIONAL_WORKERS].contains(&address.resource());
    for group in cluster.resources.iter().filter(|resource| is_group(&resource.address)) {
        words.extend(["name", "zone"].into_iter().filter_map(|attribute| {
            Some((
                group_word(attribute, group.address.key()?),
                group.attributes[attribute].as_str()?.to_owned(),
            ))
        }));
    }
    Ok(words)
}

/// Later machine series take only Hyperdisk, so volumes follow the disks of the nodes that run pods.
fn disk_type(cluster: &State) -> &'static str {
    let types = |resource: &str, pointer: &str| -> Vec<_> {
        let nodes = cluster.resources.iter().filter(|node| node.address.resource() == resource);
        nodes.filter_map(|node| node.attributes.pointer(pointer)?.as_str()).collect()
    };
    let mut used = types(TEMPLATE, "/disk/0/disk_type");
    if used.is_empty() {
        used = types(CONTROL_PLANE, "/boot_disk/0/initialize_params/0/type");
    }
    match used.iter().any(|disk| disk.starts_with("pd-")) {
        true => "pd-balanced",
        false => "hyperdisk-balanced",
    }
}
