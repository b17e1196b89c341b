//! What a node group gains by its own keys: an identity, policies, security groups and subnets.

use cctl_config::{Config, NodeGroup};

use crate::model::SecurityChange;
use crate::model::SecurityKind::{Ingress, Permissions};

/// `old` is `None` for a new cluster, and has its groups under their new keys.
pub(super) fn changes(old: Option<&Config>, new: &Config) -> Vec<SecurityChange> {
    let mut found = Vec::new();
    for (key, group) in &new.node_groups {
        let none = NodeGroup::new(group.role, 0);
        let old = old.and_then(|old| old.node_groups.get(key)).unwrap_or(&none);
        for (kind, field, verb, before, after) in [
            (
                Permissions,
                "identity",
                "makes its nodes run as",
                old.identity.as_slice(),
                group.identity.as_slice(),
            ),
            (Permissions, "policies", "gives its nodes", &old.policies, &group.policies),
            (
                Ingress,
                "securityGroups",
                "admits to its nodes what is allowed for",
                &old.security_groups,
                &group.security_groups,
            ),
            (Ingress, "subnets", "lets the control plane be reached from", &old.subnets, &group.subnets),
        ] {
            let added = Vec::from_iter(after.iter().filter(|one| !before.contains(one)).map(String::as_str));
            if !added.is_empty() {
                let (subject, detail) =
                    (format!("nodeGroups.{key}.{field}"), format!("{verb} {}", added.join(", ")));
                found.push(SecurityChange { kind, subject, detail });
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_group_gains_counts() {
        let config = |keys: &str| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }}, nodeGroups: {{
                   cp: {{ role: control-plane, count: 1 }}, w: {{ role: worker, count: 1, {keys} }} }} }}"
            );
            cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
        };
        let (old, new) = (config("policies: [p, q], securityGroups: [s]"), config("policies: [q, r]"));
        let said = |old, new| {
            Vec::from_iter(changes(old, new).iter().map(|one| format!("{} {}", one.subject, one.detail)))
        };

        assert_eq!(said(None, &old).len(), 2);
        assert_eq!(said(Some(&old), &new), ["nodeGroups.w.policies gives its nodes r"]);
        assert_eq!(said(Some(&new), &new), [""; 0]);
        let named = config("identity: admin");
        assert_eq!(said(Some(&new), &named), ["nodeGroups.w.identity makes its nodes run as admin"]);
    }
}
