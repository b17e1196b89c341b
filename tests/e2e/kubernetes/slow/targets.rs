//! One roll on each target but AWS whose machines can boot as nodes.
//!
//! The only control-plane node is replaced, so two nodes join through the target's own endpoint, and
//! one of them has its predecessor's name and address.

use std::collections::BTreeSet;

use crate::kubernetes::{OWN_POD_NETWORK, wait_patiently};
use crate::testbed::{Cloud, Engine, Nodes, Site};

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn gcp() {
    let site = crate::gcp::site_with_nodes(Engine::Tofu);
    all_nodes_are_replaced(&site, ["n2d-standard-2", "n2d-standard-4"], &["google_compute_instance"]);
}

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn azure() {
    let site = crate::azure::site_with_nodes(Engine::Terraform);
    all_nodes_are_replaced(
        &site,
        ["Standard_D2as_v5", "Standard_D4as_v5"],
        &["azurerm_linux_virtual_machine"],
    );
}

#[test]
#[ignore = "boots nodes beside OpenStack's services: tests/run.sh --openstack-nodes"]
fn openstack() {
    let site = crate::openstack::site_with_nodes(Engine::Terraform);
    let precious = ["openstack_compute_instance_v2", "openstack_blockstorage_volume_v3"];
    all_nodes_are_replaced(&site, ["flavor-2", "m1.large"], &precious);
}

/// The config must have one node of each role, and the worker the `old` instance type. `precious` has
/// the types of a control-plane node's resources that the guard protects.
fn all_nodes_are_replaced<C: Cloud>(site: &Site<Nodes<C>>, [old, new]: [&str; 2], precious: &[&str]) {
    site.add_kubernetes(&[OWN_POD_NETWORK]);
    // A bucket would outlive the cluster, and these nodes could not log in to it.
    site.append("backups: { place: nodes }");
    // This limit ends a run, with cctl's own account of what it waited for, before the test gives up.
    site.ok("create --yes --timeout 8m");
    site.ok("kubeconfig --merge --use");
    site.kubectl("create secret generic from-the-start --from-literal key=value");
    let before = ready_machines(site);

    let worker = |kind| format!("worker, count: 1, instanceType: {kind}");
    site.edit(&worker(old), &worker(new));
    let permit = |kind: &&str| format!(r#" --allow-destroy {kind}.control_plane["main-0"]"#);
    let permits: String = precious.iter().map(permit).collect();
    site.start(&format!("upgrade apply --yes --timeout 8m --replace main-0{permits}"))
        .roll_until("Waiting for DNS and the add-ons")
        .expect(0);

    let after = ready_machines(site);
    assert!(after.is_disjoint(&before), "{before:?} became {after:?}");
    let control_plane = site.node_names().into_iter().find(|name| name.contains("-control-plane-")).unwrap();
    assert_eq!(site.etcd_members_on(&control_plane), 1);
    assert_eq!(site.get("secret from-the-start")["data"]["key"], "dmFsdWU=");
    site.ok("upgrade check --exit-code");

    site.ok("terminate --yes");
    site.assert_nothing_is_left();
    wait_patiently("the nodes have stopped", || site.cloud.running().is_empty());
}

/// The cloud's ids of the machines that run. There must be two, and they must be all the nodes, and Ready.
#[track_caller]
fn ready_machines<C: Cloud>(site: &Site<Nodes<C>>) -> BTreeSet<String> {
    let running = site.cloud.running();
    assert_eq!((&site.node_names(), &site.ready_nodes()), (&running, &running));
    let id = |node: &String| site.cloud.read(node, "/var/lib/cloud/data/instance-id");
    let ids: BTreeSet<_> = running.iter().map(id).collect();
    assert_eq!(ids.len(), 2, "{running:?} {ids:?}");
    ids
}
