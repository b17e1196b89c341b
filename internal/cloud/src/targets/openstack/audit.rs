//! What others have done to the cluster's security groups and to the nodes' ports.

use cctl_engine::{Resource, State};

use super::answers::{PortSecurity, Rule};
use super::api::{Api, Service};
use super::find::is_service_group;
use super::kind::{FLOATING_IP, GROUP, PORT, RULE};
use crate::audit::{instances, is_managed, traffic};
use crate::{AuditFinding, AuditKind, ClusterOutputs, Result};

/// A plan shows a machine that was shut off, and starts it.
pub(super) async fn cluster(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let in_project = [("project_id", api.project.as_str())];
    let (ports, groups, addresses) = tokio::try_join!(
        api.list::<PortSecurity>(Service::Network, PORT.path, "ports", &in_project),
        GROUP.list(api),
        FLOATING_IP.list(api),
    )?;
    let mut findings = Vec::new();
    for group in instances(managed, "openstack_networking_secgroup_v2.this") {
        // A rule that an administrator adds belongs to the administrator's project.
        let in_group = [("security_group_id", group.id())];
        let rules = api.list::<Rule>(Service::Network, RULE.path, "security_group_rules", &in_group).await?;
        findings.extend(judge_rules(group, &rules, managed));
    }
    let cluster = ClusterOutputs::read(managed).map(|outputs| outputs.name).unwrap_or_default();
    let is_expected = |id: &str| {
        is_managed(managed, id)
            || groups.iter().any(|group| group.id == id && is_service_group(group, &cluster))
    };
    for resource in ["openstack_networking_port_v2.control_plane", "openstack_networking_port_v2.workers"] {
        for port in instances(managed, resource) {
            let Some(live) = ports.iter().find(|live| live.id == port.id()) else { continue };
            if !live.security_groups.iter().any(|id| is_managed(managed, id)) {
                findings.push(AuditFinding::new(
                    AuditKind::Availability,
                    port,
                    "it is in none of the cluster's security groups",
                ));
            }
            let mut add = |detail: String| findings.push(AuditFinding::new(AuditKind::Ingress, port, detail));
            if live.port_security_enabled == Some(false) {
                add("its port security is turned off".into());
            }
            let configured = managed.resources.iter().filter(|own| own.attributes["port_id"] == port.id());
            let configured = Vec::from_iter(
                configured.filter_map(|own| own.attributes["security_group_ids"].as_array()).flatten(),
            );
            for id in live
                .security_groups
                .iter()
                .filter(|id| !is_expected(id) && !configured.iter().any(|own| **own == **id))
            {
                add(format!("it is also in the security group {id}"));
            }
            let attached = addresses.iter().filter(|address| address.port_id.as_ref() == Some(&live.id));
            for address in attached.filter(|address| !is_managed(managed, &address.id)) {
                add(format!(
                    "it has the floating IP {}",
                    address.floating_ip_address.as_ref().unwrap_or(&address.id)
                ));
            }
        }
    }
    Ok(findings)
}

/// The cloud controller makes groups of its own, and adds no rule to these.
fn judge_rules(group: &Resource, rules: &[Rule], managed: &State) -> Vec<AuditFinding> {
    let added = rules.iter().filter(|rule| rule.direction == "ingress" && !is_managed(managed, &rule.id));
    let admission = |rule: &Rule| {
        let source =
            rule.remote_ip_prefix.as_deref().or(rule.remote_group_id.as_deref()).unwrap_or("anywhere");
        let traffic = traffic(rule.protocol.as_deref(), rule.port_range_min.zip(rule.port_range_max));
        AuditFinding::new(AuditKind::Ingress, group, format!("a rule admits {traffic} from {source}"))
    };
    // Neutron made that rule with the group, so it is in no state.
    let lets_out = rules.iter().any(|rule| rule.direction == "egress" && rule.ethertype == "IPv4");
    let closed = (!rules.is_empty() && !lets_out)
        .then(|| AuditFinding::new(AuditKind::Availability, group, "no rule lets the nodes' traffic out"));
    added.map(admission).chain(closed).collect()
}
