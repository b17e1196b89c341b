//! What others have added to the cluster's security groups, network, machines and roles.

use std::collections::BTreeSet;

use cctl_engine::{Address, Resource, State};
use tokio::sync::OnceCell;

use super::answers::{
    AttachedPolicy, ClassicBalancerDetails, InlinePolicy, Instance, ListenerDetails, NetworkAcl,
    PolicyDocument, Rule, SecurityGroup, TrustPolicy,
};
use super::ownership_tag::{OwnershipTag, UID};
use super::parts::SCALING_GROUP;
use super::{find, policy_edit};
use crate::audit::{fits_a_service, instances, is_managed, traffic};
use crate::aws::api::Api;
use crate::{AuditFinding, AuditKind, Identity, Result};

/// How the cloud controller and the load balancer controller describe their rules.
const SERVICE_RULES: [&str; 2] = ["kubernetes.io/rule/nlb/", "elbv2.k8s.aws/targetGroupBinding"];
/// The last entry of each network ACL, which denies what no other allows.
const LAST_ACL_ENTRY: u32 = 32767;

pub(super) async fn cluster(api: &Api, identity: &Identity, managed: &State) -> Result<Vec<AuditFinding>> {
    let (rules, machines, listeners, acls, roles) = tokio::try_join!(
        rules(api, identity, managed),
        machines(api, identity, managed),
        listeners(api, managed),
        acls(api, managed),
        roles(api, managed, "aws_iam_role.groups")
    )?;
    Ok([rules, machines, listeners, acls, roles].concat())
}

/// Outbound rules are part of their group, so a plan shows them.
async fn rules(api: &Api, identity: &Identity, managed: &State) -> Result<Vec<AuditFinding>> {
    let (ownership, mut findings) = (OwnershipTag::new(identity), Vec::new());
    let balancer_groups = OnceCell::new();
    // The older resource for a rule has an id of the provider's making.
    let is_own_rule = |id: &str| {
        is_managed(managed, id)
            || managed.resources.iter().any(|own| own.attributes["security_group_rule_id"] == id)
    };
    for group in instances(managed, "aws_security_group.this") {
        for rule in api.filtered::<Rule>("group-id", group.id()).await? {
            if rule.is_egress || is_own_rule(&rule.security_group_rule_id) {
                continue;
            }
            let source_group =
                rule.referenced_group_info.as_ref().and_then(|other| other.group_id.as_deref());
            let is_for_service = match source_group.filter(|id| !is_managed(managed, id)) {
                // A Service's load balancer has a group of its own, from which its controller admits all.
                Some(id) => {
                    let sources = api.filtered::<SecurityGroup>("group-id", id).await?;
                    sources.iter().any(|source| ownership.is_on(&source.tag_set.by_key()))
                        || balancer_groups
                            .get_or_try_init(|| groups_of_own_balancers(api, identity))
                            .await?
                            .contains(id)
                }
                None => is_described_as_services(&rule),
            };
            if !is_for_service {
                let sources = [&rule.cidr_ipv4, &rule.cidr_ipv6, &rule.prefix_list_id].map(Option::as_deref);
                let source = sources.into_iter().flatten().chain(source_group).next().unwrap_or_default();
                let protocol = Some(rule.ip_protocol.as_str()).filter(|protocol| *protocol != "-1");
                let detail = format!(
                    "a rule admits {} from {source}",
                    traffic(protocol, rule.from_port.zip(rule.to_port))
                );
                findings.push(AuditFinding::new(AuditKind::Ingress, group, detail));
            }
        }
    }
    Ok(findings)
}

/// A Service can name a group for its classic load balancer, which then has no ownership tag.
async fn groups_of_own_balancers(api: &Api, identity: &Identity) -> Result<BTreeSet<String>> {
    let (mut balancers, own) =
        tokio::try_join!(api.list::<ClassicBalancerDetails>(&[]), find::classic_balancers(api, identity))?;
    balancers.retain(|balancer| own.iter().any(|found| found.id == balancer.load_balancer_name));
    Ok(balancers.iter().flat_map(|balancer| balancer.security_groups.to_vec()).collect())
}

fn is_described_as_services(rule: &Rule) -> bool {
    let is_narrow = match (rule.ip_protocol.as_str(), rule.from_port.zip(rule.to_port)) {
        ("icmp" | "icmpv6", _) => true,
        ("tcp" | "udp", Some((first, last))) => fits_a_service(&(first..=last)),
        _ => false,
    };
    is_narrow && SERVICE_RULES.iter().any(|start| rule.description.iter().any(|text| text.starts_with(start)))
}

async fn machines(api: &Api, identity: &Identity, managed: &State) -> Result<Vec<AuditFinding>> {
    let mut findings = Vec::new();
    let is_own_address = |address: &str| {
        managed
            .resources
            .iter()
            .any(|own| own.address.kind() == "aws_eip" && own.attributes["public_ip"] == address)
    };
    for instance in api.filtered::<Instance>(&format!("tag:{UID}"), &identity.uid).await? {
        let (id, state) = (&instance.instance_id, instance.instance_state.name.as_str());
        let scaling_group = instance.tag_set.by_key().get("aws:autoscaling:groupName").copied();
        let subject = managed.resources.iter().find(|own| match scaling_group {
            Some(name) => own.address.resource() == SCALING_GROUP && own.id() == name,
            None => own.id() == id,
        });
        let Some(subject) = subject.filter(|_| !["shutting-down", "terminated"].contains(&state)) else {
            continue;
        };
        // An existing subnet may give each machine a public address, and Amazon owns those.
        for address in instance.elastic_addresses().filter(|address| !is_own_address(address)) {
            findings.push(AuditFinding::new(
                AuditKind::Ingress,
                subject,
                format!("a node has the public address {address}"),
            ));
        }
        if scaling_group.is_some() {
            findings.extend(changes_to_worker(&instance, subject, managed));
        } else if state.starts_with("stop") {
            findings.push(AuditFinding::stopped(subject));
        }
    }
    Ok(findings)
}

/// A worker is in no state, so no plan compares it with its launch template.
fn changes_to_worker(worker: &Instance, group: &Resource, managed: &State) -> Vec<AuditFinding> {
    let key = group.address.key().unwrap_or_default();
    let template = managed.resource(&Address::keyed("aws_launch_template.workers", key));
    let wanted = template.and_then(|template| template.attributes["vpc_security_group_ids"].as_array());
    let wanted: BTreeSet<_> = wanted.into_iter().flatten().filter_map(|id| id.as_str()).collect();
    let groups = worker.group_set.iter().filter_map(|group| group.group_id.as_deref());
    let added = groups.filter(|id| !wanted.contains(id) && !is_managed(managed, id));
    let details = added.map(|id| format!("a worker is also in the security group {id}"));
    details.map(|detail| AuditFinding::new(AuditKind::Ingress, group, detail)).collect()
}

async fn listeners(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let Some(balancer) = managed.resource(&Address::new("aws_lb.api")) else { return Ok(Vec::new()) };
    let all = api.list_if_present::<ListenerDetails>(&[("LoadBalancerArn", balancer.id())]).await?;
    let ports = all.iter().filter(|one| !is_managed(managed, &one.listener_arn)).filter_map(|one| one.port);
    Ok(ports
        .map(|port| {
            AuditFinding::new(AuditKind::Ingress, balancer, format!("it also listens on port {port}"))
        })
        .collect())
}

/// An existing network's ACLs are its owner's business.
async fn acls(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    let mut findings = Vec::new();
    for vpc in instances(managed, "aws_vpc.this") {
        for acl in api.filtered::<NetworkAcl>("vpc-id", vpc.id()).await? {
            let entries = || acl.entry_set.iter().filter(|entry| entry.rule_number < LAST_ACL_ENTRY);
            let allows_all = |egress| {
                entries().any(|entry| {
                    entry.egress == egress
                        && entry.protocol == "-1"
                        && entry.cidr_block.as_deref() == Some("0.0.0.0/0")
                })
            };
            let restricts =
                entries().any(|entry| entry.rule_action == "deny") || !allows_all(true) || !allows_all(false);
            if restricts && !acl.association_set.is_empty() && !is_managed(managed, &acl.network_acl_id) {
                let detail =
                    format!("the network ACL {} blocks some of the nodes' traffic", acl.network_acl_id);
                findings.push(AuditFinding::new(AuditKind::Availability, vpc, detail));
            }
        }
    }
    Ok(findings)
}

pub(super) async fn iam(api: &Api, managed: &State) -> Result<Vec<AuditFinding>> {
    roles(api, managed, "aws_iam_role.nodes").await
}

async fn roles(api: &Api, managed: &State, resource: &'static str) -> Result<Vec<AuditFinding>> {
    let mut findings = Vec::new();
    for role in instances(managed, resource) {
        let details = [
            attached_policies(api, role.id(), managed).await?,
            inline_policies(api, role.id(), managed).await?,
            trust_policy(api, role).await?,
        ];
        let finding = |detail| AuditFinding::new(AuditKind::Permissions, role, detail);
        findings.extend(details.into_iter().flatten().map(finding));
    }
    Ok(findings)
}

async fn attached_policies(api: &Api, role: &str, managed: &State) -> Result<Vec<String>> {
    let is_own = |arn: &str| {
        managed
            .resources
            .iter()
            .any(|own| own.attributes["role"] == role && own.attributes["policy_arn"] == arn)
    };
    let attached = api.list_if_present::<AttachedPolicy>(&[("RoleName", role)]).await?;
    let added = attached.iter().filter(|AttachedPolicy(arn)| !is_own(arn));
    Ok(added.map(|AttachedPolicy(arn)| format!("the policy {arn} is attached")).collect())
}

async fn inline_policies(api: &Api, role: &str, managed: &State) -> Result<Vec<String>> {
    let mut details = Vec::new();
    for InlinePolicy(name) in api.list_if_present(&[("RoleName", role)]).await? {
        let id = format!("{role}:{name}");
        details.extend((!is_managed(managed, &id)).then(|| format!("it has the inline policy {name}")));
        let mut own = instances(managed, "aws_iam_role_policy.nodes")
            .chain(instances(managed, "aws_iam_role_policy.groups"));
        let Some(own) = own.find(|own| own.id() == id) else {
            continue;
        };
        let live = api.list_if_present(&[("RoleName", role), ("PolicyName", &name)]).await?.pop();
        let edit =
            live.and_then(|PolicyDocument(live)| policy_edit::describe(&own.attributes["policy"], &live));
        details.extend(edit.map(|edit| format!("its policy {name} {edit}")));
    }
    Ok(details)
}

async fn trust_policy(api: &Api, role: &Resource) -> Result<Vec<String>> {
    let live = api.list_if_present(&[("RoleName", role.id())]).await?.pop();
    let edit = live
        .and_then(|TrustPolicy(live)| policy_edit::describe(&role.attributes["assume_role_policy"], &live));
    Ok(Vec::from_iter(edit.map(|edit| format!("its trust policy {edit}"))))
}
