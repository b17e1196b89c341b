//! The identities of service accounts, and that of workers which pull from a registry.

use serde_json::{Value, json};

use super::arm::Arm;
use super::{assert_permissions_are_documented, id, site, the_only};
use crate::joining::add_kubernetes;
use crate::testbed::{Engine, Site};
use crate::workload_identity::{Trusting, accounts_come_change_and_go, apply, lose_state};

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Makes what Azure has built in, and a registry. Returns that registry's id.
fn prepare(site: &mut Site<Arm>) -> String {
    for (index, name) in ["AcrPull", "AcrPush", "Reader"].into_iter().enumerate() {
        let role = id(&format!("Authorization/roleDefinitions/00000000-0000-0000-0000-00000000010{index}"));
        site.cloud.put(&role, json!({ "properties": { "roleName": name } }));
    }
    let registry = site.cloud.put(&id("ContainerRegistry/registries/images"), json!({}));
    site.reset_baseline();
    registry
}

/// An identity's roles, each as `ROLE@SCOPE`.
fn roles(arm: &Arm, identity: &str) -> Vec<String> {
    let get = |id: &str| arm.lock().store.get(id).unwrap()["properties"].take();
    let (principal, assignments) = (get(identity)["principalId"].take(), arm.all("roleassignments"));
    let own = assignments.iter().map(|one| &one["properties"]).filter(|one| one["principalId"] == principal);
    own.map(|one| {
        format!("{}@{}", text(&get(text(&one["roleDefinitionId"]))["roleName"]), text(&one["scope"]))
    })
    .collect()
}

impl Trusting for Arm {
    fn grants(&self) -> Vec<String> {
        let mut grants = Vec::new();
        for credential in self.all("federatedidentitycredentials") {
            let account =
                text(&credential["properties"]["subject"]).strip_prefix("system:serviceaccount:").unwrap();
            let identity = text(&credential["id"]).rsplitn(3, '/').last().unwrap();
            let in_group = format!("@{}", super::group_id(super::GROUP));
            let roles = roles(self, identity).into_iter();
            grants.extend(
                roles.map(|role| format!("{account} {}", role.strip_suffix(&in_group).unwrap_or(&role))),
            );
        }
        assert_eq!(grants.len(), self.all("roleassignments").len(), "a role has outlived its identity");
        grants
    }

    fn trusts_an_issuer(&self) -> bool {
        !self.all("federatedidentitycredentials").is_empty()
    }

    fn keys(&self) -> String {
        let issuer = self.all("federatedidentitycredentials")[0]["properties"]["issuer"].clone();
        assert_eq!(self.all("containers")[0]["properties"]["publicAccess"], "Blob");
        let read = |url: &str| self.lock().blobs[url.split_once(&self.host).unwrap().1].clone();
        let discovery: Value =
            serde_json::from_str(&read(&format!("{}.well-known/openid-configuration", text(&issuer))))
                .unwrap();
        assert_eq!(discovery["issuer"], issuer);
        read(text(&discovery["jwks_uri"]))
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn service_accounts_come_change_and_go() {
    let mut site = site(Engine::Tofu);
    let push = format!("AcrPush@{}", prepare(&mut site));

    accounts_come_change_and_go(&site, ["Reader", &push], "AZURE_CLIENT_ID");

    assert_permissions_are_documented(&site);
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn workers_have_an_identity_only_while_a_registry_is_listed() {
    let mut site = site(Engine::Tofu);
    let registry = prepare(&mut site);
    let key = format!("    containerRegistries: [{registry}]\nnodeGroups:");
    let identities = || {
        let assigned =
            the_only(&site, "virtualmachinescalesets")["identity"]["userAssignedIdentities"].take();
        Vec::from_iter(assigned.as_object().into_iter().flatten().map(|(id, _)| id.clone()))
    };
    add_kubernetes(&site);
    apply(&site, "create");
    let without = site.inventory();
    assert_eq!(identities(), [""; 0]);

    site.edit("nodeGroups:", &key);
    apply(&site, "upgrade apply").says("AcrPull");
    lose_state(&site);
    apply(&site, "upgrade apply");
    let [identity] = identities().try_into().unwrap();
    assert_eq!(roles(&site.cloud, &identity), [format!("AcrPull@{registry}")]);

    site.edit(&key, "nodeGroups:");
    apply(&site, "upgrade apply");
    assert_eq!((identities().len(), site.inventory()), (0, without));

    site.edit("nodeGroups:", &key);
    apply(&site, "upgrade apply");
    site.ok("terminate --yes");
    site.assert_nothing_is_left();
    assert_permissions_are_documented(&site);
}
