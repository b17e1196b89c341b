//! The preflight check of the user's own Cloud KMS key for the disks.
//!
//! Whether Compute Engine's service agent may use the key is not checked. It may have its role on the key
//! ring, the project or a folder, so no policy that cctl can read would make a refusal certain.

use super::answers::CryptoKey;
use super::api::Api;
use super::service::KMS;
use crate::preflight::{Code, DiskKey, Finding, Input, attempt};

const KEY: DiskKey =
    DiskKey { config_key: "provider.gcp.diskEncryptionKey", variable: "disk_encryption_key" };

pub(super) async fn check(api: &Api, input: &Input<'_>) -> Vec<Finding> {
    let Some(name) = input.config.provider.disk_key() else {
        return Vec::from_iter(KEY.check_removal(input));
    };
    let check = async {
        Ok(vec![match fault(api.get(KMS, name).await?) {
            Some((fault, hint)) => KEY.unusable(input, format!("the key {name} {fault}"), hint),
            None => Finding::passed(Code::DiskEncryption, format!("the key {name} is enabled")),
        }])
    };
    attempt(Code::DiskEncryption, "the disks' key", "cloudkms.cryptoKeys.get", check).await
}

/// Why Compute Engine cannot use a key, and the next step. A new disk gets the key's primary version.
fn fault(key: Option<CryptoKey>) -> Option<(String, &'static str)> {
    const ENABLE: &str = "make an enabled version its primary one, or name another key";
    match key {
        None => Some(("does not exist".into(), "name one that `gcloud kms keys list` shows")),
        Some(CryptoKey { purpose, .. }) if purpose != "ENCRYPT_DECRYPT" => Some((
            format!("has the purpose {purpose}"),
            "name a symmetric key with the purpose ENCRYPT_DECRYPT",
        )),
        Some(CryptoKey { primary: None, .. }) => Some(("has no primary version".into(), ENABLE)),
        Some(CryptoKey { primary: Some(version), .. }) => (version.state != "ENABLED")
            .then(|| (format!("has a primary version in the state {}", version.state), ENABLE)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_symmetric_key_with_an_enabled_primary_version_has_no_fault() {
        let of = |key: Value| fault(serde_json::from_value(key).unwrap()).map(|(fault, _)| fault);
        let in_state =
            |state: &str| of(json!({ "purpose": "ENCRYPT_DECRYPT", "primary": { "state": state } }));
        assert_eq!(in_state("ENABLED"), None);
        assert!(in_state("DESTROY_SCHEDULED").unwrap().ends_with("DESTROY_SCHEDULED"));
        assert_eq!(of(json!({ "purpose": "ENCRYPT_DECRYPT" })).unwrap(), "has no primary version");
        assert_eq!(of(json!({ "purpose": "MAC" })).unwrap(), "has the purpose MAC");
    }
}
