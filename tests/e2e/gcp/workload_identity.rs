//! The pool and the roles of service accounts.

use serde_json::Value;

use super::google::Google;
use super::site;
use super::stand_in::PROJECT;
use crate::testbed::Engine;
use crate::workload_identity::{Trusting, accounts_come_change_and_go};

/// The pool, and then its provider.
fn pool(google: &Google) -> [Value; 2] {
    google.all("/workloadIdentityPools/").try_into().unwrap()
}

impl Trusting for Google {
    fn grants(&self) -> Vec<String> {
        let policy = self.post(&format!("/manager/v1/projects/{PROJECT}:getIamPolicy"), Value::Null);
        let start = format!(
            "principal://iam.googleapis.com/{}/subject/system:serviceaccount:",
            pool(self)[0]["name"].as_str().unwrap()
        );
        let mut grants = Vec::new();
        for binding in policy["bindings"].as_array().into_iter().flatten() {
            for member in binding["members"].as_array().unwrap() {
                let account = member.as_str().unwrap().strip_prefix(&start).unwrap();
                grants.push(format!("{account} {}", binding["role"].as_str().unwrap()));
            }
        }
        grants
    }

    fn trusts_an_issuer(&self) -> bool {
        pool(self).iter().all(|own| own["state"] == "ACTIVE" && own["disabled"] != true)
    }

    fn keys(&self) -> String {
        let [_, provider] = pool(self);
        assert_eq!(provider["oidc"]["issuerUri"], "https://kubernetes.default.svc.cluster.local");
        provider["oidc"]["jwksJson"].as_str().unwrap().to_owned()
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn service_accounts_come_change_and_go() {
    let roles = ["roles/storage.objectViewer", "projects/dummy-project/roles/own"];
    accounts_come_change_and_go(
        &site(Engine::Tofu),
        roles,
        "//iam.googleapis.com/projects/1/locations/global/",
    );
}
