//! What others have added to the workers' security group, the network and the identity, and what they have stopped.

use cctl_engine::{Resource, State};

use super::answers::{
    Assignment, Federation, InstanceView, Named, Network, Role, SecurityRule, SecurityRules, Unnamed,
};
use super::api::Api;
use super::backup_storage::is_own_grant;
use super::kind::{AUTHORIZATION, COMPUTE, ENCRYPTION_SET, MANAGED_IDENTITY, NETWORK};
use super::parts::{MACHINE, SCALE_SET};
use super::resource::{is_of_kind, segment};
use super::workers;
use crate::audit::{changed_permissions, instances, is_managed};
use crate::{AuditFinding, AuditKind, Result};

/// How the names of the cloud controller's rules start.
const SERVICE_RULES: &str = "k8s-azure-lb_";

/// What the owners of an existing network, and of a group's identity and security groups, have to grant to the identity.
const USE: [&str; 4] = [
    "Microsoft.ManagedIdentity/userAssignedIdentities/assign/action",
    "Microsoft.Network/applicationSecurityGroups/joinIpConfiguration/action",
    "Microsoft.Network/virtualNetworks/subnets/read",
    "Microsoft.Network/virtualNetworks/subnets/join/action",
];

/// The control plane's rules are part of their group, so a plan shows them.
pub(super) async fn cluster(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let mut findings = Vec::new();
    for group in instances(managed, "azurerm_network_security_group.workers") {
        let live = api.get::<Unnamed<SecurityRules>>(group.id(), NETWORK).await?;
        let rules = live.into_iter().flat_map(|live| live.properties.security_rules);
        let foreign =
            rules.filter(|rule| !is_managed(managed, &format!("{}/securityRules/{}", group.id(), rule.name)));
        findings.extend(foreign.filter_map(|rule| judge_rule(group, rule)));
    }
    for network in instances(managed, "azurerm_virtual_network.this") {
        if let Some(Unnamed { properties }) = api.get(network.id(), NETWORK).await? {
            findings.extend(judge_network(network, &properties, managed));
        }
    }
    for machine in instances(managed, MACHINE) {
        let view = api.get::<InstanceView>(&format!("{}/instanceView", machine.id()), COMPUTE).await?;
        let is_off = |code: &str| {
            ["PowerState/stop", "PowerState/deallocat"].iter().any(|start| code.starts_with(start))
        };
        if view.iter().flat_map(|view| &view.statuses).any(|status| is_off(&status.code)) {
            findings.push(AuditFinding::stopped(machine));
        }
    }
    // A scale set keeps its capacity when its machines are deallocated.
    let workers = workers::list(api, managed).await?;
    for set in instances(managed, SCALE_SET) {
        if workers.iter().any(|worker| !worker.is_up && Some(worker.group.as_str()) == set.address.key()) {
            findings.push(AuditFinding::new(AuditKind::Availability, set, "a worker is stopped"));
        }
    }
    Ok(findings)
}

fn judge_rule(
    group: &Resource,
    Named { name, properties: rule }: Named<SecurityRule>,
) -> Option<AuditFinding> {
    let all = |one: Option<String>, more: Vec<String>| {
        Vec::from_iter(one.into_iter().chain(more).filter(|text| !text.is_empty()))
    };
    let destinations = all(rule.destination_address_prefix, rule.destination_address_prefixes);
    // The controller names the addresses of a Service's load balancer, or those of its nodes.
    let is_for_addresses = destinations.iter().all(|address| address.parse::<std::net::IpAddr>().is_ok());
    let (allows, is_inbound) =
        (rule.access.eq_ignore_ascii_case("Allow"), rule.direction.eq_ignore_ascii_case("Inbound"));
    if name.starts_with(SERVICE_RULES) && is_for_addresses || allows && !is_inbound {
        return None;
    }
    let detail = format!(
        "the rule {name} {} {} {} from {} to {}",
        if allows { "admits" } else { "denies" },
        rule.protocol.to_lowercase(),
        all(rule.destination_port_range, rule.destination_port_ranges).join(","),
        all(rule.source_address_prefix, rule.source_address_prefixes).join(","),
        destinations.join(","),
    );
    Some(AuditFinding::new(if allows { AuditKind::Ingress } else { AuditKind::Availability }, group, detail))
}

fn judge_network(network: &Resource, live: &Network, managed: &State) -> Vec<AuditFinding> {
    // Azure's own rules admit all of a peered network to the workers.
    let peerings = live.virtual_network_peerings.iter().filter(|peering| !is_managed(managed, &peering.id));
    let peerings =
        peerings.map(|peering| (AuditKind::Ingress, format!("it has the peering {}", peering.name)));
    let nodes = live.subnets.iter().filter(|subnet| subnet.name == "nodes");
    let groups = nodes.filter_map(|subnet| subnet.properties.network_security_group.as_ref());
    let groups = groups.filter(|group| !is_managed(managed, &group.id)).map(|group| {
        (
            AuditKind::Availability,
            format!("the security group {} filters the nodes' subnet", segment(&group.id, 8)),
        )
    });
    peerings.chain(groups).map(|(kind, detail)| AuditFinding::new(kind, network, detail)).collect()
}

pub(super) async fn iam(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let mut findings = Vec::new();
    for identity in instances(managed, "azurerm_user_assigned_identity.nodes") {
        let mut add =
            |detail: String| findings.push(AuditFinding::new(AuditKind::Permissions, identity, detail));
        let principal = identity.attributes["principal_id"].as_str().unwrap_or_default();
        let (path, filter) = (
            api.path("/providers/Microsoft.Authorization/roleAssignments"),
            format!("principalId eq '{principal}'"),
        );
        for Assignment { id, properties } in
            api.list(&path, AUTHORIZATION, Some(("$filter", &filter))).await?
        {
            let is_for_backups = is_own_grant(&properties.role_definition_id, &properties.scope);
            if properties.principal_id == principal && !is_managed(managed, &id) && !is_for_backups {
                let role = api.get::<Role>(&properties.role_definition_id, AUTHORIZATION).await?;
                if role.as_ref().is_some_and(|role| is_expected(&actions(role), &properties.scope)) {
                    continue;
                }
                let role = role.map_or(properties.role_definition_id, |role| role.properties.role_name);
                add(format!("it has the role {role} on {}", properties.scope));
            }
        }
        if api.exists(identity.id(), MANAGED_IDENTITY.version).await? {
            let path = format!("{}/federatedIdentityCredentials", identity.id());
            for Named::<Federation> { name, properties } in
                api.list(&path, MANAGED_IDENTITY.version, None).await?
            {
                if !is_managed(managed, &format!("{path}/{name}")) {
                    add(format!(
                        "{} of {} can act as it",
                        properties.subject.unwrap_or(name),
                        properties.issuer
                    ));
                }
            }
        }
    }
    for role in instances(managed, "azurerm_role_definition.nodes") {
        let id = role.attributes["role_definition_resource_id"].as_str().unwrap_or_default();
        if let Some(live) = api.get::<Role>(id, AUTHORIZATION).await? {
            findings.extend(changed_permissions(
                role,
                &role.attributes["permissions"][0]["actions"],
                &actions(&live),
            ));
        }
    }
    Ok(findings)
}

/// Whether a role gives only what the identity needs of what the config names, or of a disk encryption set.
fn is_expected(actions: &[String], scope: &str) -> bool {
    actions.iter().all(|action| {
        USE.contains(&action.as_str()) || action.ends_with("/read") && is_of_kind(scope, ENCRYPTION_SET)
    })
}

fn actions(role: &Role) -> Vec<String> {
    let blocks = role.properties.permissions.iter();
    blocks.flat_map(|block| block.actions.iter().chain(&block.data_actions)).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_a_disk_encryption_set_is_no_finding() {
        let group = "/subscriptions/s/resourceGroups/g";
        let set = format!("{group}/providers/Microsoft.Compute/diskEncryptionSets/d");
        assert!(is_expected(&["*/read".into()], &set));
        assert!(!is_expected(&["*/read".into()], group) && !is_expected(&["*".into()], &set));
    }
}
