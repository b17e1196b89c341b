//! The keys under `provider.qemu`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Qemu {
    /// libvirt's URI. It cannot change.
    pub uri: String,
    /// The nodes' image: an absolute path or a URL, then `#sha256=HEX`, which only a path may go without. By default the newest Ubuntu 24.04 LTS is looked up once, then pinned.
    pub image: Option<String>,
    /// The format that `image` must have. By default either.
    pub image_format: Option<ImageFormat>,
    /// A mirror of https://cloud-images.ubuntu.com, for the default image.
    pub image_mirror: Option<String>,
    /// The folder on libvirt's host in which the cluster gets a folder for its disks. By default /var/lib/libvirt/images.
    pub pool_folder: Option<String>,
    /// The chipset.
    #[serde(default)]
    pub machine: Machine,
    /// How guests run. Emulation works without KVM, and is many times slower.
    #[serde(default)]
    pub accelerator: Accelerator,
    /// Makes the UEFI firmware enforce Secure Boot.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub secure_boot: bool,
    /// The UEFI code file on libvirt's host. By default the one that goes with `nvram`, or libvirt's choice.
    pub firmware: Option<String>,
    /// The file on libvirt's host from which each node's UEFI variables start.
    pub nvram: Option<String>,
    /// A kernel to load, in place of a UEFI boot from the disk.
    pub direct_boot: Option<DirectBoot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImageFormat {
    Qcow2,
    Raw,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Machine {
    #[default]
    Q35,
    Pc,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Accelerator {
    #[default]
    Kvm,
    Emulation,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DirectBoot {
    /// The kernel, in the form of `image`.
    pub kernel: String,
    /// The initrd, in the form of `image`.
    pub initrd: Option<String>,
    /// The kernel's command line.
    pub cmdline: Option<String>,
}
