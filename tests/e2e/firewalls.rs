//! The rules that the templates plan on Azure, GCP and OpenStack, held against the table of flows.

use std::ops::RangeInclusive;

use serde_json::Value;

use crate::testbed::flows::{ALLOWED_SOURCES, Firewall, Host, Party, Rule, SERVICE_PORT};
use crate::testbed::mock_state;

const ANYWHERE: &str = "0.0.0.0/0";

/// Each instance of a resource type, with its address.
fn resources<'a>(state: &'a Value, kind: &str) -> Vec<(String, &'a Value)> {
    let all = state["root_module"]["resources"].as_array().unwrap().iter();
    all.filter(|resource| resource["type"] == kind)
        .map(|resource| (text(&resource["address"]), &resource["values"]))
        .collect()
}

/// The attributes of a resource's first instance.
fn first<'a>(state: &'a Value, kind: &str, name: &str) -> &'a Value {
    let start = format!("{kind}.{name}");
    resources(state, kind).into_iter().find(|(address, _)| address.starts_with(&start)).unwrap().1
}

fn text(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}

/// What these attributes hold, each of which is a text, a list of texts, or unset.
fn texts(attributes: &Value, names: &[&str]) -> Vec<String> {
    let held = |name: &&str| match &attributes[*name] {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().map(text).collect(),
        one => vec![text(one)],
    };
    names.iter().flat_map(held).collect()
}

fn protocol(name: &str) -> Option<u8> {
    match name.to_lowercase().as_str() {
        "*" | "all" => None,
        "icmp" => Some(1),
        "tcp" => Some(6),
        "udp" => Some(17),
        number => Some(number.parse().unwrap()),
    }
}

/// Each is `*`, one port, or `FIRST-LAST`.
fn ports(listed: &[String]) -> Vec<RangeInclusive<u16>> {
    let range = |ports: &String| {
        let (first, last) = ports.split_once('-').unwrap_or((ports, ports));
        first.parse().unwrap()..=last.parse().unwrap()
    };
    listed.iter().filter(|ports| *ports != "*").map(range).collect()
}

/// What a cloud controller opens for a Service.
fn service_rule(targets: Vec<String>, priority: u64, source: &str) -> Rule {
    let (sources, ports) = (vec![source.to_owned()], vec![SERVICE_PORT..=SERVICE_PORT]);
    Rule { targets, priority, denies: false, sources, protocol: protocol("tcp"), ports }
}

#[test]
fn on_azure() {
    const PROBES: &str = "168.63.129.16";
    let state = mock_state("azure", ALLOWED_SOURCES);
    let rule = |group: &Value, rule: &Value| {
        assert_eq!([&rule["direction"], &rule["destination_address_prefix"]], ["Inbound", "*"]);
        let source = |source: String| match source.as_str() {
            "*" => ANYWHERE.to_owned(),
            "AzureLoadBalancer" => PROBES.to_owned(),
            _ => source,
        };
        let sources = texts(rule, &["source_address_prefix", "source_address_prefixes"]);
        let read = Rule {
            targets: vec![text(group)],
            priority: rule["priority"].as_u64().unwrap(),
            denies: rule["access"] == "Deny",
            sources: sources.into_iter().map(source).collect(),
            protocol: protocol(&text(&rule["protocol"])),
            ports: ports(&texts(rule, &["destination_port_range", "destination_port_ranges"])),
        };
        (format!("{group} {}", rule["name"]), read)
    };
    let mut planned = Vec::new();
    for (_, group) in resources(&state, "azurerm_network_security_group") {
        planned
            .extend(group["security_rule"].as_array().unwrap().iter().map(|own| rule(&group["name"], own)));
    }
    for (_, own) in resources(&state, "azurerm_network_security_rule") {
        planned.push(rule(&own["network_security_group_name"], own));
    }

    let [control_plane, workers] = ["control_plane", "workers"]
        .map(|name| texts(first(&state, "azurerm_network_security_group", name), &["name"]));
    let output = |name: &str| text(&state["outputs"][name]["value"]);
    let mut hosts = Host::usual(&control_plane, &workers);
    hosts.push(Host::new(Party::HealthCheck, PROBES, &[]));
    hosts.push(Host::new(Party::Nat, &output("nat_address"), &[]));
    // Each group ends by admitting the whole network and the probes. The controller's rule is for the internet.
    let last = Rule {
        targets: [control_plane, workers].concat(),
        priority: 65000,
        sources: vec!["10.0.0.0/16".into(), PROBES.into()],
        ..Rule::default()
    };
    let given = vec![last, service_rule(vec![output("security_group_name")], 500, "192.0.2.0/24")];
    Firewall { planned, given, hosts, is_control_plane_a_backend: false }.assert_fits_the_flows();
}

#[test]
fn on_gcp() {
    check_gcp(false, &["35.191.0.1", "209.85.152.1", "209.85.204.1"]);
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn on_gcp_with_an_internal_load_balancer() {
    check_gcp(true, &["35.191.0.1", "130.211.0.1"]);
}

fn check_gcp(is_internal: bool, probes: &[&str]) {
    let state = mock_state("gcp", &format!("{ALLOWED_SOURCES}\ninternal_load_balancer = {is_internal}"));
    let mut planned = Vec::new();
    for (address, rule) in resources(&state, "google_compute_firewall") {
        for action in ["allow", "deny"] {
            planned.extend(rule[action].as_array().unwrap().iter().map(|packets| {
                let read = Rule {
                    targets: texts(rule, &["target_tags"]),
                    priority: rule["priority"].as_u64().unwrap(),
                    denies: action == "deny",
                    sources: texts(rule, &["source_ranges", "source_tags"]),
                    protocol: protocol(&text(&packets["protocol"])),
                    ports: ports(&texts(packets, &["ports"])),
                };
                (address.clone(), read)
            }));
        }
    }

    let tags = |kind, name| texts(first(&state, kind, name), &["tags"]);
    let mut hosts = Host::usual(
        &tags("google_compute_instance", "control_plane"),
        &tags("google_compute_instance_template", "workers"),
    );
    hosts.extend(probes.iter().map(|address| Host::new(Party::HealthCheck, address, &[])));
    let nat = text(&first(&state, "google_compute_address", "nat")["address"]);
    hosts.extend((!is_internal).then(|| Host::new(Party::Nat, &nat, &[])));
    // The controller is told the cluster's name as the nodes' tag.
    let service = service_rule(texts(&state["outputs"]["name"], &["value"]), 1000, ANYWHERE);
    // An existing network may have a rule of its own that opens the port of the admission.
    let given = vec![Rule { ports: vec![791..=791], ..service.clone() }, service];
    Firewall { planned, given, hosts, is_control_plane_a_backend: true }.assert_fits_the_flows();
}

#[test]
fn on_openstack() {
    let state = mock_state("openstack", ALLOWED_SOURCES);
    let read = |(address, rule): (String, &Value)| {
        assert_eq!(rule["direction"], "ingress");
        // The mock has filled in whichever of these the template leaves unset.
        let (range, name) = (text(&rule["remote_ip_prefix"]), text(&rule["protocol"]));
        let [first, last] =
            ["port_range_min", "port_range_max"].map(|end| rule[end].as_u64().unwrap() as u16);
        let read = Rule {
            targets: texts(rule, &["security_group_id"]),
            sources: vec![if range.contains('/') { range } else { text(&rule["remote_group_id"]) }],
            protocol: if name.len() == 8 { None } else { protocol(&name) },
            ports: Vec::from_iter((last > 0).then_some(first..=last)),
            ..Rule::default()
        };
        (address, read)
    };
    let planned = resources(&state, "openstack_networking_secgroup_rule_v2").into_iter().map(read).collect();

    let [control_plane, workers] = ["control_plane", "workers"]
        .map(|name| texts(first(&state, "openstack_networking_port_v2", name), &["security_group_ids"]));
    let mut hosts = Host::usual(&control_plane, &workers);
    let both = [control_plane, workers].concat();
    // Neutron may count a port's allowed address pairs, and so every pod, as members of its groups.
    hosts.push(Host::new(Party::Pod, "10.244.2.5", &both));
    hosts.push(Host::new(Party::HealthCheck, "10.0.0.9", &[]));
    // The controller gives each backend's port one more group.
    let given = vec![service_rule(both, 0, ANYWHERE)];
    Firewall { planned, given, hosts, is_control_plane_a_backend: true }.assert_fits_the_flows();
}
