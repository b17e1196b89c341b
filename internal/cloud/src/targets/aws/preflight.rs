//! AWS's preflight checks, but for those of quotas.

use cctl_config::{ExistingNetwork, NodeGroup};

use super::answers::{
    Association, Image, InstanceType, InternetGateway, NamedInstanceProfile, Route, RouteTable, Subnet,
};
use super::lookup::{describe_image, describe_types};
use super::profile::settings;
use crate::aws::api::Api;

use super::{disk_key, groups, outputs, quotas};
use crate::ImageStatus;
use crate::Result;
use crate::preflight::{Code, Demand, Finding, Input, attempt, rules};

/// A Network Load Balancer asks for this many free addresses in each of its subnets.
const LOAD_BALANCER_ADDRESSES: u64 = 8;

pub(super) async fn check(api: &Api, account: &str, input: &Input<'_>) -> Vec<Finding> {
    let (machines, identities, network, network_quotas, key, groups) = tokio::join!(
        check_machines(api, input),
        attempt(
            Code::Identity,
            "the instance profiles",
            "iam:GetInstanceProfile",
            check_profiles(api, input)
        ),
        attempt(Code::Network, "the existing network", "ec2:Describe*", check_network(api, input)),
        quotas::check_network(api, account, input),
        disk_key::check(api, account, input),
        groups::preflight(api, input),
    );
    [machines, identities, network, network_quotas, key, groups, Vec::from_iter(rules::disk_shrink(input))]
        .concat()
}

pub(super) async fn image_status(api: &Api, id: &str) -> Result<ImageStatus> {
    Ok(if describe_image(api, id).await?.is_some() { ImageStatus::Available } else { ImageStatus::Withdrawn })
}

async fn check_machines(api: &Api, input: &Input<'_>) -> Vec<Finding> {
    let mut types = Vec::new();
    let check = async {
        types = describe_types(api, &input.instance_types()).await?;
        let size = |group: &NodeGroup| {
            let described = described(&types, &group.instance_type)?;
            Some((described.v_cpu_info.default_v_cpus, described.memory_info.size_in_mi_b))
        };
        let mut findings = Vec::from_iter(rules::control_plane_size(input, size));
        for (key, group) in input.changed_groups() {
            if let Some(image) = describe_image(api, &input.pins.images[key].id).await? {
                let own = group.types().iter().filter_map(|name| described(&types, name));
                findings.extend(check_image(key, group, &image, own));
            }
        }
        Ok(findings)
    };
    let findings = attempt(Code::InstanceType, "the instance types", "ec2:Describe*", check).await;
    let vcpus = |name: &str| Some(described(&types, name)?.v_cpu_info.default_v_cpus);
    [findings, quotas::check_vcpus(api, input, &vcpus).await].concat()
}

fn described<'a>(types: &'a [InstanceType], name: &str) -> Option<&'a InstanceType> {
    types.iter().find(|described| described.instance_type == name)
}

fn check_image<'a>(
    key: &str,
    group: &NodeGroup,
    image: &Image,
    mut types: impl Iterator<Item = &'a InstanceType>,
) -> Vec<Finding> {
    let id = &image.image_id;
    let root = image
        .block_device_mapping
        .iter()
        .find(|device| Some(&device.device_name) == image.root_device_name.as_ref());
    let disk = root
        .and_then(|root| root.ebs.as_ref()?.volume_size)
        .map(|size| rules::disk_holds_image(key, group, id, size));

    // An image that has no boot mode, or `uefi-preferred`, starts in either.
    let needed = image.boot_mode.as_deref().filter(|mode| ["uefi", "legacy-bios"].contains(mode));
    let boot = needed.and_then(|needed| {
        let unfit = types
            .find(|own| !own.supported_boot_modes.is_empty() && !own.supported_boot_modes.has(needed))?;
        Some(Finding::refused(
            Code::InstanceType,
            format!("nodeGroups.{key}.{}", group.type_key()),
            format!("the image {id} boots with {needed}, and {} cannot", unfit.instance_type),
            "choose another instance type or image",
        ))
    });
    disk.into_iter().chain(boot).collect()
}

async fn check_profiles(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (variable, name) in input.node_identities.filter(|_| input.changes_identities()).into_iter().flatten()
    {
        let role = if variable == outputs::CONTROL_PLANE { "controlPlane" } else { "worker" };
        let key = format!("provider.aws.instanceProfiles.{role}");
        let hint = match settings(input.config).instance_profiles {
            Some(_) => "name one that `aws iam list-instance-profiles` shows with a role",
            None => "run `cctl iam upgrade apply`, which repairs the identities",
        };
        let profiles = api.list_if_present(&[("InstanceProfileName", name)]).await?;
        findings.push(match profiles.first() {
            None => {
                Finding::refused(Code::Identity, key, format!("there is no instance profile {name}"), hint)
            }
            // IAM may take a moment to show a role that was just added.
            Some(NamedInstanceProfile(profile)) if profile.roles.is_empty() => Finding::warning(
                Code::Identity,
                key,
                format!("the instance profile {name} has no role"),
                hint,
            ),
            Some(_) => Finding::passed(Code::Identity, format!("the instance profile {name} exists")),
        });
    }
    Ok(findings)
}

async fn check_network(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let Some(existing) = &input.config.network.existing else { return Ok(Vec::new()) };
    let in_vpc = |filter| [("Filter.1.Name", filter), ("Filter.1.Value.1", existing.id.as_str())];
    let subnets = api.list::<Subnet>(&in_vpc("vpc-id")).await?;
    let free =
        |id: &String| Some(subnets.iter().find(|subnet| subnet.subnet_id == *id)?.available_ip_address_count);

    let mut findings = Vec::new();
    let demand = input.peak_demand(|node| Some((!node.has_own_subnets).into()));
    if let Some((free, demand)) = existing.subnets.iter().map(free).sum::<Option<u64>>().zip(demand) {
        findings.push(rules::subnet_addresses(
            "network.existing.subnets",
            &existing.subnets.join(", "),
            free,
            &demand,
        ));
    }
    if input.creates_public_endpoint() {
        const KEY: &str = "network.existing.publicSubnets";
        for (id, free) in existing.public_subnets.iter().filter_map(|id| Some((id, free(id)?))) {
            let demand = Demand::fixed(LOAD_BALANCER_ADDRESSES, KEY);
            findings.extend(demand.map(|demand| rules::subnet_addresses(KEY, id, free, &demand)));
        }
        let gateways = api.list::<InternetGateway>(&in_vpc("attachment.vpc-id")).await?;
        findings.extend(gateways.is_empty().then(|| {
            Finding::refused(
                Code::Network,
                "network.existing.id",
                format!("{} has no internet gateway, which a public load balancer needs", existing.id),
                "attach one, or set `network.internalLoadBalancer: true`",
            )
        }));
    }
    if input.changes_network() && input.config.kubernetes.is_some() {
        let tables = api.list(&in_vpc("vpc-id")).await?;
        findings.extend(check_routes(existing, &tables));
    }
    Ok(findings)
}

/// Only a warning: mirrors or a proxy within the VPC can take the place of a way out.
fn check_routes(existing: &ExistingNetwork, tables: &[RouteTable]) -> Option<Finding> {
    let table_with = |holds: &dyn Fn(&Association) -> bool| {
        tables.iter().find(|table| table.association_set.iter().any(holds))
    };
    // Nodes have no public address, so an internet gateway takes nothing of theirs.
    let leads_out = |route: &Route| {
        route.is_default()
            && route.state.as_deref() != Some("blackhole")
            && !route.gateway_id.as_ref().is_some_and(|id| id.starts_with("igw-"))
    };
    let closed = existing.subnets.iter().find(|id| {
        let own = table_with(&|association| association.subnet_id.as_ref() == Some(id));
        let table = own.or_else(|| table_with(&|association| association.main));
        table.is_some_and(|table| !table.route_set.iter().any(leads_out))
    })?;
    Some(Finding::warning(
        Code::Network,
        "network.existing.subnets",
        format!("{closed} has no default route that nodes can use, so they cannot reach the internet"),
        "route it through a NAT gateway, unless `kubernetes.mirrors` and VPC endpoints provide all that they need",
    ))
}
