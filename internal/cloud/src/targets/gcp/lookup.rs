//! Looking up images, zones and an existing network, and checking that the region can run the config.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::{Config, NodeGroup, Role};
use futures_util::future::try_join_all;
use ipnet::Ipv4Net;

use super::answers::{self, HostProject, MachineType, Region, Subnetwork};
use super::api::{Api, is_zone_of, last, relative};
use super::limits;
use super::profile::settings;
use super::service::{COMPUTE, DNS};
use crate::images::{self, Wanted};
use crate::limits::check_existing_range;
use crate::pins::Survey;
use crate::{Architecture, Error, Image, Pins, Result};

const DEFAULT_ZONES: usize = 3;

/// The facts of an image.
const FEATURES: &str = "features";
const SIZE: &str = "size";

/// The fact that names an existing subnetwork.
const SUBNETWORK: &str = "subnetwork";

/// The zones that have a machine type, by its name.
type Offers<'a> = BTreeMap<&'a str, (Architecture, Vec<&'a String>)>;

pub(super) async fn zones(api: &Api) -> Result<Vec<String>> {
    let region: Region =
        api.get(COMPUTE, &api.path(&format!("regions/{}", api.region))).await?.ok_or_else(|| {
            let message = format!("there is no project {} with a region {}", api.project, api.region);
            Error::invalid_input(message, "check both with `gcloud compute regions list --project PROJECT`")
        })?;
    let names: BTreeSet<_> = region.zones.iter().map(|zone| last(zone)).collect();
    Ok(names.into_iter().filter(|zone| is_zone_of(zone, &api.region)).map(str::to_owned).collect())
}

pub(super) async fn pin(api: &Api, zones: &[String], config: &Config, pinned: Option<&Pins>) -> Result<Pins> {
    if pinned.is_none() {
        // This fails where Cloud DNS is not enabled, which the engine would learn only half-way.
        api.exists(DNS, &api.path("managedZones?maxResults=1")).await?;
    }
    let offers = offers(api, zones, config).await?;
    let processor = |name: &String| Some(offers[name.as_str()].0);
    config
        .worker_groups()
        .try_for_each(|(key, group)| images::check_one_architecture(key, group, processor))?;
    let architecture = |group: &NodeGroup| processor(&group.types()[0]);
    let named = settings(config).image.as_deref();
    let images = images::choose(config, named, pinned, architecture, |wanted| image(api, wanted)).await?;
    images.iter().try_for_each(|(key, image)| check_image(config, key, image))?;

    let mut survey = Survey::new(config, images);
    if let Some(existing) = &config.network.existing {
        let (owner, name) = (limits::network_project(existing, &api.project), last(&existing.subnets[0]));
        if owner != api.project && host_project(api).await?.as_deref() != Some(owner) {
            let message = format!("{owner} does not share its networks with {}", api.project);
            return Err(Error::invalid_input(
                message,
                "attach the project to that Shared VPC, or correct `network.existing.id`",
            ));
        }
        let path = format!("projects/{owner}/regions/{}/subnetworks/{name}", api.region);
        survey.cidr = existing_range(api, "network.existing", last(&existing.id), &path).await?;
        check_existing_range(config, &format!("the subnetwork {name}"), survey.cidr)?;
        survey.facts.insert(SUBNETWORK.into(), path);
        for (key, group) in &config.node_groups {
            let Some(name) = group.subnets.first().map(|subnet| last(subnet)) else { continue };
            let path = format!("projects/{owner}/regions/{}/subnetworks/{name}", api.region);
            let range =
                existing_range(api, &format!("nodeGroups.{key}.subnets"), last(&existing.id), &path).await?;
            check_existing_range(config, &format!("the subnetwork {name}"), range)?;
        }
    }
    pinned.map_or(Ok(()), |pinned| check_stays(&survey, pinned))?;

    let offered = |group: &NodeGroup| {
        let has_all =
            |zone: &&String| group.types().iter().all(|name| offers[name.as_str()].1.contains(zone));
        Vec::from_iter(zones.iter().filter(has_all))
    };
    survey.default_zones = pinned.map(|pinned| pinned.default_zones.clone()).unwrap_or_else(|| {
        let unplaced = || config.node_groups.values().filter(|group| group.zones.is_empty());
        let suits = |zone: &&String| unplaced().all(|group| offered(group).contains(zone));
        zones.iter().filter(suits).take(DEFAULT_ZONES).cloned().collect()
    });
    let mut pins = Pins::new(config, survey, pinned);
    for (key, group) in &config.node_groups {
        let mut zones = pins.zones(config, group);
        if group.role == Role::Worker {
            // Other zones mean another managed group, so only a group's own `zones` ever moves it.
            if group.zones.is_empty() {
                let held = pinned.and_then(|pinned| pinned.held_zones(key));
                zones = limits::usable_zones(group, held.unwrap_or(zones));
            }
            pins.hold_zones(key, &zones);
        }
        if zones.is_empty() || zones.iter().any(|zone| !offered(group).contains(&zone)) {
            let there: Vec<_> = offered(group).iter().map(|zone| zone.as_str()).collect();
            return Err(Error::invalid_input(
                format!(
                    "Google does not offer {} in all zones of the group `{key}` [{}]",
                    group.types().join(" and "),
                    zones.join(", ")
                ),
                format!(
                    "change `nodeGroups.{key}.{}`, or choose its `zones` from [{}]",
                    group.type_key(),
                    there.join(", ")
                ),
            ));
        }
    }
    Ok(pins)
}

/// The project whose Shared VPC this one may use.
pub(super) async fn host_project(api: &Api) -> Result<Option<String>> {
    // The whole body may be empty.
    let host: Option<Option<HostProject>> = api.get(COMPUTE, &api.path("getXpnHost")).await?;
    Ok(host.flatten().and_then(|host| host.name))
}

/// What each zone says of a machine type. `None` for a zone that lacks it.
pub(super) async fn machine_type(
    api: &Api,
    zones: &[String],
    name: &str,
) -> Result<Vec<Option<MachineType>>> {
    let paths: Vec<_> =
        zones.iter().map(|zone| api.path(&format!("zones/{zone}/machineTypes/{name}"))).collect();
    try_join_all(paths.iter().map(|path| api.get(COMPUTE, path))).await
}

async fn offers<'a>(api: &Api, zones: &'a [String], config: &'a Config) -> Result<Offers<'a>> {
    let mut offers = Offers::new();
    let mut users = BTreeMap::<&str, Vec<_>>::new();
    for (key, group) in &config.node_groups {
        group.types().iter().for_each(|name| users.entry(name).or_default().push((key, group)));
    }
    for (name, users) in users {
        let change =
            |(key, group): &(&String, &NodeGroup)| format!("change `nodeGroups.{key}.{}`", group.type_key());
        let described = machine_type(api, zones, name).await?;
        let Some(first) = described.iter().flatten().next() else {
            let message = format!("{} has no machine type {name}", api.region);
            return Err(Error::invalid_input(message, change(&users[users.len() - 1])));
        };
        if let Some(user) =
            users.iter().find(|(_, group)| config.has_gpu(group) && first.accelerators.is_empty())
        {
            return Err(Error::invalid_input(
                format!("{name} has no GPU"),
                format!("{}, or remove `gpu`", change(user)),
            ));
        }
        // The field is optional.
        let is_arm = first.architecture.as_deref() == Some("ARM64")
            || ["t2a", "c4a", "n4a"].contains(&limits::series(name));
        let there =
            zones.iter().zip(&described).filter(|(_, described)| described.is_some()).map(|(zone, _)| zone);
        offers
            .insert(name, (if is_arm { Architecture::Arm64 } else { Architecture::Amd64 }, there.collect()));
    }
    Ok(offers)
}

async fn image(api: &Api, wanted: Wanted<'_>) -> Result<Image> {
    let path = match wanted {
        Wanted::Named(name) => limits::image_path(name, &api.project).expect("the config was checked"),
        Wanted::Stock(processor) => {
            format!("projects/ubuntu-os-cloud/global/images/family/ubuntu-2404-lts-{processor}")
        }
    };
    let missing = || {
        Error::invalid_input(
            format!("there is no image {path}"),
            "set `image` to one that `gcloud compute images list` shows",
        )
    };
    api.get(COMPUTE, &path).await?.map(pinned_image).ok_or_else(missing)
}

pub(super) fn pinned_image(described: answers::Image) -> Image {
    let architecture = match described.architecture.as_deref() {
        Some("ARM64") => Some(Architecture::Arm64),
        Some("X86_64") => Some(Architecture::Amd64),
        _ => None,
    };
    let features: Vec<_> = described.guest_os_features.into_iter().map(|feature| feature.r#type).collect();
    let facts = [(FEATURES.into(), features.join(" ")), (SIZE.into(), described.disk_size_gb)];
    Image { facts: facts.into(), ..Image::new(relative(&described.self_link), architecture) }
}

fn check_image(config: &Config, group: &str, image: &Image) -> Result<()> {
    let fact = |name| image.facts.get(name).map_or("", String::as_str);
    let confidential =
        settings(config).confidential_vm.map(|technology| format!("{}_CAPABLE", technology.name()));
    let mut needed = ["UEFI_COMPATIBLE".to_owned()].into_iter().chain(confidential);
    // `attach` learns nothing of an image that has been deleted since.
    let is_described = image.facts.contains_key(FEATURES);
    if let Some(missing) =
        needed.find(|needed| is_described && !fact(FEATURES).split(' ').any(|feature| feature == needed))
    {
        let message = format!("{} lacks the feature {missing}, which the group `{group}` needs", image.id);
        return Err(Error::invalid_input(message, "set `image` to an image that has it"));
    }
    if fact(SIZE).parse().is_ok_and(|size: u32| size > config.node_groups[group].disk_size) {
        let message = format!("{} does not fit on the disks of the group `{group}`", image.id);
        return Err(Error::invalid_input(
            message,
            format!("set `nodeGroups.{group}.diskSize` to at least {}", fact(SIZE)),
        ));
    }
    Ok(())
}

async fn existing_range(api: &Api, key: &str, network: &str, path: &str) -> Result<Ipv4Net> {
    let invalid = |problem: &str| {
        Error::invalid_input(
            format!("the subnetwork {path} {problem}"),
            format!("correct `{key}`: `gcloud compute networks subnets list` shows the choices"),
        )
    };
    let described: Subnetwork = api.get(COMPUTE, path).await?.ok_or_else(|| invalid("does not exist"))?;
    if last(&described.network) != network {
        return Err(invalid(&format!("is not in the network {network}")));
    }
    if !matches!(described.purpose.as_deref(), None | Some("PRIVATE" | "PRIVATE_RFC_1918")) {
        return Err(invalid("is reserved for another purpose than instances"));
    }
    described.ip_cidr_range.ok_or_else(|| invalid("has no IPv4 range"))
}

/// A subnetwork's successor would need its name, and the engine would learn that only after it had
/// destroyed the control plane.
fn check_stays(survey: &Survey, pinned: &Pins) -> Result<()> {
    const HINT: &str = "restore `network`, or terminate the cluster and create a new one";
    if survey.facts.get(SUBNETWORK) != pinned.facts.get(SUBNETWORK) {
        return Err(Error::invalid_input("a cluster cannot move to another network or subnetwork", HINT));
    }
    if !survey.cidr.contains(&pinned.cidr) {
        let message =
            format!("a subnetwork can only grow, and {} does not contain {}", survey.cidr, pinned.cidr);
        return Err(Error::invalid_input(message, HINT));
    }
    Ok(())
}
