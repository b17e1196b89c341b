//! The broker's cluster service, with nodes: each binding is an account that unbinding revokes.

use std::fs;

use serde_json::json;

use crate::kubernetes::{OWN_POD_NETWORK, site};
use crate::server::broker::{Broker, define, define_cluster};
use crate::testbed::{Engine, Guest, Kubectl, Nodes, wait_until};

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_binding_is_a_kubeconfig_that_works_until_it_is_unbound() {
    let site = site(Engine::Terraform, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    define(&site, "small/pod-network.yaml", Nodes::file("pod-network.yaml"));
    define_cluster(&site, json!({}));
    let broker = Broker::start(&site, "");
    broker.does("PUT", "i", json!({}));

    let [first, second] = ["a", "b"].map(|id| {
        let binding = broker.expect(201, "PUT", &format!("i/service_bindings/{id} at once"), json!({}));
        fs::write(site.path(id), binding["credentials"]["kubeconfig"].as_str().unwrap()).unwrap();
        Kubectl(site.path(id))
    });
    assert_eq!(first.ok("wait --for condition=Ready nodes --all").lines().count(), 2);
    assert_ne!(first.ok("auth whoami"), second.ok("auth whoami"));

    broker.does("DELETE", "i/service_bindings/a", json!({}));
    assert_eq!(first.run("get nodes").code, Some(1));
    wait_until("the token is refused", || first.run("auth whoami").stderr.contains("Unauthorized"));
    second.ok("get nodes");
    broker.does("DELETE", "i", json!({}));
    site.assert_nothing_is_left();
}
