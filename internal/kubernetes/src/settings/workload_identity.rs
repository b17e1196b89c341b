//! What the API servers need for workload identity. It stays once the last account is gone, since running
//! pods have tokens of the issuer.

use std::collections::BTreeSet;

use cctl_config::Kubernetes;
use serde::{Deserialize, Serialize};
use serde_json::json;

/// From this minor version on, MutatingAdmissionPolicies are on by default.
const STABLE_MINOR: u32 = 36;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadIdentity {
    /// The public issuer, beside kubeadm's. `None` where the cloud trusts that.
    pub issuer: Option<String>,
    /// Whether new tokens name it. Otherwise it is only accepted.
    pub is_signing: bool,
    pub serves_beta_api: bool,
    /// Each as `NAMESPACE/NAME`.
    pub accounts: BTreeSet<String>,
}

impl WorkloadIdentity {
    /// `accepted` is what the cluster has.
    pub fn wanted(kubernetes: &Kubernetes, issuer: Option<&str>, accepted: Option<&Self>) -> Option<Self> {
        let (accounts, minor) = (&kubernetes.service_accounts, kubernetes.release().minor);
        // Settings change before an upgrade, while the servers that need the beta API still run.
        let keeps_beta_api =
            minor == STABLE_MINOR && accepted.is_some_and(|accepted| accepted.serves_beta_api);
        (!accounts.is_empty() || accepted.is_some()).then(|| Self {
            issuer: issuer.map(str::to_owned),
            is_signing: true,
            serves_beta_api: minor < STABLE_MINOR || keeps_beta_api,
            accounts: accounts.iter().map(|account| account.key()).collect(),
        })
    }

    /// The first of two rounds through several API servers: each must accept the issuer before any signs with it.
    pub fn hold_signing(&mut self, accepted: Option<&Self>) {
        self.is_signing &=
            self.issuer.is_none() || accepted.is_some_and(|accepted| accepted.issuer == self.issuer);
    }

    /// A JSON patch of the API server's pod. The first issuer signs, and kubeadm would sort `extraArgs` by their
    /// values. The server merges the other two flags with those of the user's.
    pub fn api_server_patch(&self) -> Option<String> {
        let add = |place: &str, flag: &str| json!({ "op": "add", "path": format!("/spec/containers/0/command/{place}"), "value": flag });
        let place = if self.is_signing { "1" } else { "-" };
        let mut steps = Vec::from_iter(
            self.issuer.iter().map(|url| add(place, &format!("--service-account-issuer={url}"))),
        );
        if self.serves_beta_api {
            steps.push(add("-", "--feature-gates=MutatingAdmissionPolicy=true"));
            steps.push(add("-", "--runtime-config=admissionregistration.k8s.io/v1beta1=true"));
        }
        (!steps.is_empty()).then(|| format!("{}\n", json!(steps)))
    }
}

#[cfg(test)]
mod tests {
    use cctl_config::ServiceAccount;

    use super::*;

    fn wanted(
        version: &str,
        accounts: usize,
        accepted: Option<&WorkloadIdentity>,
    ) -> Option<WorkloadIdentity> {
        let account = ServiceAccount { namespace: "a".into(), name: "b".into(), policies: Vec::new() };
        let kubernetes = Kubernetes { service_accounts: vec![account; accounts], ..Kubernetes::new(version) };
        WorkloadIdentity::wanted(&kubernetes, Some("https://a.test"), accepted)
    }

    #[test]
    fn a_new_issuer_is_accepted_before_it_signs_and_stays_without_accounts() {
        assert_eq!(wanted("1.36.0", 0, None), None);
        let goal = wanted("1.36.0", 1, None).unwrap();
        let (mut first, mut second) = (goal.clone(), goal.clone());

        first.hold_signing(None);
        second.hold_signing(Some(&first));

        assert!(first.api_server_patch().unwrap().contains("/command/-"));
        assert!(second == goal && goal.api_server_patch().unwrap().contains("/command/1"));
        assert_eq!(wanted("1.36.0", 0, Some(&goal)).unwrap().api_server_patch(), goal.api_server_patch());
    }

    #[test]
    fn the_beta_api_is_served_until_no_server_needs_it() {
        let old = wanted("1.35.0", 1, None);
        let serves = |version, accepted| wanted(version, 1, accepted).unwrap().serves_beta_api;
        assert_eq!(
            [
                serves("1.34.0", None),
                serves("1.36.0", None),
                serves("1.36.0", old.as_ref()),
                serves("1.37.0", old.as_ref())
            ],
            [true, false, true, false]
        );
    }
}
