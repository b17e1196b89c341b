//! GCP's preflight checks. `lookup` has refused unknown machine types, unfit images and networks by then.

use std::collections::BTreeMap;

use cctl_config::NodeGroup;

use super::answers::{Image, MachineType, Quota, QuotaScope};
use super::api::Api;
use super::limits::series;
use super::profile::settings;
use super::service::{COMPUTE, IAM};
use super::{disk_key, lookup, outputs, volumes};
use crate::ImageStatus;
use crate::Result;
use crate::preflight::{Code, Demand, Finding, Input, NodeSpec, attempt, rules, subnet};

/// The addresses that Google keeps for itself in each subnetwork.
const RESERVED_ADDRESSES: u64 = 4;

/// The regional quota of each series' vCPUs. The region does not list those of later series.
const VCPU_QUOTAS: [(&str, &[&str]); 8] = [
    ("CPUS", &["e2", "n1"]),
    ("C2_CPUS", &["c2"]),
    ("C2D_CPUS", &["c2d"]),
    ("C3_CPUS", &["c3"]),
    ("N2_CPUS", &["n2"]),
    ("N2D_CPUS", &["n2d"]),
    ("T2A_CPUS", &["t2a"]),
    ("T2D_CPUS", &["t2d"]),
];

/// Each machine type as Google describes it, by its name.
type Types<'a> = BTreeMap<&'a str, MachineType>;

pub(super) async fn check(api: &Api, zones: &[String], input: &Input<'_>) -> Vec<Finding> {
    let (machines, accounts, volumes, key) = tokio::join!(
        attempt(
            Code::Quota,
            "the machine types and the quotas",
            "the role compute.viewer",
            check_machines(api, zones, input)
        ),
        check_accounts(api, input),
        attempt(
            Code::Identity,
            "whether the new service account reaches the cluster's volumes",
            "resourcemanager.projects.getIamPolicy",
            volumes::check(api, input)
        ),
        disk_key::check(api, input),
    );
    let usable = (1_u64 << (32 - input.pins.cidr.prefix_len())).saturating_sub(RESERVED_ADDRESSES);
    let addresses = subnet::check_size(input, usable, input.config.network.internal_load_balancer.into());
    machines.into_iter().chain(accounts).chain(volumes).chain(key).chain(addresses).collect()
}

/// Machines still start from an image that is only `DEPRECATED`, as each one is that has a successor.
pub(super) async fn image_status(api: &Api, path: &str) -> Result<ImageStatus> {
    let is_usable = |image: Image| {
        let state = image.deprecated.and_then(|deprecation| deprecation.state);
        !matches!(state.as_deref(), Some("OBSOLETE" | "DELETED"))
    };
    Ok(if api.get(COMPUTE, path).await?.is_some_and(is_usable) {
        ImageStatus::Available
    } else {
        ImageStatus::Withdrawn
    })
}

async fn check_machines(api: &Api, zones: &[String], input: &Input<'_>) -> Result<Vec<Finding>> {
    let mut types = Types::new();
    for name in input.instance_types() {
        let described = lookup::machine_type(api, zones, name).await?.into_iter().flatten().next();
        types.extend(described.map(|described| (name, described)));
    }
    let size = |group: &NodeGroup| {
        let described = types.get(group.instance_type.as_str())?;
        Some((described.guest_cpus, described.memory_mb))
    };
    let (project, region) =
        (format!("projects/{}", api.project), api.path(&format!("regions/{}", api.region)));
    let (project, region) =
        tokio::try_join!(api.get::<QuotaScope>(COMPUTE, &project), api.get(COMPUTE, &region))?;
    let quotas: Vec<_> = project.iter().chain(&region).flat_map(|scope| &scope.quotas).collect();
    Ok(rules::control_plane_size(input, size)
        .into_iter()
        .chain(check_quotas(input, &types, &quotas))
        .collect())
}

fn check_quotas(input: &Input, types: &Types, quotas: &[&Quota]) -> Vec<Finding> {
    // Both the project and the region may have a metric, and the region's is the later one.
    let find = |metric: &str| {
        let quota = quotas.iter().rfind(|quota| quota.metric == metric)?;
        let number = |number: Option<f64>| number.filter(|number| *number >= 0.0).map(|number| number as u64);
        number(quota.limit).zip(number(quota.usage))
    };
    // Spot VMs use the regular quotas until the region has granted one for them.
    let has_spot_quota = find("PREEMPTIBLE_CPUS").is_some_and(|(limit, _)| limit > 0);
    let is_regular = |node: &NodeSpec| !(node.spot && has_spot_quota);
    let vcpus = |metric: &str, counts: &dyn Fn(&NodeSpec) -> bool| {
        let demand = input.peak_demand(|node| {
            let described = types.get(node.hardware.instance_type.as_str())?;
            // A shared core counts as a fraction of its vCPUs.
            Some(if counts(node) && !described.is_shared_cpu { described.guest_cpus } else { 0 })
        });
        (metric.to_owned(), "vCPUs", demand)
    };
    let is_of = |node: &NodeSpec, all: &[&str]| all.contains(&series(&node.hardware.instance_type));
    let is_listed = |node: &NodeSpec| VCPU_QUOTAS.iter().any(|(_, all)| is_of(node, all));
    let disks = |metric: &str, kinds: &[&str]| {
        let demand = input.peak_demand(|node| {
            // The templates give all listed series this type by default.
            let kind = node.hardware.disk_type.as_deref().or(is_listed(node).then_some("pd-balanced"));
            Some(if kind.is_some_and(|kind| kinds.contains(&kind)) {
                node.hardware.disk_size.into()
            } else {
                0
            })
        });
        (metric.to_owned(), "GB", demand)
    };
    // The NAT has one external address, and the endpoint another.
    let networks = u64::from(input.creates_network());
    let addresses = Demand::fixed(networks + u64::from(input.creates_public_endpoint()), "network");

    let mut needs = Vec::from(
        VCPU_QUOTAS.map(|(metric, all)| vcpus(metric, &|node| is_regular(node) && is_of(node, all))),
    );
    needs.extend([
        vcpus("PREEMPTIBLE_CPUS", &|node| !is_regular(node) && is_listed(node)),
        vcpus("CPUS_ALL_REGIONS", &|node| is_regular(node) && is_listed(node)),
        disks("SSD_TOTAL_GB", &["pd-balanced", "pd-ssd"]),
        disks("DISKS_TOTAL_GB", &["pd-standard"]),
        ("INSTANCES".to_owned(), "instances", input.peak_demand(|_| Some(1))),
        ("NETWORKS".to_owned(), "networks", Demand::fixed(networks, "network.existing")),
        ("STATIC_ADDRESSES".to_owned(), "addresses", addresses),
    ]);
    rules::listed_quotas(needs, "raise it under IAM & Admin, Quotas", find)
}

async fn check_accounts(api: &Api, input: &Input<'_>) -> Vec<Finding> {
    // Those of `cctl iam create` may not show yet.
    let is_named = settings(input.config).service_accounts.is_some();
    let mut named = Vec::new();
    for (variable, email) in
        input.node_identities.filter(|_| is_named && input.changes_identities()).into_iter().flatten()
    {
        let role = if variable == outputs::CONTROL_PLANE { "controlPlane" } else { "worker" };
        named.push((format!("provider.gcp.serviceAccounts.{role}"), email));
    }
    for (key, group) in input.groups_with_new(|group| &group.identity) {
        named.extend(group.identity.iter().map(|email| (format!("nodeGroups.{key}.identity"), email)));
    }
    let mut findings = Vec::new();
    for (key, email) in named {
        let subject = format!("the service account {email}");
        findings.extend(
            attempt(Code::Identity, &subject, "iam.serviceAccounts.get", check_account(api, &key, email))
                .await,
        );
    }
    findings
}

/// Google tells that an account does not exist only if it is asked within the account's project.
async fn check_account(api: &Api, key: &str, email: &str) -> Result<Vec<Finding>> {
    let domain = email.rsplit('@').next().unwrap_or_default();
    let project = domain.strip_suffix(".iam.gserviceaccount.com").unwrap_or("-");
    Ok(vec![match api.exists(IAM, &format!("projects/{project}/serviceAccounts/{email}")).await? {
        true => Finding::passed(Code::Identity, format!("the service account {email} exists")),
        false => Finding::refused(
            Code::Identity,
            key,
            format!("there is no service account {email}"),
            "name one that `gcloud iam service-accounts list` shows",
        ),
    }])
}
