//! What a plan means for the service accounts' pods.

use cctl_cloud::federation::concerns_pods;
use cctl_config::{Config, Provider, ServiceAccount};
use cctl_engine::{Action, Plan};

use super::KubernetesChange;
use crate::model::{SecurityChange, SecurityKind};

/// A new issuer lacks the keys, and a new identity has another id, also where the config is as it was.
pub(super) fn change(plan: &Plan) -> Option<KubernetesChange> {
    let mut made =
        plan.changes.iter().filter(|change| matches!(change.action, Action::Create | Action::Replace));
    made.any(|change| concerns_pods(&change.address)).then(|| KubernetesChange {
        action: Action::Update,
        subject: "workload identity".into(),
        detail: "cctl publishes the cluster's keys, and pods that start from then on get credentials".into(),
    })
}

/// Each account that is new or gains a policy, and the registries of a new cluster, whose resources a diff does not judge.
/// `old` is `None` for a new cluster.
pub(super) fn grants(old: Option<&Config>, new: &Config) -> Vec<SecurityChange> {
    let grant = |account: &ServiceAccount| {
        let known = old.into_iter().flat_map(accounts).find(|known| known.key() == account.key());
        let added = account
            .policies
            .iter()
            .filter(|policy| known.is_none_or(|known| !known.policies.contains(policy)));
        let granted = match Vec::from_iter(added.map(String::as_str)).join(", ") {
            added if !added.is_empty() => added,
            _ if known.is_none() => "an identity in the cloud".to_owned(),
            _ => return None,
        };
        Some(SecurityChange {
            kind: SecurityKind::Permissions,
            subject: "kubernetes.serviceAccounts".into(),
            detail: format!("gives the pods of {} {granted}", account.key()),
        })
    };
    let registries = match &new.provider {
        Provider::Azure(azure) if old.is_none() => &azure.container_registries[..],
        _ => &[],
    };
    let pull = |registry: &String| SecurityChange {
        kind: SecurityKind::Permissions,
        subject: "provider.azure.containerRegistries".into(),
        detail: format!("lets workers pull from {registry}"),
    };
    accounts(new).filter_map(grant).chain(registries.iter().map(pull)).collect()
}

fn accounts(config: &Config) -> impl Iterator<Item = &ServiceAccount> {
    config.kubernetes.iter().flat_map(|kubernetes| &kubernetes.service_accounts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_account_gains_is_a_grant() {
        let config = |accounts: &str| {
            let text = format!(
                "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
                   nodeGroups: {{ cp: {{ role: control-plane, count: 1 }} }},
                   kubernetes: {{ version: 1.34.3, serviceAccounts: [{accounts}] }} }}"
            );
            cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap()
        };
        let old = config("{ namespace: a, name: b, policies: [p, q] }");
        let new = config("{ namespace: a, name: b, policies: [q, r] }, { namespace: c, name: b }");
        let details = |old, new| Vec::from_iter(grants(old, new).into_iter().map(|change| change.detail));

        assert_eq!(details(None, &old), ["gives the pods of a/b p, q"]);
        assert_eq!(
            details(Some(&old), &new),
            ["gives the pods of a/b r", "gives the pods of c/b an identity in the cloud"]
        );
        assert_eq!(details(Some(&new), &new), [""; 0]);
    }
}
