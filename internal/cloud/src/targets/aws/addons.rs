//! The cloud controller, the disk driver and the autoscaler on AWS. All run as the control plane's role.

use cctl_catalog::Release;
use cctl_config::Config;
use serde_json::json;

use super::profile::settings;
use crate::addon::ContainerEdit::{Port, Variable};
use crate::addon::Edit::{Container, OnControlPlane, Set};
use crate::addon::{self, DefaultAddon, FULL_NAME, Recipe, flag};
use crate::{addon_autoscaler, addon_shared, addon_snapshots};

const DRIVER: &str = "ebs.csi.aws.com";

pub(super) fn recipe(addon: DefaultAddon, release: &Release, config: &Config) -> Recipe {
    match addon {
        DefaultAddon::CloudController => controller(release),
        DefaultAddon::DiskDriver => driver(release, config),
        DefaultAddon::SnapshotController => addon_snapshots::with_class(release, config, DRIVER, json!({})),
        DefaultAddon::Autoscaler => autoscaler(release, config),
        _ => addon_shared::recipe(addon, release, config),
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
    Recipe { added: vec![addon::storage_class("gp3", DRIVER, parameters)], ..Recipe::new(release) }
        .edit("Deployment", "ebs-csi-controller", controller)
        // It asks the metadata service which instance it is on.
        .edit("DaemonSet", "ebs-csi-node", [Set("/spec/template/spec/hostNetwork", true.into())])
}

fn autoscaler(release: &Release, config: &Config) -> Recipe {
    let tags = format!("k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/{FULL_NAME}");
    let flags = vec!["--cloud-provider=aws".into(), format!("--node-group-auto-discovery=asg:tag={tags}")];
    addon_autoscaler::recipe(release, flags, vec![Variable("AWS_REGION", settings(config).region.clone())])
}
