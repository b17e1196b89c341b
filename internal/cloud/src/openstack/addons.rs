//! The cloud controller and the disk driver on OpenStack. `addon_login` completes their settings.

use std::collections::BTreeSet;

use cctl_config::Config;
use cctl_config::provider::openstack::LoadBalancer;
use cctl_engine::State;
use serde::Deserialize;
use serde_json::json;

use super::settings;
use crate::Result;
use crate::addon::ContainerEdit::{Image, MountFiles, Port};
use crate::addon::Edit::{Container, OmitVolume, OnControlPlane};
use crate::addon::{self, ContainerEdit, DefaultAddon, FOLDER, FULL_NAME, Recipe, Words, flag};

/// One release holds both.
const VERSIONS: [&str; 3] = ["v1.33.1", "v1.34.1", "v1.35.0"];
const REPOSITORY: &str = "kubernetes/cloud-provider-openstack";

pub(super) const FILE: &str = "cloud.conf";

/// The workers' own security group admits only the cluster.
const BALANCERS: &str = r#"[LoadBalancer]
subnet-id = "@cctl-subnet@"
floating-network-id = "@cctl-external-network@"
manage-security-groups = true
"#;

pub(super) fn recipe(addon: DefaultAddon, config: &Config) -> Recipe {
    let version = addon::for_minor(config, VERSIONS);
    match addon {
        DefaultAddon::PodNetwork => crate::addon_flannel::recipe(config),
        DefaultAddon::CloudController => controller(version, settings(config).load_balancer),
        DefaultAddon::DiskDriver => driver(version),
    }
}

fn image(name: &str, version: &str) -> ContainerEdit {
    Image(format!("registry.k8s.io/provider-os/{name}:{version}"))
}

fn controller(version: &str, balancer: LoadBalancer) -> Recipe {
    const NAME: &str = "openstack-cloud-controller-manager";
    let manifests = [
        "openstack-cloud-controller-manager-ds",
        "cloud-controller-manager-roles",
        "cloud-controller-manager-role-bindings",
    ];
    let own = vec![image(NAME, version), MountFiles, flag(format!("--cloud-config={FOLDER}/{FILE}"))];
    let edits = [
        OnControlPlane,
        OmitVolume("cloud-config-volume"),
        Container(NAME, [own, addon::controller_flags()].concat()),
    ];
    let provider =
        if balancer == LoadBalancer::Ovn { "lb-provider = ovn\nlb-method = SOURCE_IP_PORT\n" } else { "" };
    Recipe {
        files: [(FILE, format!("{BALANCERS}{provider}"))].into(),
        ..Recipe::from_github(REPOSITORY, version, "manifests/controller-manager", &manifests)
    }
    .edit("DaemonSet", NAME, edits)
}

fn driver(version: &str) -> Recipe {
    const NAME: &str = "cinder-csi-plugin";
    const LOGIN: &str = "secret-cinderplugin";
    /// The node plugin has 9808 in the same network.
    const HEALTH_PORT: u16 = 9818;
    let manifests = [
        "cinder-csi-controllerplugin",
        "cinder-csi-controllerplugin-rbac",
        "cinder-csi-nodeplugin",
        "cinder-csi-nodeplugin-rbac",
        "csi-cinder-driver",
    ];
    let own = vec![
        image(NAME, version),
        MountFiles,
        flag(format!("--cloud-config={FOLDER}/{FILE}")),
        flag(format!("--cluster={FULL_NAME}")),
        Port("healthz", HEALTH_PORT),
    ];
    let probe = Container("liveness-probe", vec![flag(format!("--http-endpoint=:{HEALTH_PORT}"))]);
    // Without the controller's service, it does without its file.
    let node = Container(NAME, vec![image(NAME, version), flag("--provide-controller-service=false")]);
    let class = addon::storage_class(
        "cinder",
        "cinder.csi.openstack.org",
        json!({ "availability": "@cctl-volume-zone@" }),
    );
    Recipe {
        release: format!("{NAME} {version}"),
        added: vec![class],
        files: [(FILE, "[BlockStorage]\nignore-volume-az = @cctl-has-volume-zone@\n".into())].into(),
        ..Recipe::from_github(REPOSITORY, version, "manifests/cinder-csi-plugin", &manifests)
    }
    .edit(
        "Deployment",
        "csi-cinder-controllerplugin",
        [OnControlPlane, OmitVolume(LOGIN), Container(NAME, own), probe],
    )
    .edit("DaemonSet", "csi-cinder-nodeplugin", [OmitVolume(LOGIN), node])
}

#[derive(Deserialize)]
struct Outputs {
    subnet_id: String,
    floating_ip_pool_id: Option<String>,
}

pub(super) fn words(cluster: &State) -> Result<Words> {
    let Outputs { subnet_id, floating_ip_pool_id } = addon::outputs(cluster)?;
    let zones = |resource: &str| -> BTreeSet<_> {
        let all = cluster.resources.iter().filter(|known| known.address.resource() == resource);
        all.filter_map(|known| known.attributes["availability_zone"].as_str()).collect()
    };
    // Some clouds keep a volume in its node's zone, and others have one storage zone for all. The
    // control plane's disks tell which, and unlike the workers' they stay.
    let of_volumes = zones("openstack_blockstorage_volume_v3.control_plane");
    let is_shared = !zones("openstack_compute_instance_v2.control_plane").is_subset(&of_volumes);
    let shared = of_volumes.first().filter(|_| is_shared);
    Ok(vec![
        ("@cctl-subnet@", subnet_id),
        ("@cctl-external-network@", floating_ip_pool_id.unwrap_or_default()),
        ("@cctl-volume-zone@", shared.copied().unwrap_or_default().into()),
        ("@cctl-has-volume-zone@", shared.is_some().to_string()),
    ])
}
