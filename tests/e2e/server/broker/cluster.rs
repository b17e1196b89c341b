//! The cluster service on moto. `kubernetes::slow::broker` binds to one with nodes.

use serde_json::json;

use super::{Broker, define_cluster, parameters};
use crate::testbed::{Engine, Site};

#[test]
#[ignore = "slow: tests/run.sh --server"]
fn a_cluster_outlives_the_brokers_machine_and_leaves_nothing() {
    let site = Site::new(Engine::Tofu);
    site.use_made_identities();
    let keys = json!({ "nodeGroups.workers.count": { "maximum": 3 }, "network.cidr": null, "tags": {} });
    define_cluster(&site, json!({ "manage_identities": true, "user_keys": keys }));
    let mut broker = Broker::start(&site, "");
    let workers = |count: u32| parameters(json!({ "nodeGroups": { "workers": { "count": count } } }));
    broker.refuses(
        400,
        "PUT",
        "i",
        workers(4),
        "nodeGroups.workers.count: value is greater than the maximum of 3",
    );
    broker.refuses(400, "PUT", "i", parameters(json!({ "name": "mine" })), "'name' was unexpected");
    broker.refuses(
        400,
        "PUT",
        "i",
        parameters(json!({ "network": { "cidr": "10.0.0.0/30" } })),
        "parameters.network.cidr: ",
    );

    let gate = site.cloud.withhold(|request| request.action() == "CreateVpc");
    broker.expect(202, "PUT", "i", parameters(json!({ "tags": { "team": "data" } })));
    broker.process.wait_for(&gate);
    broker.lose(&site);
    gate.open();
    let broker = Broker::start(&site, "");
    broker.ends("i", "succeeded");
    site.inventory().assert_is_cluster(1, 1, 2);
    broker.refuses(400, "PUT", "i/service_bindings/b", json!({}), "nothing to bind to");

    site.cloud.take_changes();
    broker.fails("PATCH", "i", parameters(json!({ "network": { "cidr": "10.9.0.0/16" } })), "lose ");
    assert_eq!(site.cloud.take_changes(), [""; 0]);
    broker.does("PATCH", "i", workers(2));
    site.inventory().assert_is_cluster(1, 1, 3);
    assert_eq!(broker.expect(200, "GET", "i", json!({}))["parameters"]["tags"], json!({ "team": "data" }));
    broker.does("DELETE", "i", json!({}));
    site.assert_nothing_is_left();
}
