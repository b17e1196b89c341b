//! The cloud controller and the disk driver on OpenStack. `addon_login` completes their settings.

use std::collections::BTreeSet;

use cctl_catalog::Release;
use cctl_config::Config;
use cctl_config::provider::openstack::LoadBalancer;
use cctl_engine::State;
use serde::Deserialize;
use serde_json::json;

use super::profile::settings;
use crate::addon::ContainerEdit::{MountFiles, Port};
use crate::addon::Edit::{Container, OmitVolume, OnControlPlane};
use crate::addon::{self, DefaultAddon, FOLDER, FULL_NAME, Recipe, Words, flag, image};
use crate::{Result, addon_shared, addon_snapshots};

pub(super) const FILE: &str = "cloud.conf";

/// The workers' own security group admits only the cluster.
const BALANCERS: &str = r#"[LoadBalancer]
subnet-id = "@cctl-subnet@"
floating-network-id = "@cctl-external-network@"
manage-security-groups = true
"#;

const DRIVER: &str = "cinder.csi.openstack.org";

pub(super) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    match addon {
        DefaultAddon::CloudController => controller(release, settings(config).load_balancer),
        DefaultAddon::DiskDriver => driver(release),
        // Without this, Cinder takes no snapshot of a volume that is attached.
        DefaultAddon::SnapshotController => {
            addon_snapshots::with_class(release, config, DRIVER, json!({ "force-create": "true" }))
        }
        _ => addon_shared::recipe(addon, release, config),
    }
}

fn controller(release: &Release, balancer: LoadBalancer) -> Recipe {
    const NAME: &str = "openstack-cloud-controller-manager";
    let own = vec![image(release, NAME), MountFiles, flag(format!("--cloud-config={FOLDER}/{FILE}"))];
    let edits = [
        OnControlPlane,
        OmitVolume("cloud-config-volume"),
        // It holds the CA's key.
        OmitVolume("k8s-certs"),
        Container(NAME, [own, addon::controller_flags()].concat()),
    ];
    let provider =
        if balancer == LoadBalancer::Ovn { "lb-provider = ovn\nlb-method = SOURCE_IP_PORT\n" } else { "" };
    Recipe {
        files: [(FILE, format!("{BALANCERS}{provider}"))].into(),
        security_fix: Some("no access to /etc/kubernetes/pki"),
        ..Recipe::new(release)
    }
    .edit("DaemonSet", NAME, edits)
}

fn driver(release: &Release) -> Recipe {
    const NAME: &str = "cinder-csi-plugin";
    const LOGIN: &str = "secret-cinderplugin";
    /// The node plugin has 9808 in the same network.
    const HEALTH_PORT: u16 = 9818;
    let own = vec![
        image(release, NAME),
        MountFiles,
        flag(format!("--cloud-config={FOLDER}/{FILE}")),
        flag(format!("--cluster={FULL_NAME}")),
        Port("healthz", HEALTH_PORT),
    ];
    let probe = Container("liveness-probe", vec![flag(format!("--http-endpoint=:{HEALTH_PORT}"))]);
    // Without the controller's service, it does without its file.
    let node = Container(NAME, vec![image(release, NAME), flag("--provide-controller-service=false")]);
    let class = addon::storage_class("cinder", DRIVER, json!({ "availability": "@cctl-volume-zone@" }));
    Recipe {
        added: vec![class],
        files: [(FILE, "[BlockStorage]\nignore-volume-az = @cctl-has-volume-zone@\n".into())].into(),
        ..Recipe::new(release)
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
    Ok(addon::words([
        ("@cctl-subnet@", subnet_id),
        ("@cctl-external-network@", floating_ip_pool_id.unwrap_or_default()),
        ("@cctl-volume-zone@", shared.copied().unwrap_or_default().into()),
        ("@cctl-has-volume-zone@", shared.is_some().to_string()),
    ]))
}
