//! The keys of each target. Their doc comments are the schema's descriptions.

pub mod aws;
pub mod azure;
pub mod gcp;
pub mod openstack;
pub mod qemu;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::schema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(transform = schema::exactly_one_key)]
pub enum Provider {
    /// Amazon Web Services.
    Aws(aws::Aws),
    /// Microsoft Azure.
    Azure(azure::Azure),
    /// Google Cloud.
    Gcp(gcp::Gcp),
    /// An OpenStack cloud.
    OpenStack(openstack::OpenStack),
    /// Virtual machines under libvirt.
    Qemu(qemu::Qemu),
}

impl Provider {
    /// The image of all groups that name none of their own.
    pub fn image(&self) -> Option<&str> {
        match self {
            Self::Aws(own) => own.image.as_deref(),
            Self::Azure(own) => own.image.as_deref(),
            Self::Gcp(own) => own.image.as_deref(),
            Self::OpenStack(own) => own.image.as_deref(),
            Self::Qemu(own) => own.image.as_deref(),
        }
    }

    /// The user's own key for the disks. On Azure it is a disk encryption set.
    pub fn disk_key(&self) -> Option<&str> {
        match self {
            Self::Aws(own) => own.disk_encryption_key.as_deref(),
            Self::Azure(own) => own.disk_encryption_set.as_deref(),
            Self::Gcp(own) => own.disk_encryption_key.as_deref(),
            Self::OpenStack(_) | Self::Qemu(_) => None,
        }
    }

    /// A target that takes no such key stays as it is.
    pub fn with_disk_key(mut self, key: Option<String>) -> Self {
        match &mut self {
            Self::Aws(own) => own.disk_encryption_key = key,
            Self::Azure(own) => own.disk_encryption_set = key,
            Self::Gcp(own) => own.disk_encryption_key = key,
            Self::OpenStack(_) | Self::Qemu(_) => {}
        }
        self
    }

    /// The keys that a scaling group gives only to the workers that it starts from then on.
    pub fn launch_settings(&self) -> serde_json::Value {
        match self {
            Self::Aws(own) => {
                serde_json::json!([own.enable_snp, own.instance_profiles.as_ref().map(|own| &own.worker)])
            }
            Self::Gcp(own) => {
                let account = own.service_accounts.as_ref().map(|own| &own.worker);
                serde_json::json!([own.confidential_vm, own.secure_boot, account])
            }
            Self::Azure(_) | Self::OpenStack(_) | Self::Qemu(_) => serde_json::Value::Null,
        }
    }

    /// Whether workers have an identity that only some configs give them.
    pub fn has_optional_worker_identity(&self) -> bool {
        matches!(self, Self::Azure(own) if !own.container_registries.is_empty())
    }

    /// The target's name: this value's key in the file.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Aws(_) => "aws",
            Self::Azure(_) => "azure",
            Self::Gcp(_) => "gcp",
            Self::OpenStack(_) => "openstack",
            Self::Qemu(_) => "qemu",
        }
    }
}

/// What to do on a target that lacks a key which others have. `path` leads to the target's keys.
pub(crate) fn instead_of(path: &[String], key: &str) -> Option<&'static str> {
    match (path.join(".").as_str(), key) {
        ("provider.aws" | "provider.gcp", "diskEncryptionSet") => Some("use `diskEncryptionKey`"),
        ("provider.azure", "diskEncryptionKey") => {
            Some("put the key into a disk encryption set, and name that in `diskEncryptionSet`")
        }
        ("provider.openstack", "diskEncryptionKey" | "diskEncryptionSet") => {
            Some("remove it, and set each group's `diskType` to an encrypted volume type")
        }
        ("provider.qemu", "diskEncryptionKey" | "diskEncryptionSet") => {
            Some("QEMU has no key service: remove it, and put `poolFolder` on an encrypted file system")
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_target_without_a_key_service_refuses_the_key_by_name() {
        for (provider, instead) in
            [("qemu: { uri: u", "`poolFolder`"), ("openstack: { region: r", "`diskType`")]
        {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ {provider}, diskEncryptionKey: k }} }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }} }} }}"
            );
            let [problem] = crate::parse(text.as_bytes(), &|_| Vec::new()).unwrap_err().try_into().unwrap();
            assert!(
                problem.message.contains("`diskEncryptionKey`") && problem.hint.contains(instead),
                "{problem:?}"
            );
        }
    }
}
