//! What others have added to the nodes' firewall and service accounts, and what they have done to the machines.

use cctl_engine::{Address, Resource, State};
use serde_json::json;

use super::answers::{Binding, Firewall, Instance, Keys, Policy, Ports, RolePermissions};
use super::api::{Api, last, relative};
use super::kubernetes::stem;
use super::ownership_tag::OwnershipTag;
use super::parts::{CONTROL_PLANE, REGIONAL_WORKERS, TEMPLATE, ZONAL_WORKERS};
use super::service::{COMPUTE, IAM};
use super::{identities, kind};
use crate::audit::{changed_permissions, fits_a_service, instances, is_managed};
use crate::{AuditFinding, AuditKind, Identity, Result};

pub(super) async fn cluster(api: &Api, identity: &Identity, managed: &State) -> Result<Vec<AuditFinding>> {
    let ownership = OwnershipTag::new(identity);
    let nodes: Vec<Instance> = kind::INSTANCE.list(api, Some(&ownership)).await?;
    let mut findings = rules(api, &ownership, &nodes, managed).await?;
    for machine in instances(managed, CONTROL_PLANE) {
        let is_off =
            |node: &Instance| ["STOPPING", "TERMINATED", "SUSPENDED"].contains(&node.status.as_str());
        let live = nodes.iter().find(|node| relative(&node.self_link) == machine.id());
        findings.extend(live.is_some_and(is_off).then(|| AuditFinding::stopped(machine)));
    }
    // A worker is in no state, so no plan compares it with its template.
    for group in instances(managed, ZONAL_WORKERS).chain(instances(managed, REGIONAL_WORKERS)) {
        let workers = nodes.iter().filter(|node| node.name.starts_with(last(group.id())));
        let mut interfaces = workers.flat_map(|worker| &worker.network_interfaces);
        if interfaces.any(|interface| !interface.access_configs.is_empty()) {
            findings.push(AuditFinding::new(AuditKind::Ingress, group, "a worker has a public address"));
        }
    }
    Ok(findings)
}

/// A rule belongs to the network and picks its machines, so each of the network's is looked at.
async fn rules(
    api: &Api,
    ownership: &OwnershipTag,
    nodes: &[Instance],
    managed: &State,
) -> Result<Vec<AuditFinding>> {
    let Some(subject) = managed.resource(&Address::new("google_compute_firewall.cluster")) else {
        return Ok(Vec::new());
    };
    let (collection, _) = subject.id().rsplit_once('/').unwrap_or_default();
    let all: Vec<Firewall> = api.list(COMPUTE, collection, None).await?;
    let Some(own) = all.iter().find(|rule| relative(&rule.self_link) == subject.id()) else {
        return Ok(Vec::new());
    };
    // The rules for a group's `securityGroups` are what the user has asked for.
    let is_configured = |tag: &String| {
        let machines = instances(managed, CONTROL_PLANE).chain(instances(managed, TEMPLATE));
        machines.filter_map(|own| own.attributes["tags"].as_array()).flatten().any(|own| own == tag)
    };
    let reaches_nodes = |rule: &Firewall| {
        let is_for_all = rule.target_tags.is_empty() && rule.target_service_accounts.is_empty();
        let mut accounts = nodes.iter().flat_map(|node| &node.service_accounts);
        let mut tags = nodes.iter().flat_map(|node| &node.tags).flat_map(|tags| &tags.items);
        // What an existing network allowed before the cluster came is no change.
        is_for_all && rule.creation_timestamp > own.creation_timestamp
            || rule.target_tags.iter().any(|tag| tag.starts_with(&ownership.name))
            || tags.any(|tag| rule.target_tags.contains(tag) && !is_configured(tag))
            || accounts.any(|account| rule.target_service_accounts.contains(&account.email))
    };
    let foreign = all
        .iter()
        .filter(|rule| rule.network == own.network && !is_managed(managed, relative(&rule.self_link)));
    let active = foreign.filter(|rule| !rule.disabled && reaches_nodes(rule) && !is_for_service(rule));
    Ok(active.filter_map(|rule| judge_rule(subject, rule)).collect())
}

/// The controller opens a Service's ports on its load balancer's address, and those of health checks on the nodes.
fn is_for_service(rule: &Firewall) -> bool {
    let fits = |ports: &String| {
        let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
        first.parse().ok().zip(last.parse().ok()).is_some_and(|(first, last)| fits_a_service(&(first..=last)))
    };
    let is_for_address = !rule.destination_ranges.is_empty()
        && rule.destination_ranges.iter().all(|range| !range.contains('/') || range.ends_with("/32"));
    let is_narrow = rule.allowed.iter().all(|one| !one.ports.is_empty() && one.ports.iter().all(fits));
    stem(&rule.name).is_some() && (is_for_address || is_narrow)
}

fn judge_rule(subject: &Resource, rule: &Firewall) -> Option<AuditFinding> {
    let text = |all: &[Ports]| {
        let one = |Ports { protocol, ports }: &Ports| {
            format!("{protocol} {}", ports.join(",")).trim_end().to_owned()
        };
        all.iter().map(one).collect::<Vec<_>>().join(" and ")
    };
    let is_outbound = rule.direction.as_deref() == Some("EGRESS");
    let peers = match is_outbound {
        true => format!("to {}", rule.destination_ranges.join(",")),
        false => format!(
            "from {}",
            [&rule.source_ranges[..], &rule.source_tags, &rule.source_service_accounts].concat().join(",")
        ),
    };
    let (kind, effect) = match rule.denied.is_empty() {
        true if is_outbound => return None,
        true => (AuditKind::Ingress, format!("admits {}", text(&rule.allowed))),
        false => (AuditKind::Availability, format!("denies {}", text(&rule.denied))),
    };
    Some(AuditFinding::new(kind, subject, format!("the rule {} {effect} {peers}", rule.name)))
}

pub(super) async fn iam(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let (of_project, mut findings) = (identities::policy(api).await?, Vec::new());
    // The role for volumes reaches every disk if someone grants it again with another condition, or with none.
    let is_own_binding = |binding: &Binding, member: &str| {
        managed.resources.iter().any(|own| {
            own.attributes["role"] == binding.role.as_str()
                && own.attributes["member"] == member
                && own.attributes["condition"][0]["expression"].as_str() == binding.condition("expression")
        })
    };
    let foreign = |policy: &Policy| -> Vec<(String, String)> {
        let pairs = policy
            .bindings
            .iter()
            .flat_map(|binding| binding.members.iter().map(move |member| (binding, member)));
        let added = pairs.filter(|(binding, member)| !is_own_binding(binding, member));
        added.map(|(binding, member)| (binding.role.clone(), member.clone())).collect()
    };
    let of_project = foreign(&of_project);
    for account in instances(managed, "google_service_account.nodes") {
        let mut add =
            |detail: String| findings.push(AuditFinding::new(AuditKind::Permissions, account, detail));
        let (path, own_member) = (account.id(), format!("serviceAccount:{}", last(account.id())));
        for (role, _) in of_project.iter().filter(|(_, member)| *member == own_member) {
            add(format!("it has the role {role} on the project"));
        }
        let Some(Keys { keys }) = api.get(IAM, &format!("{path}/keys?keyTypes=USER_MANAGED")).await? else {
            continue;
        };
        for key in
            keys.iter().filter(|key| managed.resources.iter().all(|own| last(own.id()) != last(&key.name)))
        {
            add(format!("it has the key {}", last(&key.name)));
        }
        for (role, member) in foreign(&api.post(IAM, &format!("{path}:getIamPolicy"), &json!({})).await?) {
            add(format!("{member} has the role {role} on it"));
        }
    }
    let roles = ["google_project_iam_custom_role.control_plane", "google_project_iam_custom_role.volumes"];
    let roles: Vec<_> = roles.into_iter().flat_map(|resource| instances(managed, resource)).collect();
    for role in roles {
        if let Some(RolePermissions { included_permissions }) = api.get(IAM, role.id()).await? {
            findings.extend(changed_permissions(
                role,
                &role.attributes["permissions"],
                &included_permissions,
            ));
        }
    }
    Ok(findings)
}
