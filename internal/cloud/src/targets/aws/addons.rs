//! The cloud controller and the disk driver on AWS. Both run as the control plane's role.

use cctl_catalog::Release;
use cctl_config::Config;
use serde_json::json;

use crate::addon::ContainerEdit::Port;
use crate::addon::Edit::{Container, OnControlPlane, Set};
use crate::addon::{self, DefaultAddon, FULL_NAME, Recipe, flag};

pub(super) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    match addon {
        DefaultAddon::PodNetwork => crate::addon_flannel::recipe(release, config),
        DefaultAddon::CloudController => controller(release),
        DefaultAddon::DiskDriver => driver(release, config),
        DefaultAddon::NetworkPolicy => crate::addon_network_policy::recipe(release),
    }
}

/// It reads the cluster's name from the tag `kubernetes.io/cluster/NAME-UID` of its own instance.
fn controller(release: &Release) -> Recipe {
    const NAME: &str = "aws-cloud-controller-manager";
    // The manifest's own image is not raised with a release.
    let edits = [vec![addon::image(release, "cloud-controller-manager")], addon::controller_flags()].concat();
    Recipe::new(release).edit("DaemonSet", NAME, [OnControlPlane, Container(NAME, edits)])
}

fn driver(release: &Release, config: &Config) -> Recipe {
    /// The node plugin has 9808 in the same network.
    const HEALTH_PORT: u16 = 9818;
    let controller = [
        OnControlPlane,
        Container(
            "ebs-plugin",
            vec![flag(format!("--k8s-tag-cluster-id={FULL_NAME}")), Port("healthz", HEALTH_PORT)],
        ),
        Container("liveness-probe", vec![flag(format!("--http-endpoint=:{HEALTH_PORT}"))]),
    ];
    let mut parameters = json!({ "type": "gp3", "encrypted": "true" });
    if let Some(key) = config.provider.disk_key() {
        parameters["kmsKeyId"] = key.into();
    }
    Recipe { added: vec![addon::storage_class("gp3", "ebs.csi.aws.com", parameters)], ..Recipe::new(release) }
        .edit("Deployment", "ebs-csi-controller", controller)
        // It asks the metadata service which instance it is on.
        .edit("DaemonSet", "ebs-csi-node", [Set("/spec/template/spec/hostNetwork", true.into())])
}
