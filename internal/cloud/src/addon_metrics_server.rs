//! metrics-server, which is the same on every target.

use cctl_catalog::Release;
use serde_json::json;

use crate::addon::ContainerEdit::MountFiles;
use crate::addon::Edit::{Container, Set, Unset};
use crate::addon::{self, CERTIFICATE_FILE, FOLDER, KEY_FILE, Recipe, flag, image};

const NAME: &str = "metrics-server";

/// It checks the kubelets against the cluster's CA, which every pod has. The API server checks it in turn.
pub(crate) fn recipe(release: &Release) -> Recipe {
    // The maker leaves the image and all labels to kustomize.
    let labels = json!({ "k8s-app": NAME });
    let container = vec![
        image(release, NAME),
        MountFiles,
        flag(format!("--tls-cert-file={FOLDER}/{CERTIFICATE_FILE}")),
        flag(format!("--tls-private-key-file={FOLDER}/{KEY_FILE}")),
    ];
    let own = vec![
        Set("/spec/selector", json!({ "matchLabels": labels })),
        Set("/spec/template/metadata", json!({ "labels": labels })),
        Container(NAME, container),
    ];
    Recipe {
        server_name: Some("metrics-server.kube-system.svc"),
        files: [CERTIFICATE_FILE, KEY_FILE].map(|name| (name, String::new())).into(),
        ..Recipe::new(release)
    }
    .edit("Deployment", NAME, [addon::on_control_plane_without_identity(), own].concat())
    .edit("Service", NAME, [Set("/spec/selector", labels)])
    .edit(
        "APIService",
        "v1beta1.metrics.k8s.io",
        [addon::own_annotation(), Unset("/spec", "insecureSkipTLSVerify")],
    )
}
