//! A node group's own keys.

use serde_json::{Value, json};

use super::{assert_permissions_are_documented, id, site};
use crate::group_keys::{
    an_empty_gpu_group_is_described_to_the_autoscaler, keys_are_created_attached_changed_and_removed,
};
use crate::testbed::Engine;

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn they_are_created_changed_and_removed() {
    let mut site = site(Engine::Tofu);
    let arm = site.cloud.clone();
    let gateway = arm.put(&id("Network/natGateways/out"), json!({}));
    let subnets = [("apps", "172.20.4.0/22"), ("batch", "172.20.8.0/22")]
        .map(|(name, range)| json!({ "name": name, "properties": { "addressPrefix": range, "natGateway": { "id": gateway } } }));
    let properties = json!({ "addressSpace": { "addressPrefixes": ["172.20.0.0/16"] }, "subnets": subnets });
    let network = arm.put(&id("Network/virtualNetworks/hub"), json!({ "properties": properties }));
    let firewalls = ["first", "second"]
        .map(|name| arm.put(&id(&format!("Network/applicationSecurityGroups/{name}")), json!({})));
    let roles = ["Reader", "Monitoring Reader"];
    let role_id = |at: usize| format!("00000000-0000-0000-0000-00000000010{at}");
    for (at, name) in roles.into_iter().enumerate() {
        arm.put(
            &id(&format!("Authorization/roleDefinitions/{}", role_id(at))),
            json!({ "properties": { "roleName": name } }),
        );
    }
    site.reset_baseline();
    site.edit(
        "nodeGroups:",
        &format!("network: {{ existing: {{ id: {network}, subnets: [apps] }} }}\nnodeGroups:"),
    );
    let keys = [0, 1].map(|at| {
        format!(
            "instanceType: Standard_D2as_v5, subnets: [batch], securityGroups: [{}], policies: [{}], tags: {{ {} }}",
            firewalls[at],
            roles[at],
            ["team: a, old: b", "team: c"][at]
        )
    });
    let scale_set = |key: &str| {
        arm.all("virtualmachinescalesets")
            .into_iter()
            .find(|set| set["tags"]["cctl:node-group"] == key)
            .unwrap()
    };
    let look = |at: usize| {
        let set = scale_set("batch");
        let interface = &set["properties"]["virtualMachineProfile"]["networkProfile"]["networkInterfaceConfigurations"]
            [0];
        let address = &interface["properties"]["ipConfigurations"][0]["properties"];
        assert_eq!(address["subnet"]["id"], format!("{network}/subnets/batch"));
        assert_eq!(address["applicationSecurityGroups"], json!([{ "id": firewalls[at] }]));
        assert_eq!((&set["tags"]["team"], set["tags"]["old"].is_null()), (&json!(["a", "c"][at]), at == 1));

        let [identity] =
            Vec::from_iter(set["identity"]["userAssignedIdentities"].as_object().unwrap().keys())
                .try_into()
                .unwrap();
        let principal = arm.lock().store.get(identity).unwrap()["properties"]["principalId"].take();
        let [assignment]: [Value; 1] = arm.all("roleassignments").try_into().unwrap();
        assert_eq!(assignment["properties"]["principalId"], principal);
        assert!(assignment["properties"]["roleDefinitionId"].as_str().unwrap().ends_with(&role_id(at)));

        // A worker that no rule admits cannot answer the callback.
        let groups = arm.all("networksecuritygroups");
        assert!(groups.len() == 2 && groups.iter().all(|group| group.to_string().contains("172.20.8.0/22")));
    };

    let runner = keys_are_created_attached_changed_and_removed(&site, [&keys[0], &keys[1]], look);

    an_empty_gpu_group_is_described_to_the_autoscaler(&runner, "Standard_NC4as_T4_v3", || {
        scale_set("gpu")["tags"].to_string()
    });
    assert_permissions_are_documented(&site);
}
