//! What must hold on every target. Each step is judged by the cloud's own inventory.

use cctl_cloud::ClusterOutputs;
use cctl_lifecycle::Code;

use super::{Cloud, Inventory, Site};

/// Creates the cluster, which may have a namesake. A second plan must be empty, and the status must know each group.
#[track_caller]
pub fn create(site: &Site<impl Cloud>) -> ClusterOutputs {
    let outputs =
        site.ok("create --yes --allow-same-name --lock-timeout 10m -o json").json()["outputs"].clone();
    site.ok("upgrade check --exit-code");
    let status = site.ok("status -o json").json();
    let config = cctl_config::parse(site.config().as_bytes(), &cctl_cloud::check).unwrap();
    for (key, group) in &config.node_groups {
        let shown = &status["cluster"]["nodeGroups"][key];
        assert_eq!(
            (&shown["count"], &shown["instanceType"]),
            (&group.count.into(), &group.size().into()),
            "{key}"
        );
    }
    serde_json::from_value(outputs).unwrap()
}

/// A site whose nodes have no identities yet can be planned, and not created.
#[track_caller]
pub fn preview(site: &Site<impl Cloud>) {
    let plan = site.ok("create --dry-run -o json").json()["plan"].take();
    assert!(plan["summary"]["create"].as_u64().unwrap() > 10, "{plan}");
    site.expect(2, "create --yes").has_error(Code::IdentitiesMissing);
    site.assert_nothing_is_left();
}

/// Edits the config and applies that, past the guard. Returns the plan's text.
#[track_caller]
pub fn change(site: &Site<impl Cloud>, old: &str, new: &str) -> String {
    site.edit(old, new);
    let shown = site.ok("upgrade apply --yes").stdout;
    assert!(!shown.contains("No changes."), "{shown}");
    site.ok("upgrade check --exit-code");
    shown
}

/// The last release creates the cluster, and the identities if `iam_create` is given. Today's templates
/// must then replace, remove and restart nothing.
#[track_caller]
pub fn upgrade_from_last_release(site: &Site<impl Cloud>, iam_create: Option<&str>) {
    for command in iam_create.into_iter().chain(["create --yes"]) {
        site.start_last_release(command).expect(0);
    }
    let before = site.inventory();
    for upgrade in iam_create.map(|_| "iam upgrade").into_iter().chain(["upgrade"]) {
        let plan = site.ok(&format!("{upgrade} apply --yes -o json")).json()["plan"].take();
        assert!(plan["summary"]["replace"] == 0 && plan["summary"]["delete"] == 0, "{plan:#}");
        assert!(plan["impact"]["nodes"].as_array().unwrap().is_empty(), "{plan:#}");
        site.ok(&format!("{upgrade} check --exit-code"));
    }
    assert_eq!(site.inventory().since(&before).ids("gone"), [""; 0]);
}

/// The guard must stop `command` for this reason, before it changes anything. The permits that it
/// names must then let it pass. Returns their addresses.
#[track_caller]
pub fn refuse_then_permit(site: &Site<impl Cloud>, command: &str, reason: &str) -> Vec<String> {
    let before = site.inventory();
    let refused = site.expect(4, &format!("{command} --yes"));
    assert_eq!(site.inventory(), before);
    let permits = refused.says(reason).stderr.split("--allow-destroy ").skip(1);
    let permits = permits.filter_map(|rest| rest.split_whitespace().next());
    let addresses: Vec<_> = permits.map(|word| word.trim_matches('\'').to_owned()).collect();
    site.ok(&format!("{command} --yes --allow-destroy {}", addresses.join(" --allow-destroy ")));
    addresses
}

/// Makes the next plan of the identities give them other names, as new templates could.
pub fn rename_identities(site: &Site<impl Cloud>) {
    let path = site.path("cctl-data/record.json");
    let mut record: serde_json::Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    record["iam"]["identity"]["name"] = "other".into();
    std::fs::write(path, record.to_string()).unwrap();
}

/// Terminates the cluster. What is left must be what was there before, such as the identities.
#[track_caller]
pub fn terminate(site: &Site<impl Cloud>, before: &Inventory) {
    assert_ne!(site.inventory(), *before, "there is nothing to remove");
    site.ok("terminate --yes --lock-timeout 10m");
    assert_eq!(site.inventory(), *before);
}

/// Goes on from a machine that has only the config and the credentials. It must not take the cluster for
/// absent, and must find it. Returns that machine and the cluster's uid.
#[track_caller]
pub fn lose_workspace<C: Cloud>(site: &Site<C>) -> (Site<C>, String) {
    let identity = site.ok("status -o json").json()["cluster"]["identity"].take();
    let (runner, before, uid) = (site.fresh_runner(), site.inventory(), identity["uid"].as_str().unwrap());
    for command in ["create --dry-run", "create --yes", "terminate --yes"] {
        runner.expect(4, command).has_error(Code::ClusterExists).says(&format!("cctl attach {uid}"));
    }
    let flag = if identity["target"] == "qemu" { "uri" } else { "region" };
    let listed = runner.ok(&format!("list --{flag} {} -o json", identity["region"].as_str().unwrap())).json();
    assert_eq!(listed["clusters"], serde_json::json!([identity]));
    assert_eq!(site.inventory(), before);
    (runner, uid.to_owned())
}

/// Rebuilds a lost workspace, which must change nothing, and leave nothing to change. Returns the new one.
#[track_caller]
pub fn attach<C: Cloud>(site: &Site<C>) -> Site<C> {
    let ((runner, uid), before) = (lose_workspace(site), site.inventory());
    runner.expect(4, &format!("attach {uid}")).has_error(Code::NotConfirmed).says("would not share a lock");
    assert_eq!(runner.ok(&format!("attach {uid} --yes -o json")).json()["attached"]["uid"], uid);
    assert_eq!(site.inventory(), before);
    runner.ok("upgrade check --exit-code");
    assert_eq!(runner.ok("output -o json").json()["outputs"], site.ok("output -o json").json()["outputs"]);
    runner
}

/// A check must report exactly the findings with these details, until the config accepts them.
#[track_caller]
pub fn findings(site: &Site<impl Cloud>, details: &[&str]) {
    let checked = site.expect(3, "upgrade check --exit-code -o json").json();
    let findings = checked["plan"]["findings"].as_array().unwrap();
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| &finding["detail"])), details);
    assert_eq!(checked["changesPending"], false, "{checked}");
    site.append("acceptedFindings:");
    findings
        .iter()
        .for_each(|finding| site.append(&format!("  {}: It is ours", finding["id"].as_str().unwrap())));
    site.ok("upgrade check --exit-code").says("No changes.");
}

/// `terminate` must name what is in its way, and remove nothing.
#[track_caller]
pub fn blocked(site: &Site<impl Cloud>, blocker: &str) {
    let before = site.inventory();
    site.expect(4, "terminate --yes").has_error(Code::RemovalBlocked).says(blocker);
    assert_eq!(site.inventory(), before);
}

/// Kills a command and its engine at the worst moment: the cloud has made a change, and the engine
/// has not heard of it.
#[track_caller]
pub fn kill(site: &Site<impl Cloud>, command: &str, after_changes: usize) {
    let gate = site.cloud.withhold_change(after_changes);
    let mut run = site.start(command);
    run.wait_for(&gate);
    run.kill_all();
    assert_eq!(run.finish().code, None);
    gate.open();
}

/// Takes the cluster and its state to a bare engine, which must find no change, and destroys it.
#[track_caller]
pub fn leave(site: &Site<impl Cloud>, before: &Inventory) {
    site.take_engine_calls();
    site.ok("export exported").says("state pull --out");
    site.ok("state pull --out exported/terraform.tfstate");
    assert_eq!(site.take_engine_calls(), [""; 0]);
    for arguments in ["init", "plan -detailed-exitcode", "destroy -auto-approve"] {
        site.bare("exported", arguments);
    }
    assert_eq!(site.inventory(), *before);
}

/// Preflight must refuse a command for the disks' key alone, with these words, and change nothing.
#[track_caller]
pub fn refuse_disk_key(site: &Site<impl Cloud>, command: &str, reason: &str) {
    let before = site.inventory();
    let refused = site.expect(2, &format!("{command} --yes -o json"));
    let findings = refused.says(reason).json()["error"]["findings"].take();
    let codes = Vec::from_iter(findings.as_array().unwrap().iter().map(|finding| &finding["code"]));
    assert_eq!(codes, ["disk-encryption"]);
    assert_eq!(site.inventory(), before);
}

/// Rebuilds a lost workspace from a config whose key is `edited`, and not `applied`. The edit must stay pending.
#[track_caller]
pub fn attach_with_edited_key<C: Cloud>(site: &Site<C>, applied: &str, edited: &str) -> Site<C> {
    let (runner, uid) = lose_workspace(site);
    runner.edit(applied, edited);
    runner.ok(&format!("attach {uid} --yes"));
    let edits =
        runner.expect(3, "upgrade check --exit-code -o json").json()["plan"]["editedValues"].to_string();
    assert!(edits.contains(applied) && edits.contains(edited), "{edits}");
    runner
}
