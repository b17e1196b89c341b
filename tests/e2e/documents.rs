//! The JSON documents of the commands that need no cloud. Reading one holds it against the reference.

use std::fs;

use crate::testbed::{Engine, Nowhere, Site};

const OLD_VARIABLES: &str = r#"
name = "old"
region = "eu-central-1"
colour = "red"
node_groups = {
  main = { role = "control-plane", initial_count = 0, zone = "eu-central-1a", instance_type = "m6a.large", disk_size = 30, disk_type = "gp3" }
}
"#;

#[test]
fn a_config_is_generated_validated_and_described() {
    let site = Site::with(Nowhere.into(), Engine::Terraform, "version: v1\nnmae: demo\n");
    let problems = site.expect(2, "config validate -o json").json()["error"]["problems"].take();
    assert!(problems.as_array().unwrap().iter().any(|problem| problem["line"] == 2), "{problems}");

    fs::remove_file(site.path("cctl.yaml")).unwrap();
    fs::write(site.path("old.tfvars"), OLD_VARIABLES).unwrap();
    let generated = site.ok("config generate aws --from-tfvars old.tfvars -o json").json();
    assert_eq!(generated["region"], "eu-central-1");
    assert_eq!(generated["leftOut"][0]["key"], "colour", "{generated}");
    assert!(generated["problems"][0]["hint"].is_string(), "{generated}");

    site.edit("count: 0", "count: 1");
    assert_eq!(site.ok("config validate -o json").json()["name"], "old");
    assert_eq!(site.ok("config schema -o json").json()["schema"]["type"], "object");
}

#[test]
fn a_completion_script_is_the_same_in_both_formats() {
    let site = Site::with(Nowhere.into(), Engine::Terraform, "");
    assert_eq!(site.ok("completion bash -o json").json()["script"], site.ok("completion bash").stdout);
}
