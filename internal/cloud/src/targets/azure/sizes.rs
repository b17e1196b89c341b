//! The VM sizes that a region offers to this subscription.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Config, NodeGroup};

use super::answers::{Restriction, Sku};
use super::api::Api;
use super::profile::settings;
use super::variables::disk_type;

use crate::{Architecture, Error, Result};

/// The disk controller of each size and each VM that names none.
pub(super) const SCSI: &str = "SCSI";

pub(super) struct Size {
    described: Sku,
}

async fn offered(api: &Api) -> Result<&Vec<Sku>> {
    let list = async || {
        let (path, filter) =
            (api.path("/providers/Microsoft.Compute/skus"), format!("location eq '{}'", api.region));
        let mut skus: Vec<Sku> = api.list(&path, "2021-07-01", Some(("$filter", &filter))).await?;
        skus.retain(|sku| sku.resource_type == "virtualMachines");
        Ok(skus)
    };
    api.sizes.get_or_try_init(list).await
}

/// Those of these sizes that the region has, by name.
pub(super) async fn named(api: &Api, names: &BTreeSet<&str>) -> Result<BTreeMap<String, Size>> {
    let wanted = offered(api).await?.iter().filter(|sku| names.contains(sku.name.as_str()));
    Ok(wanted.map(|sku| (sku.name.clone(), Size { described: sku.clone() })).collect())
}

/// Each group's size, by the name that the config gives it. All of them suit their groups.
pub(super) async fn of(api: &Api, config: &Config) -> Result<BTreeMap<String, Size>> {
    let offered = offered(api).await?;
    if offered.is_empty() {
        return Err(Error::invalid_input(
            format!("Azure offers this subscription no machines in {}", api.region),
            "choose a region from `az account list-locations`, and see that Microsoft.Compute is registered",
        ));
    }
    let mut sizes = BTreeMap::new();
    for (key, group) in &config.node_groups {
        let name = &group.instance_type;
        let size = offered.iter().find(|sku| sku.name == *name).map(|sku| Size { described: sku.clone() });
        let refuse = |reason: &str, other_way: &str| {
            Error::invalid_input(
                format!("{name} {reason}"),
                format!("change `nodeGroups.{key}.instanceType`{other_way}"),
            )
        };
        let size = size.filter(|size| size.restrictions("Location").next().is_none()).ok_or_else(|| {
            let hint = format!(": `az vm list-skus --location {}` has the choices", api.region);
            refuse(&format!("is not offered to this subscription in {}", api.region), &hint)
        })?;
        if let Some((reason, other_way)) = size.objection(config, group) {
            return Err(refuse(reason, other_way));
        }
        sizes.insert(name.clone(), size);
    }
    Ok(sizes)
}

impl Size {
    /// The name of its quota, such as `standardDASv5Family`.
    pub fn family(&self) -> Option<&str> {
        self.described.family.as_deref()
    }

    pub fn vcpus(&self) -> Option<u64> {
        self.capability("vCPUs")?.parse().ok()
    }

    pub fn memory_mib(&self) -> Option<u64> {
        Some((self.capability("MemoryGB")?.parse::<f64>().ok()? * 1024.0) as u64)
    }

    pub fn architecture(&self) -> Option<Architecture> {
        super::image::architecture(self.capability("CpuArchitectureType")?)
    }

    pub fn has_disk_controller(&self, controller: &str) -> bool {
        let offered = self.capability("DiskControllerTypes").unwrap_or(SCSI);
        offered.split(',').any(|own| own.trim().eq_ignore_ascii_case(controller))
    }

    /// Whether it is placed in zones at all, also if none of them is open to this subscription.
    pub fn is_zonal(&self) -> bool {
        !self.all_zones().is_empty()
    }

    pub fn zones(&self) -> BTreeSet<&str> {
        let restricted = self.restrictions("Zone").flat_map(|limit| &limit.restriction_info);
        let closed: Vec<_> = restricted.flat_map(|info| &info.zones).collect();
        self.all_zones().iter().filter(|zone| !closed.contains(zone)).map(String::as_str).collect()
    }

    fn all_zones(&self) -> &[String] {
        self.described.location_info.first().map_or(&[], |region| &region.zones)
    }

    fn objection(&self, config: &Config, group: &NodeGroup) -> Option<(&'static str, &'static str)> {
        let azure = settings(config);
        let lacks = |name| self.capability(name) == Some("False");
        let is_confidential = self.capability("ConfidentialComputingType").is_some();
        let hosts_confidential_vms = group.instance_type.contains("_cc_");
        let has_no_trusted_launch = self.capability("TrustedLaunchDisabled") == Some("True");
        [
            (
                azure.confidential_vm && !is_confidential,
                "is no confidential VM",
                ", or remove `confidentialVm`",
            ),
            (
                !azure.confidential_vm && is_confidential && !hosts_confidential_vms,
                "runs only as a confidential VM",
                ", or set `confidentialVm`",
            ),
            (
                azure.secure_boot && !azure.confidential_vm && has_no_trusted_launch,
                "has no secure boot",
                ", or remove `secureBoot`",
            ),
            (
                azure.image.is_none()
                    && group.image.is_none()
                    && self.capability("HyperVGenerations") == Some("V1"),
                "cannot run the stock image, which is of generation 2",
                ", or name an `image` of generation 1",
            ),
            (config.has_gpu(group) && self.capability("GPUs").is_none(), "has no GPU", ", or remove `gpu`"),
            (group.spot && lacks("LowPriorityCapable"), "cannot be a spot VM", ", or remove `spot`"),
            (
                disk_type(group).starts_with("Premium") && lacks("PremiumIO"),
                "takes no premium disk",
                ", or set `diskType: StandardSSD_LRS`",
            ),
        ]
        .into_iter()
        .find_map(|(holds, reason, other_way)| holds.then_some((reason, other_way)))
    }

    fn capability(&self, name: &str) -> Option<&str> {
        Some(&self.described.capabilities.iter().find(|own| own.name == name)?.value)
    }

    fn restrictions(&self, kind: &'static str) -> impl Iterator<Item = &Restriction> {
        self.described.restrictions.iter().filter(move |limit| limit.r#type == kind)
    }
}
