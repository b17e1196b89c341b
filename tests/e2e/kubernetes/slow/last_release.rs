//! The last release makes a cluster and is killed in the middle of a roll. This cctl takes both over,
//! and hardens the nodes in place.

use std::path::Path;
use std::process::Command;

use super::{admission, cis};
use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site};
use crate::testbed::{Engine, Guest, last_release};

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn its_cluster_and_its_interrupted_roll_are_taken_over() {
    let site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.edit("control-plane, count: 1", "control-plane, count: 3");
    site.start_last_release("create --yes").roll_until("Waiting for DNS and the add-ons").expect(0);
    keep_as_fixture(&site, "settled");
    let plan = site.ok("upgrade check -o json").json()["plan"].take();
    assert_eq!(plan["impact"]["nodes"].as_array().unwrap().len(), 0, "{plan:#}");
    site.ok("upgrade check")
        .says("kubernetes.hardening")
        .says("ssh.publicKeys")
        .says("kubelet certificates")
        .says("must answer a callback")
        .says("The API is not interrupted");

    let before = site.cloud.running();
    site.edit("worker, count: 1, instanceType: m6a.large", "worker, count: 1, instanceType: m6a.xlarge");
    site.start_last_release("upgrade apply --yes --replace main-1")
        .roll_until("main-1: has left etcd")
        .kill_all();
    keep_as_fixture(&site, "mid-roll");

    site.start("upgrade apply --yes --replace main-1")
        .roll_until("Waiting for DNS and the add-ons")
        .expect(0);
    site.ok("kubeconfig --merge --use");
    let after = site.cloud.running();
    assert_eq!(after.iter().filter(|node| before.contains(node)).count(), 2, "{before:?} {after:?}");
    assert_eq!((site.ready_nodes(), after.len(), site.etcd_members()), (after, 4, 3));
    cis::passes_except(&site, &["1.2.30"]);
    cis::the_audit_log_has_requests_and_no_secret(&site);
    assert!(cis::kubelet_configuration(&site, &site.worker())["kubeReserved"].is_null());
    assert!(!site.cloud.succeeds(&site.worker(), "pgrep -af '[-]-image-credential-provider'"));
    site.ok("upgrade check --exit-code");

    admission::the_api_server_checks_each_kubelet(&site);
    admission::a_machine_with_the_user_data_alone_stays_outside(&site);
    admission::a_late_worker_joins(&site);
    site.ok("terminate --yes");
    site.assert_nothing_is_left();
}

/// Writes the workspace for `plans::fixtures`, once for each release. The SSH key stays out of it.
fn keep_as_fixture(site: &Cluster, name: &str) {
    let archive =
        format!("{}/fixtures/kubernetes-{}-{name}.tar.gz", env!("CARGO_MANIFEST_DIR"), last_release());
    if !Path::new(&archive).exists() {
        let mut tar = Command::new("tar");
        tar.args(["--create", "--gzip", "--file", &archive, "--owner=0", "--group=0", "--numeric-owner"]);
        tar.args(["--exclude=.terraform*", "--exclude=*.backup", "--exclude=*.tfplan"]);
        tar.args(["cctl.yaml", "pod-network.yaml", "cctl-data/record.json", "cctl-data/cluster"]);
        assert!(tar.current_dir(site.path("")).status().unwrap().success());
    }
}
