//! States in backends, and moving between them.

use serde_json::Value;

use crate::testbed::{ApiServer, Engine, HttpBackend, S3_STATE, Site, on_both_engines};

const KUBERNETES_STATE: &str = "state: { kubernetes: { secretSuffix: demo } }";

#[test]
fn each_step_runs_on_a_fresh_runner() {
    let site = Site::new(Engine::Tofu);
    site.use_made_identities();
    site.append(S3_STATE);
    site.fresh_runner().create_iam();
    site.fresh_runner().ok("create --yes");
    site.edit("worker, count: 1", "worker, count: 2");
    site.fresh_runner().ok("upgrade apply --yes").says("0 to create, 1 to change, 0 to replace, 0 to remove");
    site.inventory().assert_is_cluster(1, 1, 3);

    site.fresh_runner().expect(4, "iam destroy --yes");
    site.fresh_runner().ok("state list").says("aws_vpc.this");
    site.fresh_runner().ok("terminate --yes");
    site.fresh_runner().ok("iam destroy --yes");
    site.assert_nothing_is_left();
}

on_both_engines!(the_state_moves_through_each_backend);

fn the_state_moves_through_each_backend(engine: Engine) {
    let (mut site, api_server, http) = (Site::new(engine), ApiServer::start(), HttpBackend::start());
    site.environment.insert("KUBECONFIG", api_server.kubeconfig());
    site.environment.insert("TF_HTTP_USERNAME", HttpBackend::USER.into());
    site.environment.insert("TF_HTTP_PASSWORD", HttpBackend::PASSWORD.into());
    site.create_iam();
    let resources =
        |site: &Site| -> Value { site.ok("state pull --iam -o json").json()["state"]["resources"].clone() };
    let (local, original) = (site.config(), resources(&site));
    // A restore is the cheapest command that changes the state, and so moves it first.
    let move_to = |state: &str| {
        site.write_config(&format!("{local}{state}\n"));
        let backups = site.ok("state backups -o json").json();
        site.ok(&format!("state restore {} --yes", backups["backups"][0]["id"].as_str().unwrap()))
    };

    site.append(S3_STATE);
    site.expect(4, "iam upgrade apply").says("Move the state from this workspace to s3://states/demo");
    assert_eq!(site.aws.s3("GET", "demo/iam.tfstate", ""), None);
    site.ok("iam upgrade apply --yes").says("No changes");
    assert!(!site.path("cctl-data/iam/terraform.tfstate").exists());
    let teammate = site.fresh_runner();
    assert_eq!(resources(&teammate).as_array().map(Vec::len), original.as_array().map(Vec::len));

    assert!(!move_to(&S3_STATE.replace("key: demo", "key: demo/")).text().contains("Move the state"));
    move_to(KUBERNETES_STATE).says("the state is now in kubernetes://default/demo");
    assert!(api_server.get("/api/v1/namespaces/default/secrets").contains("tfstate-default-demo-iam"));
    teammate.expect(4, "iam destroy --yes").says("has been moved to kubernetes://default/demo");
    teammate.write_config(&site.config());
    teammate.ok("iam upgrade check --exit-code");

    move_to(&http.config);
    site.fresh_runner().ok("iam show").says("9 resources");
    move_to("");
    assert!(site.path("cctl-data/iam/terraform.tfstate").exists());
    site.ok("iam destroy --yes").says("9 resources");
    site.assert_nothing_is_left();
}

#[test]
fn a_state_is_never_moved_over_another() {
    let site = Site::new(Engine::Terraform);
    let other = site.fresh_runner();
    other.append(S3_STATE);
    let mut creations = [&site, &other].map(|site| site.start("iam create aws --yes"));
    creations.iter_mut().for_each(|creation| drop(creation.expect(0)));
    let stored = site.aws.s3("GET", "demo/iam.tfstate", "");

    site.append(S3_STATE);
    site.expect(4, "iam destroy --yes").says("holds the record of another cluster");
    site.aws.s3("DELETE", "demo/record.tfstate", "");
    site.expect(4, "iam destroy --yes").says("holds another state");
    site.fresh_runner().expect(4, "iam create aws --yes").says("has no record");
    assert_eq!((site.aws.s3("GET", "demo/iam.tfstate", ""), site.inventory().count("role")), (stored, 4));
}
