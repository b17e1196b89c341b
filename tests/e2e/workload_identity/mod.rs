//! `kubernetes.serviceAccounts`, on servers that boot no nodes. Each cloud runs the same scenario.

mod admission;
pub mod aws;

use std::fs;

use serde_json::json;

use crate::joining::add_kubernetes;
use crate::testbed::{Cloud, Outcome, Site};
use crate::worker_groups::ask;

const KEYS: &str = r#"{"keys":[{"kty":"RSA","kid":"first"}]}"#;

/// What a test asks of the servers, and not of cctl.
pub trait Trusting: Cloud {
    /// Each as `NAMESPACE:NAME POLICY`, where the name is the one that a token must have.
    fn grants(&self) -> Vec<String>;

    /// Whether any token of the cluster could be exchanged.
    fn trusts_an_issuer(&self) -> bool;

    /// Those with which the cloud would verify a token.
    fn keys(&self) -> String;
}

/// `policies` are two of the target's, and `in_login` is part of what its pods must get.
pub fn accounts_come_change_and_go<C: Trusting>(site: &Site<C>, policies: [&str; 2], in_login: &str) {
    add_kubernetes(site);
    let (config, [first, second]) = (site.config(), policies);
    let set = |accounts: &str| site.write_config(&format!("{config}  serviceAccounts: [{accounts}]\n"));
    let account =
        |name: &str, policy: &str| format!("{{ namespace: apps, name: {name}, policies: ['{policy}'] }}");
    let grants = || {
        let mut grants = site.cloud.grants();
        grants.sort();
        grants
    };

    set(&account("up.loader", first));
    apply(site, "create").says(&format!("gives the pods of apps/up.loader {first}"));
    assert_eq!(grants(), [format!("apps:up.loader {first}")]);
    ask(site, &format!("publish {KEYS}"));
    let logins = fs::read_to_string(site.path("../logins")).unwrap();
    assert!(logins.contains("apps/up.loader") && logins.contains(in_login), "{logins}");

    let made = site.inventory();
    lose_state(site);
    apply(site, "create");
    assert_eq!(site.inventory(), made);

    set(&[account("up.loader", second), account("reader", first)].join(", "));
    apply(site, "upgrade apply").says(&format!("gives the pods of apps/up.loader {second}"));
    assert_eq!(grants(), [format!("apps:reader {first}"), format!("apps:up.loader {second}")]);
    assert_eq!(site.cloud.keys(), KEYS);

    site.write_config(&config);
    apply(site, "upgrade apply");
    assert_eq!((grants().len(), site.cloud.trusts_an_issuer()), (0, false));

    set(&account("reader", second));
    apply(site, "upgrade apply");
    ask(site, &format!("publish {KEYS}"));
    assert_eq!((grants().len(), site.cloud.trusts_an_issuer()), (1, true));

    lose_state(site);
    site.ok("terminate --yes");
    site.assert_nothing_is_left();
}

/// No node answers, so the run ends once the cloud has all its resources.
pub fn apply(site: &Site<impl Cloud>, command: &str) -> Outcome {
    let outcome = site.expect(1, &format!("{command} --yes --timeout 10s"));
    outcome.says("waiting for SSH");
    assert_eq!(site.ok("upgrade check -o json").json()["plan"]["changes"], json!([]), "{command}");
    outcome
}

pub fn lose_state(site: &Site<impl Cloud>) {
    fs::remove_file(site.path("cctl-data/cluster/terraform.tfstate")).unwrap();
    let _ = fs::remove_file(site.path("cctl-data/cluster/terraform.tfstate.backup"));
}
