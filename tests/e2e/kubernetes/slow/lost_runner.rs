//! A cluster without a pod network, which one runner starts and others finish, rotate and remove.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::kubernetes::agent::Agent;
use crate::kubernetes::{Cluster, site, wait_patiently};
use crate::testbed::{Engine, Guest, S3_STATE, wait_until};

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_fresh_runner_finishes_rotates_and_terminates() {
    let addons = "addons: { podNetwork: none, cloudController: none, diskDriver: none }";
    let mut site = site(Engine::Tofu, Guest::Prebuilt, &[addons]);
    site.append(S3_STATE);
    let _agent = Agent::start(&mut site);

    lose_a_runner_at_its_first_login(site.fresh_runner());
    wait_patiently("both nodes run", || site.cloud.running().len() == 2);
    assert_eq!(site.founders(), [""; 0]);

    let (runner, instances) = (site.fresh_runner(), site.cloud.running());
    runner.ok("create --yes --lock-timeout 10m");
    assert_eq!((site.cloud.running(), site.founders().len()), (instances, 1));
    runner.ok("kubeconfig --merge --use");
    assert_eq!((joined(&runner), runner.ready_nodes()), (site.cloud.running(), vec![]));
    runner.ok("upgrade check --exit-code");

    rotate(&runner);

    site.cloud.running().iter().for_each(|node| site.cloud.cut_power(node));
    site.fresh_runner().ok("terminate --yes").says("going on without Kubernetes");
    site.assert_nothing_is_left();
}

/// With it goes the only copy of the CA that the user-data pins.
fn lose_a_runner_at_its_first_login(runner: Cluster) {
    let ssh = runner.path("../bin/ssh");
    fs::remove_file(&ssh).unwrap();
    fs::write(&ssh, "#!/bin/sh\n: >\"$HOME/called\"\nexec /bin/sleep 900\n").unwrap();
    fs::set_permissions(&ssh, fs::Permissions::from_mode(0o755)).unwrap();

    let mut create = runner.start("create --yes");
    wait_until("it calls ssh", || create.has_ended() || runner.path("../called").exists());
    create.kill_all();
    let outcome = create.finish();
    assert_eq!(outcome.code, None, "{}", outcome.text());
}

fn joined(site: &Cluster) -> Vec<String> {
    site.kubectl("get nodes --output name").lines().map(|line| line.replace("node/", "")).collect()
}

fn rotate(site: &Cluster) {
    let (before, read) = (site.cloud.running(), "get configmap kubelet-config --namespace kube-system");
    let old = site.join_token(&site.worker());
    assert_eq!(site.with_token(&old, read).code, Some(0));

    site.ok("upgrade apply --yes --rotate-join-token");
    assert_eq!(site.cloud.running(), before);
    let late = site.add_worker();
    // The API server remembers a good token for some seconds.
    wait_patiently("the old token is refused", || site.with_token(&old, read).stderr.contains("logged in"));
    wait_patiently("the late worker has joined", || joined(site).contains(&late));
}
