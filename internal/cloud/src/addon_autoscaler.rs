//! The cluster autoscaler. It runs as the control plane's identity.

use cctl_catalog::Release;
use serde_json::json;

use crate::addon::ContainerEdit::Command;
use crate::addon::Edit::{Container, OmitVolume, OnControlPlane, Set};
use crate::addon::{self, ContainerEdit, Recipe};

const NAME: &str = "cluster-autoscaler";

/// `flags` name the cloud and its groups, and may repeat. The pods elect a leader.
pub(crate) fn recipe(release: &Release, mut flags: Vec<String>, mut edits: Vec<ContainerEdit>) -> Recipe {
    // Cilium has this taint on a node until its agent runs there.
    flags.push("--startup-taint=node.cilium.io/agent-not-ready".into());
    // This drops the example's own flags.
    edits.extend([addon::image(release, NAME), Command("/cluster-autoscaler")]);
    let requests = json!({ "requests": { "cpu": "100m", "memory": "300Mi" } });
    Recipe::new(release).edit(
        "Deployment",
        NAME,
        [
            addon::own_annotation(),
            OnControlPlane,
            // Only Amazon Linux has that path, and the image has its own CAs.
            OmitVolume("ssl-certs"),
            Container(NAME, edits),
            Set("/spec/template/spec/containers/0/args", flags.into()),
            Set("/spec/template/spec/containers/0/imagePullPolicy", "IfNotPresent".into()),
            // The example's limits fit only a small cluster.
            Set("/spec/template/spec/containers/0/resources", requests),
        ],
    )
}
