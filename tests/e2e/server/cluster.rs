//! A Cluster's life, against moto, and handing one between the CLI and the operator.

use serde_json::json;

use super::platform::{Platform, cluster};
use crate::testbed::{Engine, S3_STATE, Site, wait_until};

const OBJECT: &str = "cluster demo";
const GROUP: &str = r#"aws_autoscaling_group.workers["workers"]"#;

#[test]
#[ignore = "slow: tests/run.sh --server"]
fn is_created_changed_by_approval_and_deleted_while_operators_are_killed() {
    let mut site = Site::new(Engine::Terraform);
    let platform = Platform::beside(&site, Engine::Terraform);
    let operator = platform.operator("");

    let gate = site.cloud.withhold(|request| request.action() == "CreateVpc");
    platform.with_file("apply --filename", cluster(&site.config(), ""));
    wait_until("the VPC is being made", || gate.is_reached());
    let operator = platform.replace(operator);
    gate.open();
    let status = platform.is_ready(OBJECT);
    site.inventory().assert_is_cluster(1, 1, 2);
    assert_eq!(platform.logs().len(), 1);
    assert!(
        platform.secret("demo-ssh")["ssh-privatekey"].as_str().unwrap().starts_with("-----BEGIN OPENSSH")
    );

    site.environment.insert("KUBECONFIG", platform.server.kubeconfig());
    site.append("state: { kubernetes: { secretSuffix: demo } }");
    assert_eq!(site.ok("output endpoint").stdout.trim(), status["endpoint"]);

    site.cloud.take_changes();
    platform.patch(OBJECT, json!({ "spec": { "nodeGroups": { "workers": null } } }));
    let plan = platform.refuses(OBJECT, "AwaitingApproval", "cctl.dev/approve=")["plan"].clone();
    assert_eq!((&plan["guarded"], site.cloud.take_changes()), (&json!([GROUP]), Vec::new()));
    let status = platform.prompt(OBJECT, &format!("approve={}", plan["id"].as_str().unwrap()));
    assert_eq!(
        (&status["lastRun"]["outcome"], &status["plan"]),
        (&json!("Applied"), &json!(null)),
        "{status:#}"
    );
    site.inventory().assert_is_cluster(1, 0, 1);

    let gate = site.cloud.withhold(|request| request.action() == "DeleteLoadBalancer");
    platform.ok("delete cluster demo --wait=false");
    wait_until("the load balancer is being deleted", || gate.is_reached());
    let _operator = platform.replace(operator);
    gate.open();
    platform.is_gone(OBJECT);
    assert_eq!(platform.logs().len(), 4);
    site.assert_nothing_is_left();
    platform.assert_only_left(&["aws"]);
}

#[test]
#[ignore = "slow: tests/run.sh --server"]
fn passes_between_the_cli_and_the_operator_and_survives_a_killed_job() {
    let site = Site::new(Engine::Tofu);
    let platform = Platform::beside(&site, Engine::Tofu);
    let _operator = platform.operator("");
    site.use_made_identities();
    site.append(S3_STATE);

    // The VPC is in no state, and the dead run holds both locks.
    let gate = site.cloud.withhold(|request| request.action() == "CreateVpc");
    platform.with_file(
        "apply --filename",
        cluster(&site.config(), "manageIdentities: true, deletionPolicy: Abandon"),
    );
    wait_until("the VPC is being made", || gate.is_reached());
    platform.kill_pod(false);
    gate.open();
    platform.is_ready(OBJECT);
    site.inventory().assert_is_cluster(1, 1, 2);

    platform.patch(OBJECT, json!({ "spec": { "state": { "s3": { "key": "other" } } } }));
    platform.refuses(OBJECT, "StateMissing", "was in s3://states/demo");
    platform.remove(OBJECT);
    platform.assert_only_left(&["aws", "demo-ssh"]);
    site.edit("worker, count: 1", "worker, count: 2");
    site.ok("upgrade apply --yes").says("0 to create, 1 to change, 0 to replace, 0 to remove");

    site.cloud.take_changes();
    let elsewhere = site.config().replacen("region: eu-central-1", "region: eu-west-1", 1);
    platform.with_file("apply --filename", cluster(&elsewhere, "manageIdentities: true"));
    let refused = platform.refuses(OBJECT, "ApplyFailed", "whose region is eu-central-1");
    assert!(refused["cluster"].is_null(), "{refused:#}");
    platform.with_file("apply --filename", cluster(&site.config(), "manageIdentities: true"));
    assert_eq!(platform.is_ready(OBJECT)["lastRun"]["outcome"], "InSync");
    assert_eq!(site.cloud.take_changes(), [""; 0]);
    platform.remove(OBJECT);
    site.assert_nothing_is_left();
    platform.assert_only_left(&["aws"]);
}
