//! NVIDIA's device plugin, which is the same on every target.

use cctl_catalog::Release;
use cctl_config::gpu::LABEL;
use serde_json::json;

use crate::addon::Edit::{Container, OnEveryNode, Set};
use crate::addon::{Recipe, image, own_annotation};

/// It needs no RuntimeClass, since NVIDIA's runtime starts all containers of a node with that label.
pub(crate) fn recipe(release: &Release) -> Recipe {
    let (key, value) = LABEL;
    Recipe::new(release).edit(
        "DaemonSet",
        "nvidia-device-plugin-daemonset",
        [
            own_annotation(),
            OnEveryNode,
            Set("/spec/template/spec/nodeSelector", json!({ key: value })),
            Container("nvidia-device-plugin-ctr", vec![image(release, "k8s-device-plugin")]),
        ],
    )
}
