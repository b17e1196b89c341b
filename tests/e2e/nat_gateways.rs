//! `network.natGateways`, which only AWS has.

use std::collections::BTreeSet;

use crate::testbed::{Engine, Inventory, Site, scenarios};

/// Each zone must have a route, and the routes must use all gateways that exist and no other. Returns those.
#[track_caller]
fn gateways(site: &Site) -> BTreeSet<String> {
    let routes = site.cloud.call("ec2", "DescribeRouteTables").all("routeSet/item/natGatewayId");
    assert_eq!(routes.len(), 3);
    let (used, inventory) = (BTreeSet::from_iter(routes), site.inventory());
    assert_eq!(Vec::from_iter(&used), inventory.ids("nat gateway"));
    assert_eq!(inventory.count("address"), used.len());
    used
}

/// How many calls of `action` come before the first of `other`.
#[track_caller]
fn count_before(calls: &[String], action: &str, other: &str) -> usize {
    let first = calls.iter().position(|call| call == other).unwrap();
    calls[..first].iter().filter(|call| *call == action).count()
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn no_route_leads_to_a_gateway_that_is_gone_or_not_yet_admitted() {
    let site = Site::new(Engine::Tofu);
    site.edit("count: 1", "count: 1, zones: [eu-central-1b]");
    site.edit("role: worker", "role: worker, zones: [eu-central-1a, eu-central-1c]");
    site.append("network: { natGateways: single }");
    site.cloud.limit(&[("L-0263D0A3", 1)]);
    scenarios::create(&site);
    let first = gateways(&site);
    assert_eq!(first.len(), 1);

    site.edit("single", "per-zone");
    assert_eq!(site.expect(2, "upgrade apply --yes -o json").refused_keys(), ["network.natGateways"]);
    site.cloud.calm();
    site.cloud.take_changes();
    site.ok("upgrade apply --yes").says("get another public address");
    let calls = site.cloud.take_changes();
    assert_eq!(count_before(&calls, "CreateNatGateway", "ReplaceRoute"), 2, "{calls:?}");
    assert_eq!(count_before(&calls, "AuthorizeSecurityGroupIngress", "ReplaceRoute"), 2, "{calls:?}");
    assert_eq!(gateways(&site).len(), 3);

    // An edit that was never applied stays pending in a rebuilt workspace.
    let (runner, uid) = scenarios::lose_workspace(&site);
    runner.edit("per-zone", "single");
    runner.ok(&format!("attach {uid} --yes"));
    site.cloud.take_changes();
    runner
        .expect(3, "upgrade check --exit-code")
        .says("the address is released")
        .says("only while another zone is up");
    assert_eq!(site.cloud.take_changes(), [""; 0]);
    runner.ok("upgrade apply --yes");
    let calls = site.cloud.take_changes();
    assert_eq!(calls[..2], ["ReplaceRoute"; 2], "{calls:?}");
    assert_eq!(gateways(&site), first);
    runner.ok("upgrade check --exit-code");

    scenarios::terminate(&scenarios::attach(&runner), &Inventory::default());
}
