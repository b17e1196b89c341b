//! The user's own disk encryption set.

use serde_json::{Value, json};

use super::arm::{Arm, REGION, REGION_WITHOUT_ZONES};
use super::{id, site, the_only};
use crate::testbed::{Engine, Site, scenarios};

/// A set with a key of its own name.
fn create_set(site: &Site<Arm>, name: &str, region: &str, is_enabled: bool) -> String {
    let vault = site.cloud.put(&id("KeyVault/vaults/keys"), json!({}));
    let version = format!("keys/{name}/versions/1");
    site.cloud.put(
        &format!("{vault}/{version}"),
        json!({ "properties": { "attributes": { "enabled": is_enabled } } }),
    );
    let key = json!({ "keyUrl": format!("https://keys.vault.invalid/keys/{name}/1"), "sourceVault": { "id": vault } });
    let properties = json!({ "encryptionType": "EncryptionAtRestWithCustomerKey", "activeKey": key });
    site.cloud.put(
        &id(&format!("Compute/diskEncryptionSets/{name}")),
        json!({ "location": region, "properties": properties }),
    )
}

/// Those of the control-plane node's disk, and of the scale set.
fn sets(site: &Site<Arm>) -> [Value; 2] {
    let model = &the_only(site, "virtualmachinescalesets")["properties"]["virtualMachineProfile"];
    [
        the_only(site, "disks")["properties"]["encryption"]["diskEncryptionSetId"].clone(),
        model["storageProfile"]["osDisk"]["managedDisk"]["diskEncryptionSet"]["id"].clone(),
    ]
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn a_set_is_checked_used_attached_and_changed() {
    let site = site(Engine::Tofu);
    let config = site.config();
    let line = |set: &str| format!("    diskEncryptionSet: {set}\n");
    let name =
        |set: &str| site.write_config(&config.replace("nodeGroups:", &format!("{}nodeGroups:", line(set))));
    let [first, second] = ["first", "second"].map(|name| create_set(&site, name, REGION, true));
    for (set, reason) in [
        (id("Compute/diskEncryptionSets/absent"), "does not exist"),
        (first.replace("00a/", "00f/"), "another subscription"),
        (create_set(&site, "far", REGION_WITHOUT_ZONES, true), REGION_WITHOUT_ZONES),
        (create_set(&site, "disabled", REGION, false), "is disabled"),
    ] {
        name(&set);
        scenarios::refuse_disk_key(&site, "create", reason);
    }

    name(&first);
    scenarios::create(&site);
    assert_eq!(sets(&site), [first.as_str(); 2]);

    let runner = scenarios::attach_with_edited_key(&site, &first, &second);
    let permitted =
        scenarios::refuse_then_permit(&runner, "upgrade apply", "because `provider.azure.diskEncryptionSet`");
    assert_eq!(permitted, [r#"azurerm_linux_virtual_machine_scale_set.workers["workers"]"#]);
    assert_eq!(sets(&runner), [second.as_str(); 2]);
    runner.ok("upgrade check --exit-code");

    runner.edit(&line(&second), "");
    scenarios::refuse_disk_key(&runner, "upgrade apply", "--replace main-0");
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn an_identity_that_cannot_read_the_set_is_named() {
    const ADVICE: &str = "az role assignment create --role Reader";
    let site = site(Engine::Tofu);
    let set = create_set(&site, "disks", REGION, true);
    site.edit("nodeGroups:", &format!("    diskEncryptionSet: {set}\nnodeGroups:"));
    site.append("kubernetes: { version: 1.34.3 }");
    // The quota ends each run after preflight, which reports its warnings all the same.
    site.cloud.lock().quotas = vec![("cores", 0, 0)];
    site.expect(2, "create --dry-run").says(ADVICE);

    let role = json!({ "roleName": "Reader", "permissions": [{ "actions": ["*/read"] }] });
    let role = site.cloud.put(&id("Authorization/roleDefinitions/reader"), json!({ "properties": role }));
    // A role belongs to the subscription, wherever it was made.
    let role = role.replace(&format!("/resourceGroups/{}", super::GROUP), "");
    let principal = &the_only(&site, "userassignedidentities")["properties"]["principalId"];
    let assignment = json!({ "roleDefinitionId": role, "principalId": principal });
    site.cloud.put(&id("Authorization/roleAssignments/reader"), json!({ "properties": assignment }));
    let refused = site.expect(2, "create --dry-run");
    assert!(
        !refused.text().contains(ADVICE) && !refused.text().contains("could not check whether"),
        "{refused:?}"
    );
}
