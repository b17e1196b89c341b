//! Google's rules for names, labels and sizes, checked before anything runs.

use cctl_config::provider::gcp::Confidential;
use cctl_config::{Config, ExistingNetwork, NodeGroup, Violation};

use super::api::{is_zone_of, last, relative};
use super::profile::settings;
use crate::groups::TagSet;
use crate::limits::{Violations, only};
use crate::{Error, Place, Result};

/// The provider allows 54 characters before the ending that makes a template's name unique. All
/// other derived names then fit into Google's 63.
const MAX_NAME: usize = 54 - "-01234567-abcdef-235959-".len();

/// A service account's id has 30 characters.
const MAX_PREFIX: usize = 30 - "-01234567-w".len();

/// A resource takes 64, and the templates set two.
const MAX_LABELS: usize = 62;

const MAX_SOURCE_RANGES: usize = 5000;

const DISK_TYPES: &[&str] = &["pd-balanced", "pd-ssd", "pd-standard", "hyperdisk-balanced"];

const REGION_HINT: &str = "use a region's name, such as europe-west1";
const PROJECT_HINT: &str =
    "use the id that `gcloud projects list` shows, and not the project's name or number";

/// Leaves an autoscaled group its first zone, since the cluster autoscaler cannot drive a group that spans zones.
pub(super) fn usable_zones(group: &NodeGroup, mut zones: Vec<String>) -> Vec<String> {
    if group.autoscaling.is_some() {
        zones.truncate(1);
    }
    zones
}

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let (gcp, mut violations) = (settings(config), Violations::default());
    violations.require(
        config.name.len() <= MAX_NAME,
        &["name"],
        "the names derived from this one are too long for Google Cloud",
        format!("use at most {MAX_NAME} characters"),
    );
    violations.require(
        is_project(&gcp.project),
        &["provider", "gcp", "project"],
        "this is not a project's id",
        PROJECT_HINT,
    );
    violations.require(
        is_region(&gcp.region),
        &["provider", "gcp", "region"],
        "this is not a Google Cloud region",
        REGION_HINT,
    );
    if let Some(location) = gcp.disk_encryption_key.as_deref().map(key_location) {
        let path = ["provider", "gcp", "diskEncryptionKey"];
        violations.require(
            location.is_some(),
            &path,
            "this is not a Cloud KMS key's resource name",
            "write projects/PROJECT/locations/LOCATION/keyRings/RING/cryptoKeys/KEY, with no version",
        );
        violations.require(
            location.is_none_or(|location| location == gcp.region || !is_region(location)),
            &path,
            "a disk cannot use a key of another region",
            format!("name a key in {}, in a multi-region that includes it, or a global one", gcp.region),
        );
    }
    violations.require_images(
        config,
        gcp.image.as_deref(),
        |image| image_path(image, &gcp.project).is_some(),
        "this names no image",
        "use projects/PROJECT/global/images/NAME, or family/FAMILY in place of NAME",
    );
    for (key, email) in gcp
        .service_accounts
        .iter()
        .flat_map(|named| [("controlPlane", &named.control_plane), ("worker", &named.worker)])
    {
        violations.require(
            is_account(email),
            &["provider", "gcp", "serviceAccounts", key],
            "this is not a service account's email address",
            "use NAME@PROJECT.iam.gserviceaccount.com",
        );
    }
    for (key, group) in &config.node_groups {
        check_group(config, key, group, &mut violations);
    }

    let network = &config.network;
    // Google takes four addresses, and the control plane and its load balancer up to six.
    violations.require(
        (8..=28).contains(&network.cidr_or_default().prefix_len()),
        &["network", "cidr"],
        "a cluster's subnetwork cannot have this size",
        "use a size from /8 to /28",
    );
    network.existing.iter().for_each(|existing| check_existing(config, existing, &mut violations));
    violations.require(
        network.allowed_sources.api.len().max(network.allowed_sources.ssh.len()) <= MAX_SOURCE_RANGES,
        &["network", "allowedSources"],
        "a firewall rule cannot hold this many ranges",
        format!("list at most {MAX_SOURCE_RANGES} each for the API and SSH"),
    );
    TagSet::all(config).for_each(|tags| check_labels(&tags, &mut violations));
    violations.into()
}

fn check_group(config: &Config, key: &str, group: &NodeGroup, violations: &mut Violations) {
    let (gcp, at) = (settings(config), |field| ["nodeGroups", key, field]);
    let (types, type_key) = (group.types(), at(group.type_key()));
    let is_type = types.iter().all(|name| is_name(name) && name.contains('-'));
    violations.require(is_type, &type_key, "this is not a machine type", "use a type such as n2d-standard-2");
    if let Some(technology) = gcp.confidential_vm.filter(|_| is_type) {
        let capable: &[_] = match technology {
            Confidential::Sev => &["n2d", "c2d", "c3d", "c4d"],
            Confidential::SevSnp => &["n2d"],
            Confidential::Tdx => &["c3"],
        };
        violations.require(
            types.iter().all(|name| capable.contains(&series(name))),
            &type_key,
            format!("this machine type has no {}", technology.name()),
            format!("use one of the series {}, or change `confidentialVm`", capable.join(", ")),
        );
    }
    violations.require(
        !types.iter().any(|name| name.contains("lssd") || ["a3", "a4", "a4x", "z3"].contains(&series(name))),
        &type_key,
        "this machine type comes with local SSDs, which the provider would take for a change in each plan",
        "use a type without them",
    );
    violations.require(
        group.disk_size >= 10,
        &at("diskSize"),
        "a disk cannot be this small",
        "use at least 10",
    );
    violations.require(
        group.disk_type.as_deref().is_none_or(|disk| DISK_TYPES.contains(&disk)),
        &at("diskType"),
        "a node cannot boot from this disk type",
        format!("use one of: {}", DISK_TYPES.join(", ")),
    );
    violations.require(
        group.autoscaling.is_none() || group.zones.len() <= 1,
        &at("zones"),
        "the cluster autoscaler cannot drive a group that spans zones",
        "make one group with `autoscaling` for each zone",
    );
    for (index, zone) in group.zones.iter().enumerate().filter(|_| is_region(&gcp.region)) {
        violations.require(
            is_zone_of(zone, &gcp.region),
            &["nodeGroups", key, "zones", &index.to_string()],
            format!("this is not a zone of {}", gcp.region),
            format!("use a zone such as {}-b", gcp.region),
        );
    }
}

fn check_existing(config: &Config, existing: &ExistingNetwork, violations: &mut Violations) {
    let gcp = settings(config);
    let owner = network_project(existing, &gcp.project);
    violations.require(
        is_name(owner) && is_in(&existing.id, owner, "global/networks"),
        &["network", "existing", "id"],
        "this names no network",
        "use the network's name, or projects/HOST/global/networks/NAME for a Shared VPC",
    );
    let subnetworks = format!("regions/{}/subnetworks", gcp.region);
    violations.require(
        matches!(existing.subnets.as_slice(), [only] if is_in(only, owner, &subnetworks)),
        &["network", "existing", "subnets"],
        "this is not one subnetwork of the network's project and the cluster's region",
        "list exactly one name: a subnetwork spans all zones",
    );
}

/// By its name, or by its path within this project's collection.
pub(super) fn is_in(id: &str, owner: &str, collection: &str) -> bool {
    is_name(id)
        || (is_name(last(id)) && relative(id) == format!("projects/{owner}/{collection}/{}", last(id)))
}

pub(super) fn is_account(email: &str) -> bool {
    email.contains('@')
        && email.ends_with(".gserviceaccount.com")
        && only(email, 1..=254, |c| c.is_ascii_graphic())
}

fn check_labels(tags: &TagSet, violations: &mut Violations) {
    let hint = format!("use at most {MAX_LABELS}");
    violations.require(tags.count() <= MAX_LABELS, &tags.path, "there are too many tags", hint);
    let is_letter = |c: char| c.is_alphabetic() && !c.is_uppercase();
    let allowed = |c: char| is_letter(c) || c.is_numeric() || "_-".contains(c);
    for (key, value) in tags.own {
        violations.require(
            !key.starts_with("cctl-") && !key.starts_with("goog-"),
            &tags.path_of(key),
            "this label is reserved",
            "use a key other than cctl-… and goog-…",
        );
        violations.require(
            key.starts_with(is_letter) && only(key, 1..=63, allowed) && only(value, 0..=63, allowed),
            &tags.path_of(key),
            "this tag cannot be a label on Google Cloud",
            "use up to 63 lower-case letters, digits, _ and -, and start the key with a letter",
        );
    }
}

pub(super) fn check_iam(place: &Place, prefix: &str) -> Result<()> {
    let (project, region) = (place.scope.as_deref().unwrap_or_default(), &place.region);
    if !is_project(project) {
        return Err(Error::invalid_input(
            format!("--project {project:?} is not a project's id"),
            PROJECT_HINT,
        ));
    }
    if !is_region(region) {
        return Err(Error::invalid_input(
            format!("--region {region:?} is not a Google Cloud region"),
            REGION_HINT,
        ));
    }
    if !is_name(prefix) || prefix.len() > MAX_PREFIX {
        let hint = format!("pass --prefix with 1 to {MAX_PREFIX} of a-z, 0-9 and -, starting with a letter");
        return Err(Error::invalid_input(
            format!("the prefix {prefix:?} cannot start a service account's id"),
            hint,
        ));
    }
    Ok(())
}

/// The path of an image or a family. A bare name is an image of the project.
pub(super) fn image_path(image: &str, project: &str) -> Option<String> {
    let path = image.strip_prefix("https://www.googleapis.com/compute/v1/").unwrap_or(image);
    match path.split('/').collect::<Vec<_>>()[..] {
        [name] if is_name(name) => Some(format!("projects/{project}/global/images/{name}")),
        ["projects", owner, "global", "images", name]
        | ["projects", owner, "global", "images", "family", name] => {
            (is_name(owner) && is_name(name)).then(|| path.to_owned())
        }
        _ => None,
    }
}

/// That of a Shared VPC is not the cluster's.
pub(super) fn network_project<'a>(existing: &'a ExistingNetwork, own: &'a str) -> &'a str {
    relative(&existing.id).strip_prefix("projects/").and_then(|rest| rest.split('/').next()).unwrap_or(own)
}

pub(super) fn series(machine_type: &str) -> &str {
    machine_type.split('-').next().unwrap_or_default()
}

/// `None` unless the text is a Cloud KMS key's resource name.
fn key_location(name: &str) -> Option<&str> {
    let is_id = |id| only(id, 1..=63, |c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match name.split('/').collect::<Vec<_>>()[..] {
        ["projects", project, "locations", location, "keyRings", ring, "cryptoKeys", key] => {
            [project, location, ring, key].into_iter().all(is_id).then_some(location)
        }
        _ => None,
    }
}

fn is_region(region: &str) -> bool {
    is_name(region) && region.matches('-').count() == 1 && region.ends_with(|c: char| c.is_ascii_digit())
}

fn is_project(id: &str) -> bool {
    is_name(id) && (6..=30).contains(&id.len())
}

pub(super) fn is_name(name: &str) -> bool {
    only(name, 1..=63, |c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID: &str = "
version: v1
name: a-name-of-all-thirty-character
provider: { gcp: { project: my-project, region: us-east1, confidentialVm: SEV, image: projects/p/global/images/family/f } }
nodeGroups:
  cp: { role: control-plane, count: 1, instanceType: c3d-standard-4, zones: [us-east1-b] }
  w: { role: worker, count: 1, instanceType: n2d-standard-2, zones: [us-east1-c], autoscaling: { min: 0, max: 1 } }
network: { existing: { id: projects/my-project/global/networks/n, subnets: [s] } }
tags: { team: grüße_1 }
";

    #[test]
    fn each_limit_is_refused_alone() {
        cctl_config::parse(VALID.as_bytes(), &crate::check).unwrap();
        for (old, new, message) in [
            ("character", "characters", "too long"),
            ("us-east1,", "us-east1-b,", "not a Google Cloud region"),
            ("family/f", "family/../f", "names no image"),
            ("SEV", "SEV, diskEncryptionKey: disks", "not a Cloud KMS key's"),
            (
                "SEV",
                "SEV, diskEncryptionKey: projects/p/locations/us/keyRings/r/cryptoKeys/k/cryptoKeyVersions/1",
                "not a Cloud KMS key's",
            ),
            (
                "SEV",
                "SEV, diskEncryptionKey: projects/p/locations/us-west1/keyRings/r/cryptoKeys/k",
                "another region",
            ),
            ("SEV", "SEV_SNP", "has no SEV_SNP"),
            (
                "SEV",
                "SEV, serviceAccounts: { controlPlane: a, worker: b@c.gserviceaccount.com }",
                "email address",
            ),
            ("c3d-standard-4", "m6a.large", "not a machine type"),
            ("count: 1", "count: 1, diskType: gp3", "disk type"),
            ("count: 1", "count: 1, diskSize: 9", "this small"),
            ("[us-east1-b]", "[us-east10-b]", "not a zone of us-east1"),
            ("[us-east1-c]", "[us-east1-c, us-east1-d]", "spans zones"),
            ("global/networks", "networks", "names no network"),
            ("[s]", "[projects/other/regions/us-east1/subnetworks/s]", "not one subnetwork"),
            ("[s]", "[s, t]", "not one subnetwork"),
            ("[s]", "[s], publicSubnets: [t]", "cannot honour"),
            ("team", "cctl-uid", "reserved"),
            ("team", "Team", "cannot be a label"),
            ("_1", ".1", "cannot be a label"),
        ] {
            let problems =
                cctl_config::parse(VALID.replacen(old, new, 1).as_bytes(), &crate::check).unwrap_err();
            assert!(problems.len() == 1 && problems[0].message.contains(message), "{new}: {problems:?}");
        }
    }

    #[test]
    fn the_longest_prefix_fills_an_accounts_id() {
        let place = |project: &str| Place { region: "us-east1".into(), scope: Some(project.into()) };
        assert!(check_iam(&place("my-project"), &"p".repeat(19)).is_ok());
        assert!(check_iam(&place("my-project"), &"p".repeat(20)).is_err());
        assert!(check_iam(&place("123456789012"), "p").is_err());
    }
}
