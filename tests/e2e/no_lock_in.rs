//! Users' own Terraform files, and leaving cctl for a bare engine.

use std::fs;

use crate::testbed::{Engine, Outcome, Running, STOCK_IMAGE, Site};

#[track_caller]
fn bare(site: &Site, engine: Engine, arguments: &str) -> Outcome {
    let mut command = site.program(engine.path());
    command.env("CHECKPOINT_DISABLE", "1").arg("-chdir=exported").args(arguments.split_whitespace());
    Running::start(command).expect(0)
}

#[test]
fn own_files_join_the_cluster_and_all_of_it_can_be_taken_along() {
    let site = Site::new(Engine::Terraform);
    site.append("terraformFolder: own");
    site.expect(2, "create --yes").says("no such folder");
    fs::create_dir(site.path("own")).unwrap();
    let own = r#"
        resource "aws_security_group" "database" { vpc_id = aws_vpc.this.id }
        resource "terraform_data" "password" { input = sensitive("planted-own-password") }
        output "password" {
          value     = terraform_data.password.input
          sensitive = true
        }"#;
    fs::write(site.path("own/main.tf"), own).unwrap();
    fs::write(
        site.path("own/override.tf"),
        r#"resource "aws_lb_target_group" "control_plane" { deregistration_delay = 77 }"#,
    )
    .unwrap();
    let mut shown = site.ok("create --yes").says("Created aws_security_group.database").text();
    assert!(
        site.ok("state pull").says("secrets are masked").stdout.contains(r#""deregistration_delay": "77""#)
    );

    fs::write(site.path("own/main.tf"), own.replace("own-password", "own-password-2")).unwrap();
    shown += &site
        .ok("upgrade apply --yes")
        .says("input: (sensitive) → (sensitive)")
        .says("0 to create, 1 to change")
        .text();
    for command in ["output", "output password -o json", "status -o json", "state pull"] {
        shown += &site.ok(command).text();
    }
    assert!(!shown.contains("planted-own"), "{shown}");

    site.take_engine_calls();
    site.ok("export exported").says("state pull --out");
    site.ok("state pull --out exported/terraform.tfstate");
    site.expect(4, "export exported");
    assert_eq!(site.take_engine_calls(), [""; 0]);
    bare(&site, Engine::Terraform, "init");
    bare(&site, Engine::Terraform, "plan -detailed-exitcode");
    bare(&site, Engine::Terraform, "destroy -auto-approve");
    site.assert_nothing_is_left();
}

#[test]
fn a_bare_engine_applies_the_export_of_a_mere_config() {
    let site = Site::new(Engine::Tofu);
    assert_eq!(site.ok("export exported -o json").json()["unset"], serde_json::json!(["zone", "ami"]));
    let variables = format!("-var zone=eu-central-1b -var ami={STOCK_IMAGE}");
    bare(&site, Engine::Tofu, "init");
    bare(&site, Engine::Tofu, &format!("apply -auto-approve {variables}"));
    site.inventory().assert_is_cluster(1, 1, 2);
    bare(&site, Engine::Tofu, &format!("plan -detailed-exitcode {variables}"));
}
