//! A node group's own keys on Azure: their limits, and whether what they name exists.

use cctl_config::{Config, Violation};

use super::api::Api;
use super::kind::{APPLICATION_GROUP, MANAGED_IDENTITY};
use super::limits::{is_id, is_subnet};
use super::{federation, resource};
use crate::Result;
use crate::groups::GroupKeys;
use crate::limits::Violations;
use crate::preflight::{Code, Finding, Input};

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let mut violations = Violations::default();
    for (key, group) in &config.node_groups {
        let mut keys = GroupKeys { key, group, violations: &mut violations };
        if let Some(existing) = &config.network.existing {
            let hint = "name one, by its name or its id: an Azure subnet spans all zones";
            keys.require_one_subnet(|subnet| is_subnet(&existing.id, subnet), hint);
        }
        keys.require_worker("securityGroups", !group.security_groups.is_empty());
        keys.require_each("securityGroups", &group.security_groups, |id| {
            // The provider reads these words of the id only in this letter case.
            let is_spelled = id.contains("/resourceGroups/") && id.contains(APPLICATION_GROUP.path);
            (!is_id(id, APPLICATION_GROUP) || !is_spelled).then_some((
                "this is not an application security group's resource id",
                "use the `id` that `az network asg show` prints: an interface takes only one network security group",
            ))
        });
        let count = group.security_groups.len();
        keys.require(count <= 20, "securityGroups", "an interface cannot be in this many", "list at most 20");
        keys.require(
            group.identity.as_deref().is_none_or(|id| is_id(id, MANAGED_IDENTITY)),
            "identity",
            "this is not a managed identity's resource id",
            "use the `id` that `az identity show` prints",
        );
        keys.require_each("policies", &group.policies, federation::policy_fault);
    }
    violations.into()
}

pub(super) async fn preflight(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let mut named = Vec::new();
    for (key, group) in input.groups_with_new(|group| &group.identity) {
        named.extend(group.identity.iter().map(|id| (Code::Identity, key, "identity", MANAGED_IDENTITY, id)));
    }
    for (key, group) in input.groups_with_new(|group| &group.security_groups) {
        let ids = group.security_groups.iter();
        named.extend(ids.map(|id| (Code::Network, key, "securityGroups", APPLICATION_GROUP, id)));
    }
    let mut findings = Vec::new();
    for (code, key, field, kind, id) in named {
        if !api.exists(id, kind.version).await? {
            let message = format!("there is no {} {}", kind.name, resource::segment(id, 8));
            findings.push(Finding::refused(
                code,
                format!("nodeGroups.{key}.{field}"),
                message,
                "correct its id",
            ));
        }
    }
    Ok(findings)
}
