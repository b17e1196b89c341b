//! The kubelet's configuration for `registry_login.py`, which logs in to a cloud's registry as the node.

use serde_json::json;

pub(crate) const METADATA_SERVICE: &str = "http://169.254.169.254";

/// A `*` stands for one label of a host's name.
pub(super) fn images(target: &str) -> &'static [&'static str] {
    match target {
        "aws" => {
            &["*.dkr.ecr.*.amazonaws.com", "*.dkr.ecr.*.amazonaws.com.cn", "*.dkr.ecr-fips.*.amazonaws.com"]
        }
        "azure" => &["*.azurecr.io", "*.azurecr.cn", "*.azurecr.us"],
        "gcp" => &["gcr.io", "*.gcr.io", "*.pkg.dev"],
        _ => &[],
    }
}

pub(super) fn configuration(target: &str) -> String {
    let provider = json!({
        "name": "registry_login.py",
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "matchImages": images(target),
        "defaultCacheDuration": "1m",
        "args": [target, METADATA_SERVICE, "https://{host}"],
    });
    json!({ "apiVersion": "kubelet.config.k8s.io/v1", "kind": "CredentialProviderConfig", "providers": [provider] })
        .to_string()
}
