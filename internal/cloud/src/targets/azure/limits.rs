//! Azure's rules for names, tags and sizes, checked before anything runs.

use cctl_config::{Config, Violation};

use super::image::Name;
use super::kind::{self, ResourceKind};
use super::profile::settings;
use super::resource::{is_subscription, segment};
use crate::groups::TagSet;
use crate::limits::{Violations, only};
use crate::{Error, IamOptions, Place, Result};

/// A control-plane node's name is its host name, which Kubernetes puts into a label of 63 characters.
const MAX_NAME: usize = 63 - "-01234567-control-plane-abcdef-0".len();

/// A resource group's name has 90 characters.
const MAX_PREFIX: usize = 90 - "-01234567".len();

/// A resource takes 50 tags, and the templates set up to 9.
const MAX_TAGS: usize = 40;

/// A security group takes 1000 rules, and each range is one.
const MAX_SOURCE_RANGES: usize = 990;

const DISK_TYPES: [&str; 5] =
    ["Premium_LRS", "Premium_ZRS", "StandardSSD_LRS", "StandardSSD_ZRS", "Standard_LRS"];

const REGION_HINT: &str = "use a region's name in one word, such as swedencentral";
const GROUP_HINT: &str = "use up to 90 letters, digits and _-.() characters, without a period at the end";

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let mut violations = Violations::default();
    violations.require(
        config.name.len() <= MAX_NAME,
        &["name"],
        "the nodes' host names would be too long for Kubernetes",
        format!("use at most {MAX_NAME} characters"),
    );
    check_provider(config, &mut violations);
    check_groups(config, &mut violations);
    check_network(config, &mut violations);
    TagSet::all(config).for_each(|tags| check_tags(&tags, &mut violations));
    violations.into()
}

fn check_provider(config: &Config, violations: &mut Violations) {
    let (azure, path) = (settings(config), |key| ["provider", "azure", key]);
    let (group, identity) = (azure.resource_group.as_deref(), azure.user_assigned_identity.as_deref());
    violations.require(is_region(&azure.region), &path("region"), "this is not an Azure region", REGION_HINT);
    violations.require(
        azure.subscription.as_deref().is_none_or(is_subscription),
        &path("subscription"),
        "this is not a subscription's id",
        "use the id that `az account list` shows, not the name",
    );
    violations.require(
        group.is_none_or(is_group),
        &path("resourceGroup"),
        "this is not a group's name",
        GROUP_HINT,
    );
    violations.require(
        identity.is_none_or(|id| is_id(id, kind::MANAGED_IDENTITY)),
        &path("userAssignedIdentity"),
        "this is not a managed identity's resource id",
        "use the `id` that `az identity show` prints",
    );
    for (index, id) in azure.container_registries.iter().enumerate() {
        violations.require(
            is_id(id, kind::REGISTRY),
            &["provider", "azure", "containerRegistries", &index.to_string()],
            "this is not a container registry's resource id",
            "use the `id` that `az acr show` prints",
        );
    }
    // The provider reads these words of the id only in this letter case.
    let is_set = |id: &str| {
        is_id(id, kind::ENCRYPTION_SET)
            && ["/subscriptions/", "/resourceGroups/", "/providers/", kind::ENCRYPTION_SET.path]
                .iter()
                .all(|word| id.contains(word))
    };
    violations.require(
        azure.disk_encryption_set.as_deref().is_none_or(is_set),
        &path("diskEncryptionSet"),
        "this is not a disk encryption set's resource id",
        "write /subscriptions/ID/resourceGroups/GROUP/providers/Microsoft.Compute/diskEncryptionSets/NAME",
    );
    violations.require(
        group.is_some() == identity.is_some(),
        &path(if group.is_some() { "resourceGroup" } else { "userAssignedIdentity" }),
        "`resourceGroup` and `userAssignedIdentity` go together",
        "name both, or neither to use those of `cctl iam create`",
    );
    violations.require_images(
        config,
        azure.image.as_deref(),
        |name| Name::parse(name).is_some(),
        "this does not name one image",
        "use PUBLISHER:OFFER:SKU:VERSION, a managed image's id, or a gallery image's id that ends in /versions/1.2.3",
    );
}

fn check_groups(config: &Config, violations: &mut Violations) {
    for (key, group) in &config.node_groups {
        let path = |name| ["nodeGroups", key.as_str(), name];
        let size = group.instance_type.strip_prefix("Standard_");
        violations.require(
            size.is_some_and(|size| only(size, 1..=60, |c| c.is_ascii_alphanumeric() || "_-".contains(c)))
                || !group.instance_types.is_empty(),
            &path("instanceType"),
            "this is not an Azure VM size",
            "use a size such as Standard_D2as_v5",
        );
        violations.require(
            group.disk_type.as_deref().is_none_or(|disk| DISK_TYPES.contains(&disk)),
            &path("diskType"),
            "a node cannot boot from this disk type",
            format!("use one of: {}", DISK_TYPES.join(", ")),
        );
        let is_stock = group.image.is_none() && settings(config).image.is_none();
        violations.require(
            group.disk_size <= 4095 && (group.disk_size >= 30 || !is_stock),
            &path("diskSize"),
            "a node cannot boot from a disk of this size",
            "use at most 4095, and at least the image's size, which is 30 for the stock image",
        );
        violations.require(
            group.autoscaling.map_or(group.count, |bounds| bounds.max) <= 1000,
            &path(if group.autoscaling.is_some() { "autoscaling" } else { "count" }),
            "a scale set holds at most 1000 nodes",
            "split the group",
        );
        violations.require(
            group.zones.iter().all(|zone| only(zone, 1..=1, |c| matches!(c, '1'..='9'))),
            &path("zones"),
            "an Azure zone is a number",
            "use zones such as ['1', '2', '3']",
        );
    }
}

fn check_network(config: &Config, violations: &mut Violations) {
    let network = &config.network;
    violations.require(
        network.cidr.is_none_or(|cidr| (8..=26).contains(&cidr.prefix_len())),
        &["network", "cidr"],
        "half of this range cannot be the nodes' subnet",
        "use a size from /8 to /26",
    );
    violations.require(
        network.allowed_sources.api.len() + network.allowed_sources.ssh.len() <= MAX_SOURCE_RANGES,
        &["network", "allowedSources"],
        "a security group cannot hold this many ranges",
        format!("list at most {MAX_SOURCE_RANGES} for the API and SSH together"),
    );
    let Some(existing) = &network.existing else { return };
    violations.require(
        is_id(&existing.id, kind::VIRTUAL_NETWORK),
        &["network", "existing", "id"],
        "this is not a virtual network's resource id",
        "use the `id` that `az network vnet show` prints",
    );
    violations.require(
        matches!(&existing.subnets[..], [subnet] if is_subnet(&existing.id, subnet)),
        &["network", "existing", "subnets"],
        "this is not exactly one subnet of that network",
        "name one, by its name or its id: an Azure subnet spans all zones",
    );
}

fn check_tags(tags: &TagSet, violations: &mut Violations) {
    let hint = format!("use at most {MAX_TAGS}");
    violations.require(tags.count() <= MAX_TAGS, &tags.path, "there are too many tags", hint);
    let mut seen = std::collections::BTreeSet::from_iter(tags.inherited.iter().map(|key| key.to_lowercase()));
    for (key, value) in tags.own {
        let (lower, path) = (key.to_lowercase(), tags.path_of(key));
        let is_reserved = ["min", "max"].contains(&lower.as_str())
            || ["cctl:", "k8s-azure", "cluster-autoscaler-"].iter().any(|start| lower.starts_with(start));
        violations.require(
            !is_reserved,
            &path,
            "this tag is reserved",
            "use a key other than min, max, cctl:…, k8s-azure… and cluster-autoscaler-…",
        );
        violations.require(
            only(key, 1..=512, |c| !c.is_control() && !r"<>%&\?/".contains(c)) && value.len() <= 256,
            &path,
            "Azure does not take this tag",
            r"use up to 512 characters but <>%&\?/ in a key, and up to 256 bytes in a value",
        );
        violations.require(
            seen.insert(lower),
            &path,
            "Azure takes this for a key in another letter case",
            "keep one",
        );
    }
}

pub(super) fn check_iam(place: &Place, prefix: &str, options: &IamOptions) -> Result<()> {
    if !is_region(&place.region) {
        return Err(Error::invalid_input(
            format!("--region {:?} is not an Azure region", place.region),
            REGION_HINT,
        ));
    }
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    if !only(prefix, 1..=MAX_PREFIX, is_allowed) || prefix.starts_with(['_', '-']) {
        let hint =
            format!("use up to {MAX_PREFIX} letters, digits, _ and -, and start with a letter or digit");
        return Err(Error::invalid_input(
            format!("--prefix {prefix:?} cannot start an identity's name"),
            hint,
        ));
    }
    match options.resource_group.as_deref().filter(|name| !is_group(name)) {
        Some(name) => {
            Err(Error::invalid_input(format!("--resource-group {name:?} is not a group's name"), GROUP_HINT))
        }
        None => Ok(()),
    }
}

fn is_region(region: &str) -> bool {
    only(region, 3..=40, |c| c.is_ascii_lowercase() || c.is_ascii_digit())
}

/// Azure also takes other alphabets, and the provider does not.
fn is_word(name: &str) -> bool {
    only(name, 1..=128, |c| c.is_ascii_alphanumeric() || "_-.()".contains(c)) && !name.ends_with('.')
}

/// By its name, or by its id within this network.
pub(super) fn is_subnet(network: &str, subnet: &str) -> bool {
    let (start, subnet) = (format!("{network}/subnets/").to_lowercase(), subnet.to_lowercase());
    is_word(subnet.strip_prefix(&start).unwrap_or(&subnet))
}

fn is_group(name: &str) -> bool {
    is_word(name) && name.len() <= 90
}

pub(super) fn is_id(id: &str, kind: &ResourceKind) -> bool {
    let [subscription, group, name] = [2, 4, 8].map(|place| segment(id, place));
    let expected =
        format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/{}/{name}", kind.path);
    [subscription, group, name].into_iter().all(is_word) && id.eq_ignore_ascii_case(&expected)
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID: &str = "
version: v1
name: a-name-of-thirty-one-characters
provider: { azure: { region: eastus2 } }
nodeGroups: { cp: { role: control-plane, count: 1, instanceType: Standard_D2as_v5, zones: ['1'] } }
tags: { team: Grüße & <mehr> }
";
    const GROUP: &str = "/subscriptions/s/resourceGroups/g/providers";

    fn problems(old: &str, new: &str) -> Vec<String> {
        let text = VALID.replace(old, &new.replace("GROUP", GROUP));
        let problems = cctl_config::parse(text.as_bytes(), &check).err().unwrap_or_default();
        problems.into_iter().map(|problem| problem.message).collect()
    }

    #[test]
    fn each_limit_is_refused_alone() {
        let existing = |rest| format!("network: {{ existing: {{ {rest} }} }}\ntags:");
        for (old, new, message) in [
            ("characters", "characters2", "too long for Kubernetes"),
            ("eastus2", "East US 2", "not an Azure region"),
            ("eastus2", "eastus2, subscription: Production", "not a subscription's id"),
            ("eastus2", "eastus2, resourceGroup: g", "go together"),
            ("eastus2", "eastus2, resourceGroup: g, userAssignedIdentity: nodes", "not a managed identity's"),
            ("eastus2", "eastus2, diskEncryptionSet: GROUP/Microsoft.KeyVault/vaults/v", "encryption set's"),
            (
                "eastus2",
                "eastus2, diskEncryptionSet: GROUP/microsoft.compute/diskencryptionsets/d",
                "encryption set's",
            ),
            ("eastus2", "eastus2, image: Ubuntu2404", "one image"),
            ("eastus2", "eastus2, image: GROUP/Microsoft.Compute/galleries/a/images/b", "one image"),
            ("eastus2", "eastus2, image: /communityGalleries/a/images/b/versions/latest", "one image"),
            ("Standard_D2as_v5", "m6a.large", "not an Azure VM size"),
            ("count: 1", "count: 1, diskType: UltraSSD_LRS", "disk type"),
            ("count: 1", "count: 1, diskSize: 29", "disk of this size"),
            ("['1']", "[eastus2-1]", "is a number"),
            ("tags:", "network: { cidr: 10.0.0.0/27 }\ntags:", "half of this range"),
            ("tags:", &existing("id: hub, subnets: [a]"), "not a virtual network's"),
            (
                "tags:",
                &existing("id: GROUP/Microsoft.Network/virtualNetworks/n, subnets: [a, b]"),
                "exactly one",
            ),
            ("team", "Max", "reserved"),
            ("team", "a/b", "does not take this tag"),
            ("team", "Team: a, team", "letter case"),
        ] {
            let problems = problems(old, new);
            assert!(problems.len() == 1 && problems[0].contains(message), "{new}: {problems:?}");
        }
    }

    #[test]
    fn each_way_to_name_an_image_is_taken() {
        for image in [
            "'Debian:debian-13:13-gen2:latest'",
            "GROUP/Microsoft.Compute/images/a",
            "GROUP/Microsoft.Compute/galleries/a/images/b/versions/1.0.0",
            "/SharedGalleries/a/Images/b/Versions/1.0.0",
        ] {
            assert_eq!(problems("eastus2", &format!("eastus2, image: {image}")), [""; 0], "{image}");
        }
    }

    #[test]
    fn the_longest_prefix_fills_a_groups_name() {
        let check = |prefix: &str, group: Option<&str>| {
            let options = IamOptions { resource_group: group.map(str::to_owned), ..IamOptions::default() };
            check_iam(&Place { region: "westus".into(), scope: None }, prefix, &options).is_ok()
        };
        assert!(check(&"p".repeat(81), Some("My_(group)")));
        assert!(!check(&"p".repeat(82), None) && !check("-p", None) && !check("p", Some("group.")));
    }
}
