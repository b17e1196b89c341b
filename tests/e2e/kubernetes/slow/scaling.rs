//! A cluster with one control-plane node grows, shrinks, is renamed, and gets other machines.

use super::service;
use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site};
use crate::testbed::{Engine, Guest};

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn workers_come_and_go_and_are_drained() {
    let site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    service::start(&site);
    let first = site.worker();

    site.edit("worker, count: 1", "worker, count: 2");
    site.ok("upgrade apply --yes").says("1 node added");
    assert_eq!((site.ready_nodes(), site.cloud.running().len()), (site.cloud.running(), 3));

    // A cordon marks the one that is to go. The budget leaves no pod to take.
    site.kubectl(&format!("cordon {first}"));
    site.kubectl(r#"patch pdb web --patch {"spec":{"minAvailable":2}}"#);
    site.edit("worker, count: 2", "worker, count: 1");
    let held = site.expect(1, "upgrade apply --yes --timeout 40s");
    held.says(&format!("{first} could not be drained")).says("disruption budget");
    assert_eq!((site.cloud.running().len(), pod_nodes(&site)), (3, vec![first.clone(); 2]));
    site.kubectl(r#"patch pdb web --patch {"spec":{"minAvailable":1}}"#);
    site.ok("upgrade apply --yes").says("1 node removed").says(&format!("{first}: drained"));
    assert_eq!((site.node_names(), pod_nodes(&site)), (site.cloud.running(), vec![site.worker(); 2]));
    assert_ne!(site.worker(), first);

    is_renamed(&site);
    a_bad_worker_stops_the_roll(&site);
    site.ok("upgrade check --exit-code");
}

fn is_renamed(site: &Cluster) {
    let before = site.cloud.running();
    site.edit("  main: {", "  brain: {");
    site.expect(4, "upgrade apply --yes").says("renamedFrom: main");
    site.edit("  brain: {", "  brain: { renamedFrom: main,");
    site.edit("  workers: {", "  apps: { renamedFrom: workers,");
    site.ok("upgrade apply --yes");
    assert_eq!(site.cloud.running(), before);
    assert_eq!(site.get(&format!("node {}", site.worker()))["metadata"]["labels"]["cctl/group"], "apps");
    assert_eq!(site.ok("ssh brain-0 -- hostname").stdout.trim(), site.cloud.names("control-plane")[0]);
    site.ok("upgrade check --exit-code");
}

/// The group is autoscaled from here on, and keeps the size that it has.
fn a_bad_worker_stops_the_roll(site: &Cluster) {
    const SPOILER: &str = r##"cloudInit: ["#!/bin/sh\nln -s /bin/false /usr/local/sbin/kubeadm"],"##;
    let old = site.worker();
    let group =
        format!("worker, {SPOILER} count: 2, autoscaling: {{ min: 1, max: 2 }}, instanceType: m6a.xlarge");
    site.edit("worker, count: 1, instanceType: m6a.large", &group);
    site.expect(1, "upgrade apply --yes").says("could not become a node");
    assert_eq!(pod_nodes(site), vec![old.clone(); 2]);

    site.edit(SPOILER, "");
    site.ok("upgrade apply --yes");
    let [new] = site.cloud.names("worker").try_into().unwrap();
    assert_ne!(new, old);
    assert_eq!((site.node_names(), pod_nodes(site)), (site.cloud.running(), vec![new; 2]));
}

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn the_only_control_plane_node_restarts_and_is_replaced() {
    let site = site(Engine::Terraform, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.edit("worker, count: 1", "worker, count: 0");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    site.kubectl("create secret generic from-the-start --from-literal key=value");
    let first = site.cloud.running();

    site.edit(
        "control-plane, count: 1, instanceType: m6a.large",
        "control-plane, count: 1, instanceType: m6a.xlarge",
    );
    site.ok("upgrade apply --yes").says("1 node restarted").says("the only control-plane node restarts");
    assert_eq!(site.ready_nodes(), first);

    site.expect(2, "upgrade apply --yes --replace main-1").says("main-0");
    site.edit("    region:", "    image: ami-0c0ffee00000000b2\n    region:");
    site.expect(4, "upgrade apply --yes").says("provider.aws.image");
    site.ok(r#"upgrade apply --yes --allow-destroy aws_instance.control_plane["main-0"]"#);
    let [last] = site.cloud.running().try_into().unwrap();
    assert_ne!(last, first[0]);
    assert_eq!((site.node_names(), site.etcd_members()), (vec![last], 1));
    assert_eq!(site.get("secret from-the-start")["data"]["key"], "dmFsdWU=");
    site.ok("upgrade check --exit-code");
}

fn pod_nodes(site: &Cluster) -> Vec<String> {
    let nodes = site.kubectl("get pods --selector app=web --output jsonpath={..nodeName}");
    nodes.split(' ').map(str::to_owned).collect()
}
