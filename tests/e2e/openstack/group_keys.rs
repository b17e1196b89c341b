//! A node group's own keys.

use serde_json::json;

use super::project::id;
use super::relay::NEUTRON;
use super::site;
use crate::group_keys::keys_are_created_attached_changed_and_removed;
use crate::testbed::Engine;

#[test]
#[ignore = "slow: tests/run.sh --target openstack"]
fn they_are_created_changed_and_removed() {
    let mut site = site(Engine::Tofu);
    let project = site.cloud.clone();
    let (network, nodes) = project.add_network("shared", "172.16.0.0/24");
    let subnet =
        id(&project
            .add("subnets", json!({ "network_id": network, "cidr": "172.17.0.0/24", "ip_version": 4 })));
    let firewalls = ["first", "second"].map(|name| {
        let request = json!({ "security_group": { "name": name } });
        id(&project.call("POST", NEUTRON, "/v2.0/security-groups", &request)["security_group"])
    });
    site.reset_baseline();
    let existing = format!("existing: {{ id: {network}, subnets: [{nodes}] }}, internalLoadBalancer: true");
    site.edit("nodeGroups:", &format!("network: {{ {existing} }}\nnodeGroups:"));
    let keys = [0, 1].map(|at| {
        format!(
            "instanceType: m1.small, diskSize: 8, subnets: [{subnet}], securityGroups: [{}], tags: {{ {} }}",
            firewalls[at],
            ["team: a, old: b", "team: c"][at]
        )
    });
    let look = |at: usize| {
        let mut ports = project.list("ports");
        ports
            .retain(|port| port["description"].as_str().is_some_and(|text| text.contains(".workers:batch-")));
        assert_eq!(ports.len(), 2);
        for port in ports {
            let (groups, tags) =
                (port["security_groups"].as_array().unwrap(), port["tags"].as_array().unwrap());
            assert!(groups.len() == 2 && groups.contains(&json!(firewalls[at])), "{port}");
            assert!(tags.contains(&json!(["team=a", "team=c"][at])), "{port}");
            assert_eq!(tags.contains(&json!("old=b")), at == 0, "{port}");
            assert_eq!(port["fixed_ips"][0]["subnet_id"], subnet);
        }
    };

    keys_are_created_attached_changed_and_removed(&site, [&keys[0], &keys[1]], look);
}
