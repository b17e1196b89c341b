//! Looking up the image and the zones, and checking that the region can run the config.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::Config;

use super::api::{Api, EC2};
use super::xml::Element;
use super::{limits, settings};
use crate::{Error, Image, Pins, Result};

const DEFAULT_ZONES: usize = 3;

pub(super) async fn pin(api: &Api, config: &Config, pinned: Option<&Pins>) -> Result<Pins> {
    let types: BTreeSet<_> = config.node_groups.values().map(|group| group.instance_type.as_str()).collect();
    let offered = offerings(api, &types).await?;
    let described = describe_types(api, &types).await?;
    let image = match (settings(config).image.as_deref(), pinned) {
        (wanted, Some(pinned)) if wanted.is_none_or(|id| id == pinned.image.id) => pinned.image.clone(),
        (Some(id), _) => named_image(api, id).await?,
        (None, _) => stock_image(api, described.iter().all(|described| runs(described, "arm64"))).await?,
    };
    described.iter().try_for_each(|described| check_type(config, described, &image))?;

    let is_offered =
        |zone: &String, wanted: &str| offered.get(zone).is_some_and(|there| there.contains(wanted));
    let default_zones = pinned.map(|pinned| pinned.default_zones.clone()).unwrap_or_else(|| {
        let unplaced = || config.node_groups.values().filter(|group| group.zones.is_empty());
        let suits = |zone: &&String| unplaced().all(|group| is_offered(zone, &group.instance_type));
        offered.keys().filter(suits).take(DEFAULT_ZONES).cloned().collect()
    });
    let pins = Pins::new(config, image, default_zones, pinned);
    for (key, group) in &config.node_groups {
        let (zones, wanted) = (pins.zones(config, group), &group.instance_type);
        if zones.is_empty() || zones.iter().any(|zone| !is_offered(zone, wanted)) {
            let there: Vec<_> =
                offered.keys().filter(|zone| is_offered(zone, wanted)).map(String::as_str).collect();
            return Err(Error::unfit(
                format!(
                    "AWS does not offer {wanted} in all zones of the group `{key}` [{}]",
                    zones.join(", ")
                ),
                format!("change its `instanceType`, or choose its `zones` from [{}]", there.join(", ")),
            ));
        }
    }
    Ok(pins)
}

/// Which of the instance types each zone has.
async fn offerings(api: &Api, types: &BTreeSet<&str>) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let names = numbered("Filter.1.Value", types.len());
    let mut parameters = vec![("LocationType", "availability-zone"), ("Filter.1.Name", "instance-type")];
    parameters.extend(names.iter().map(String::as_str).zip(types.iter().copied()));
    let mut offered = BTreeMap::<_, BTreeSet<_>>::new();
    for offer in
        api.list(&EC2, "DescribeInstanceTypeOfferings", &parameters, "instanceTypeOfferingSet/item").await?
    {
        if limits::is_zone_of(offer.text("location"), &api.region) {
            offered
                .entry(offer.text("location").to_owned())
                .or_default()
                .insert(offer.text("instanceType").to_owned());
        }
    }
    match types.iter().find(|wanted| !offered.values().any(|there| there.contains(**wanted))) {
        Some(missing) => Err(Error::unfit(
            format!("{} has no instance type {missing}", api.region),
            "change `instanceType` in cctl.yaml",
        )),
        None => Ok(offered),
    }
}

async fn describe_types(api: &Api, types: &BTreeSet<&str>) -> Result<Vec<Element>> {
    let names = numbered("InstanceType", types.len());
    let parameters: Vec<_> = names.iter().map(String::as_str).zip(types.iter().copied()).collect();
    api.list(&EC2, "DescribeInstanceTypes", &parameters, "instanceTypeSet/item").await
}

fn numbered(name: &str, count: usize) -> Vec<String> {
    (1..=count).map(|number| format!("{name}.{number}")).collect()
}

fn runs(instance_type: &Element, architecture: &str) -> bool {
    instance_type.texts("processorInfo/supportedArchitectures/item").contains(&architecture)
}

fn check_type(config: &Config, described: &Element, image: &Image) -> Result<()> {
    let name = described.text("instanceType");
    if !runs(described, &image.architecture) {
        return Err(Error::unfit(
            format!("{name} cannot run {}, which is an {} image", image.id, image.architecture),
            "give all groups instance types of the image's architecture, or change `provider.aws.image`",
        ));
    }
    if settings(config).enable_snp
        && !described.texts("processorInfo/supportedFeatures/item").contains(&"amd-sev-snp")
    {
        return Err(Error::unfit(
            format!("{name} has no AMD SEV-SNP in this region"),
            "change `instanceType`, or remove `enableSnp`",
        ));
    }
    Ok(())
}

async fn named_image(api: &Api, id: &str) -> Result<Image> {
    let filter = [("Filter.1.Name", "image-id"), ("Filter.1.Value.1", id), ("IncludeDeprecated", "true")];
    let images = api.list(&EC2, "DescribeImages", &filter, "imagesSet/item").await?;
    images.first().map(image).ok_or_else(|| {
        let hint =
            "an AMI belongs to one region: correct `provider.aws.image`, or remove it for a stock image";
        Error::unfit(format!("there is no image {id} in {}", api.region), hint)
    })
}

async fn stock_image(api: &Api, is_arm: bool) -> Result<Image> {
    let canonical = match &api.region {
        region if region.starts_with("cn-") => "837727238323",
        region if region.starts_with("us-gov-") => "513442679011",
        _ => "099720109477",
    };
    let name = format!(
        "ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{}-server-*",
        if is_arm { "arm64" } else { "amd64" }
    );
    let filter = [
        ("Owner.1", canonical),
        ("Filter.1.Name", "name"),
        ("Filter.1.Value.1", &name),
        ("Filter.2.Name", "state"),
        ("Filter.2.Value.1", "available"),
    ];
    let images = api.list(&EC2, "DescribeImages", &filter, "imagesSet/item").await?;
    // A name ends in the date of its build.
    images.iter().max_by_key(|image| image.text("name")).map(image).ok_or_else(|| {
        Error::unfit(
            format!("there is no Ubuntu 24.04 image in {}", api.region),
            "set `provider.aws.image` to an AMI",
        )
    })
}

/// All of an image's fields are optional in EC2's answer.
fn image(described: &Element) -> Image {
    let field = |name, usual: &str| described.texts(name).first().map_or(usual, |text| text).to_owned();
    Image {
        id: field("imageId", ""),
        architecture: field("architecture", "x86_64"),
        root_device: field("rootDeviceName", "/dev/sda1"),
    }
}
