//! Azure's preflight checks. `lookup` has refused unknown sizes, identities and networks by then.

use std::collections::BTreeSet;

use cctl_config::NodeGroup;

use super::answers::Usage;
use super::api::Api;
use super::kind::{COMPUTE, NETWORK};
use super::sizes::{self, Size};
use super::{disk_key, groups, image, in_place};
use crate::Result;

use crate::preflight::{Code, Demand, Finding, Input, NodeSpec, attempt, rules, subnet};

/// The addresses that Azure keeps for itself in each subnet.
const RESERVED_ADDRESSES: u64 = 5;
const READER: &str = "reading the subscription, as the role Reader does";

type Need = (String, &'static str, Option<Demand>);

pub(super) async fn check(api: &Api, input: &Input<'_>) -> Vec<Finding> {
    let (machines, changes, compute, network, key, groups) = tokio::join!(
        attempt(Code::InstanceType, "the VM sizes and the images", READER, check_machines(api, input)),
        attempt(Code::InstanceType, "what the machines can change to", READER, in_place::check(api, input)),
        attempt(Code::Quota, "the quotas of vCPUs", READER, check_vcpus(api, input)),
        attempt(
            Code::Quota,
            "the quotas of networks and addresses",
            READER,
            check_network_quotas(api, input)
        ),
        disk_key::check(api, input),
        attempt(Code::Identity, "what the groups name", READER, groups::preflight(api, input)),
    );
    // The nodes get the lower half of a new network, and the internal load balancer one address there.
    let size = 1_u64 << (32 - input.pins.cidr.prefix_len());
    let subnet_size = if input.config.network.existing.is_some() { size } else { size / 2 };
    let addresses = subnet::check_size(input, subnet_size.saturating_sub(RESERVED_ADDRESSES), 1);
    [machines, changes, compute, network, key, groups]
        .into_iter()
        .flatten()
        .chain(addresses)
        .chain(rules::disk_shrink(input))
        .collect()
}

async fn check_machines(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let sizes = sizes::named(api, &input.instance_types()).await?;
    let size = |group: &NodeGroup| {
        sizes.get(&group.instance_type).and_then(|size| size.vcpus().zip(size.memory_mib()))
    };
    let mut findings = Vec::from_iter(rules::control_plane_size(input, size));
    for (key, group) in input.changed_groups() {
        let id = &input.pins.images[key].id;
        findings.extend(
            image::disk_size(api, id).await?.map(|size| rules::disk_holds_image(key, group, id, size)),
        );
    }
    Ok(findings)
}

/// A regular VM counts against the region's total and its family's. Spot VMs have one quota of their own.
async fn check_vcpus(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let sizes = sizes::named(api, &input.instance_types()).await?;
    let need = |name: &str, counts: &dyn Fn(&NodeSpec, &Size) -> bool| {
        let demand = input.peak_demand(|node| {
            let size = sizes.get(&node.hardware.instance_type)?;
            if counts(node, size) { size.vcpus() } else { Some(0) }
        });
        (name.to_owned(), "vCPUs", demand)
    };
    let mut needs =
        vec![need("cores", &|node, _| !node.spot), need("lowPriorityCores", &|node, _| node.spot)];
    for family in BTreeSet::from_iter(sizes.values().filter_map(Size::family)) {
        needs.push(need(family, &|node, size| !node.spot && size.family() == Some(family)));
    }
    check_usages(api, "Microsoft.Compute", COMPUTE, needs).await
}

async fn check_network_quotas(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    // The NAT gateway has one public address, and the endpoint another.
    let networks = u64::from(input.creates_network());
    let addresses = || Demand::fixed(networks + u64::from(input.creates_public_endpoint()), "network");
    let needs = vec![
        ("VirtualNetworks".to_owned(), "networks", Demand::fixed(networks, "network.existing")),
        ("PublicIPAddresses".to_owned(), "addresses", addresses()),
        ("IPv4StandardSkuPublicIpAddresses".to_owned(), "addresses", addresses()),
    ];
    check_usages(api, "Microsoft.Network", NETWORK, needs).await
}

async fn check_usages(api: &Api, provider: &str, version: &str, needs: Vec<Need>) -> Result<Vec<Finding>> {
    if needs.iter().all(|(.., demand)| demand.is_none()) {
        return Ok(Vec::new());
    }
    let path = api.path(&format!("/providers/{provider}/locations/{}/usages", api.region));
    let usages: Vec<Usage> = api.list(&path, version, None).await?;
    Ok(rules::listed_quotas(needs, "raise it under Quotas in the Azure portal", |name| {
        let usage = usages.iter().find(|usage| usage.name.value.eq_ignore_ascii_case(name))?;
        u64::try_from(usage.limit).ok().zip(u64::try_from(usage.current_value).ok())
    }))
}
