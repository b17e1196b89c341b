//! The cloud controller and the disk driver on AWS. Both run as the control plane's role.

use cctl_config::Config;
use serde_json::json;

use crate::addon::ContainerEdit::{Image, Port};
use crate::addon::Edit::{Container, OnControlPlane, Set};
use crate::addon::{self, DefaultAddon, FULL_NAME, Recipe, flag};

const CONTROLLER: [&str; 3] = ["v1.33.0", "v1.34.0", "v1.35.0"];
const DRIVER: &str = "v1.49.0";

pub(super) fn recipe(addon: DefaultAddon, config: &Config) -> Recipe {
    match addon {
        DefaultAddon::PodNetwork => crate::addon_flannel::recipe(config),
        DefaultAddon::CloudController => controller(addon::for_minor(config, CONTROLLER)),
        DefaultAddon::DiskDriver => driver(),
    }
}

/// It reads the cluster's name from the tag `kubernetes.io/cluster/NAME-UID` of its own instance.
fn controller(version: &str) -> Recipe {
    const NAME: &str = "aws-cloud-controller-manager";
    let files = [
        "aws-cloud-controller-manager-daemonset",
        "apiserver-authentication-reader-role-binding",
        "cluster-role",
        "cluster-role-binding",
        "service-account",
    ];
    // The manifest's own image is not raised with a release.
    let image = Image(format!("registry.k8s.io/provider-aws/cloud-controller-manager:{version}"));
    let edits = [vec![image], addon::controller_flags()].concat();
    Recipe::from_github("kubernetes/cloud-provider-aws", version, "examples/existing-cluster/base", &files)
        .edit("DaemonSet", NAME, [OnControlPlane, Container(NAME, edits)])
}

fn driver() -> Recipe {
    /// The node plugin has 9808 in the same network.
    const HEALTH_PORT: u16 = 9818;
    let files = [
        "controller",
        "node",
        "csidriver",
        "serviceaccount-csi-controller",
        "serviceaccount-csi-node",
        "role-leases",
        "rolebinding-leases",
        "clusterrole-attacher",
        "clusterrole-csi-node",
        "clusterrole-provisioner",
        "clusterrole-resizer",
        "clusterrole-snapshotter",
        "clusterrolebinding-attacher",
        "clusterrolebinding-csi-node",
        "clusterrolebinding-provisioner",
        "clusterrolebinding-resizer",
        "clusterrolebinding-snapshotter",
    ];
    let controller = [
        OnControlPlane,
        Container(
            "ebs-plugin",
            vec![flag(format!("--k8s-tag-cluster-id={FULL_NAME}")), Port("healthz", HEALTH_PORT)],
        ),
        Container("liveness-probe", vec![flag(format!("--http-endpoint=:{HEALTH_PORT}"))]),
    ];
    Recipe {
        added: vec![addon::storage_class(
            "gp3",
            "ebs.csi.aws.com",
            json!({ "type": "gp3", "encrypted": "true" }),
        )],
        ..Recipe::from_github("kubernetes-sigs/aws-ebs-csi-driver", DRIVER, "deploy/kubernetes/base", &files)
    }
    .edit("Deployment", "ebs-csi-controller", controller)
    // It asks the metadata service which instance it is on.
    .edit("DaemonSet", "ebs-csi-node", [Set("/spec/template/spec/hostNetwork", true.into())])
}
