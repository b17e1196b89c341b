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
