//! The user's own Cloud KMS key for the disks.

use serde_json::json;

use super::google::Google;
use super::site;
use crate::testbed::{Engine, Site, scenarios};

const KEYS: &str = "projects/dummy-project/locations/europe-west1/keyRings/ring/cryptoKeys";

fn create_key(site: &Site<Google>, name: &str, state: &str) -> String {
    let key = json!({ "purpose": "ENCRYPT_DECRYPT", "primary": { "state": state } });
    site.cloud.post(&format!("/kms/v1/{KEYS}?cryptoKeyId={name}"), key);
    format!("{KEYS}/{name}")
}

/// Those of the control-plane node's disk, and of the workers' template.
fn keys(site: &Site<Google>) -> [Option<String>; 2] {
    let instances = site.cloud.all("/instances/");
    let node = instances.iter().find(|instance| instance["labels"]["cctl-role"] == "control-plane").unwrap();
    let [template] = site.cloud.all("/instanceTemplates/").try_into().unwrap();
    [node, &template["properties"]].map(|machine| {
        let name = machine["disks"][0]["diskEncryptionKey"]["kmsKeyName"].as_str()?;
        Some(name.trim_end_matches("/cryptoKeyVersions/1").to_owned())
    })
}

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn a_key_is_checked_used_attached_changed_and_removed() {
    let site = site(Engine::Tofu);
    let config = site.config();
    let line = |key: &str| format!("    diskEncryptionKey: {key}\n");
    let set =
        |key: &str| site.write_config(&config.replace("nodeGroups:", &format!("{}nodeGroups:", line(key))));
    let [first, second] = ["first", "second"].map(|name| create_key(&site, name, "ENABLED"));
    for (key, reason) in
        [(format!("{KEYS}/absent"), "does not exist"), (create_key(&site, "off", "DISABLED"), "DISABLED")]
    {
        set(&key);
        scenarios::refuse_disk_key(&site, "create", reason);
    }
    // These credentials may not read that project.
    set(&first.replace("dummy-project", "security-team"));
    site.ok("create --dry-run").says("allow cloudkms.cryptoKeys.get");

    set(&first);
    scenarios::create(&site);
    assert_eq!(keys(&site), [Some(first.clone()), Some(first.clone())]);

    let runner = scenarios::attach_with_edited_key(&site, &first, &second);
    let permitted =
        scenarios::refuse_then_permit(&runner, "upgrade apply", "because `provider.gcp.diskEncryptionKey`");
    assert_eq!(permitted, [r#"google_compute_instance.control_plane["main-0"]"#]);
    assert_eq!(keys(&runner), [Some(second.clone()), Some(second.clone())]);

    runner.edit(&line(&second), "");
    scenarios::refuse_disk_key(&runner, "upgrade apply", "--replace main-0");
    runner.ok(&format!("upgrade apply --yes --replace main-0 --allow-destroy {}", permitted[0]));
    assert_eq!(keys(&runner), [None, None]);
    runner.ok("upgrade check --exit-code");
}
