//! Giving the cloud's add-ons the nodes' proxy and CAs. They stay in a Secret, since a proxy may have a password.

use serde_json::{Value, json};

use super::edit::{containers, put_named};
use crate::settings::outbound::{LABEL, SECRET};

const CA_FOLDER: &str = "/etc/cctl-ca";

pub(super) fn add_to(objects: &mut [Value]) {
    let is_beside_secret =
        |object: &&mut Value| object["metadata"]["namespace"] == cctl_cloud::addon::NAMESPACE;
    for object in objects.iter_mut().filter(is_beside_secret) {
        let Some(pod) = object.pointer_mut("/spec/template/spec") else { continue };
        for container in containers(pod) {
            for name in ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
                let source = json!({ "secretKeyRef": { "name": SECRET, "key": name, "optional": true } });
                put_named(container, "env", json!({ "name": name, "valueFrom": source }));
            }
            // Go reads these folders besides the image's own bundle.
            put_named(
                container,
                "env",
                json!({ "name": "SSL_CERT_DIR", "value": format!("/etc/ssl/certs:{CA_FOLDER}") }),
            );
            put_named(
                container,
                "volumeMounts",
                json!({ "name": SECRET, "mountPath": CA_FOLDER, "readOnly": true }),
            );
        }
        let secret = json!({ "secretName": SECRET, "optional": true, "items": [{ "key": "ca.crt", "path": "ca.crt" }] });
        put_named(pod, "volumes", json!({ "name": SECRET, "secret": secret }));
        object["metadata"]["labels"][LABEL] = "true".into();
    }
}
