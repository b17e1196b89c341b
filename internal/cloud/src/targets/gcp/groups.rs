//! A node group's own keys on GCP: their limits, and the service accounts of groups with `policies`.

use cctl_config::{Config, Violation};
use cctl_engine::{Address, Import};

use super::answers::IamResource;
use super::api::{Api, last};
use super::limits::{is_account, is_in, is_name, network_project};
use super::ownership_tag::{self, OwnershipTag};
use super::profile::settings;
use super::service::IAM;
use super::{federation, find, identities, kind};
use crate::groups::GroupKeys;
use crate::limits::{Violations, only};
use crate::{Found, Identity, Removal, Result};

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let (gcp, mut violations) = (settings(config), Violations::default());
    for (key, group) in &config.node_groups {
        let mut keys = GroupKeys { key, group, violations: &mut violations };
        keys.require(
            group.instance_types.is_empty() || group.autoscaling.is_none(),
            "instanceTypes",
            "only a regional group takes several types, and the cluster autoscaler drives none",
            "make one group with `autoscaling` for each `instanceType`",
        );
        keys.require(
            group.types().len() <= 10,
            "instanceTypes",
            "there are too many types",
            "list at most 10",
        );
        if let Some(existing) = &config.network.existing {
            let (owner, collection) =
                (network_project(existing, &gcp.project), format!("regions/{}/subnetworks", gcp.region));
            let hint = "list exactly one name: a subnetwork spans all zones";
            keys.require_one_subnet(|subnet| is_in(subnet, owner, &collection), hint);
        }
        keys.require_each("securityGroups", &group.security_groups, |tag| match tag {
            _ if !is_name(tag) => Some(("this is not a network tag", "use up to 63 of a-z, 0-9 and -")),
            _ if tag.ends_with("-control-plane") => {
                Some(("a control plane's firewall would let these nodes reach its etcd", "use another tag"))
            }
            _ => None,
        });
        let count = group.security_groups.len();
        keys.require(
            count <= 62,
            "securityGroups",
            "an instance cannot have this many network tags",
            "list at most 62",
        );
        keys.require(
            group.identity.as_deref().is_none_or(is_account),
            "identity",
            "this is not a service account's email address",
            "use NAME@PROJECT.iam.gserviceaccount.com",
        );
        keys.require_each("policies", &group.policies, federation::policy_fault);
        check_disk(&mut keys);
    }
    violations.into()
}

fn check_disk(keys: &mut GroupKeys) {
    let group = keys.group;
    let most_iops = (500 * group.disk_size).min(160_000);
    let most_throughput = group.disk_iops.map_or(2400, |iops| (iops / 4).min(2400));
    for (field, value, least, most) in [
        ("diskIops", group.disk_iops, 3000, most_iops),
        ("diskThroughput", group.disk_throughput, 140, most_throughput),
    ] {
        let Some(value) = value else { continue };
        keys.require_worker(field, true);
        keys.require(
            group.disk_type.as_deref() == Some("hyperdisk-balanced"),
            field,
            format!("only hyperdisk-balanced takes `{field}`"),
            "set `diskType: hyperdisk-balanced`, on a machine type that has it",
        );
        let hint = format!("use {least} to {most}: it takes 500 IOPS for each GiB, and 1 MiB/s for 4 IOPS");
        keys.require((least..=most).contains(&value), field, "this disk cannot have this value", hint);
    }
}

/// A binding outlives its account, as `deleted:serviceAccount:EMAIL?uid=NUMBER`, and so goes first.
pub(super) async fn find(api: &Api, cluster: &Identity) -> Result<Vec<Found>> {
    let (start, end) =
        (format!("cctl-{}-", cluster.uid), format!("@{}.iam.gserviceaccount.com", api.project));
    let group_id = |email: &str| {
        let id = email.strip_prefix(&start)?.strip_suffix(&end)?;
        only(id, 1..=16, |c| c.is_ascii_alphanumeric()).then(|| id.to_owned())
    };
    let mut all = Vec::new();
    for binding in identities::policy(api).await?.bindings {
        let role = &binding.role;
        let is_plain = binding.condition("expression").is_none() && federation::policy_fault(role).is_none();
        for member in &binding.members {
            let Some(group) = member.split([':', '?']).find_map(group_id) else { continue };
            let adoption = (is_plain && member.starts_with("serviceAccount:")).then(|| Import {
                address: Address::keyed("google_project_iam_member.groups", &format!("{group}/{role}")),
                id: format!("{} {role} {member}", api.project),
            });
            let id = identities::binding_id(api, role, member);
            all.push(Found { kind: kind::BINDING, id, adoption, removal: Removal::Direct });
        }
    }
    for IamResource { name, description } in api.list(IAM, &api.path("serviceAccounts"), None).await? {
        let description = description.as_deref();
        if group_id(last(&name)).is_some() && OwnershipTag::new(cluster).is_in_description(description) {
            all.push(find::new(
                kind::SERVICE_ACCOUNT,
                name,
                ownership_tag::address(description),
                Removal::Direct,
            ));
        }
    }
    Ok(all)
}
