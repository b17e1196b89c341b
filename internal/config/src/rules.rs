//! The rules that a schema cannot state and that hold on every target.

use ipnet::Ipv4Net;

use crate::{Config, Dns, Network, NodeGroup, RemoteState, Role, Violation, overlaps};

/// Ranges that no node, pod or Service can have an address in.
const RESERVED: [(&str, &str); 4] = [
    ("0.0.0.0/8", "which means this host"),
    ("127.0.0.0/8", "which is the loopback range"),
    ("169.254.0.0/16", "where the metadata service is"),
    ("224.0.0.0/4", "which is for multicast"),
];

pub(crate) fn check(config: &Config) -> Vec<Violation> {
    let mut violations = Vec::new();
    let control_planes = config.node_groups.values().filter(|group| group.role == Role::ControlPlane).count();
    if control_planes != 1 {
        let message = format!("{control_planes} groups have the role `control-plane`");
        violations.push(Violation::new(&["nodeGroups"], message, "give that role to exactly one group"));
    }
    for (name, group) in &config.node_groups {
        check_group(name, group, &mut violations);
        violations.extend(check_rename(config, name, group));
        violations.extend(crate::group_rules::check(config, name, group));
    }
    check_network(&config.network, &mut violations);
    crate::kubernetes_rules::check(config, &mut violations);
    crate::backups::check(config, &mut violations);
    for (index, key) in config.ssh.public_keys.iter().enumerate() {
        if key.trim().contains('\n') || ssh_key::PublicKey::from_openssh(key.trim()).is_err() {
            let hint = "paste the one line of a `.pub` file, which starts like `ssh-ed25519 AAAA`";
            violations.push(Violation::new(
                &["ssh", "publicKeys", &index.to_string()],
                "this is not an SSH public key",
                hint,
            ));
        }
    }
    if let Some(RemoteState::Http(http)) = &config.state {
        for (key, url) in [("lockAddress", &http.lock_address), ("unlockAddress", &http.unlock_address)] {
            if url.as_ref().is_some_and(|url| !url.starts_with(&http.address)) {
                let hint =
                    "cctl keeps three states, and derives each one's lock from the part after `address`";
                violations.push(Violation::new(
                    &["state", "http", key],
                    format!("`{key}` does not start with `address`"),
                    hint,
                ));
            }
        }
    }
    violations
}

fn check_rename(config: &Config, name: &str, group: &NodeGroup) -> Option<Violation> {
    let old = group.renamed_from.as_deref()?;
    let (message, hint) = if config.node_groups.contains_key(old) {
        (
            "is still a group",
            "rename it in one upgrade, then remove `renamedFrom` and give the name to another",
        )
    } else if config.renames()[old] != name {
        ("is the earlier name of two groups", "remove `renamedFrom` from the one that is new")
    } else {
        return None;
    };
    Some(Violation::new(
        &["nodeGroups", name, "renamedFrom"],
        format!("`{}` {message}", old.escape_debug()),
        hint,
    ))
}

fn check_group(name: &str, group: &NodeGroup, violations: &mut Vec<Violation>) {
    let mut violation = |key, message: String, hint| {
        violations.push(Violation::new(&["nodeGroups", name, key], message, hint))
    };
    let count = group.count;
    match (group.role, group.autoscaling) {
        (Role::ControlPlane, Some(_)) => {
            violation("autoscaling", "the control plane cannot autoscale".into(), "remove `autoscaling`")
        }
        (Role::Worker, Some(bounds)) if !(bounds.min..=bounds.max).contains(&count) => {
            let message = format!(
                "the count of {count} is not between `min` ({}) and `max` ({})",
                bounds.min, bounds.max
            );
            violation("autoscaling", message, "change the count or the bounds");
        }
        _ => {}
    }
    if group.role == Role::ControlPlane && group.spot {
        violation("spot", "the control plane cannot run on spot capacity".into(), "remove `spot`");
    }
    if group.role == Role::ControlPlane && group.surge.is_some() {
        violation("surge", "the control plane changes one node at a time".into(), "remove `surge`");
    }
    if group.role == Role::ControlPlane && ![1, 3, 5].contains(&count) {
        violation(
            "count",
            format!("a control plane cannot have {count} nodes"),
            "use 1, 3 or 5: etcd needs a majority",
        );
    }
    if let Some((_, zone)) =
        group.zones.iter().enumerate().find(|(at, zone)| group.zones[..*at].contains(zone))
    {
        violation(
            "zones",
            format!("the zone `{}` is listed twice", zone.escape_debug()),
            "remove one of the two",
        );
    }
}

fn check_network(network: &Network, violations: &mut Vec<Violation>) {
    let mut violation =
        |key, message: String, hint: &str| violations.push(Violation::new(&["network", key], message, hint));
    let (pods, services) = (network.pod_cidr, network.service_cidr);
    let ranges = [("cidr", network.cidr), ("podCidr", Some(pods)), ("serviceCidr", Some(services))];
    for (key, range) in ranges.into_iter().filter_map(|(key, range)| Some((key, range?))) {
        let hits =
            |reserved: &str| reserved.parse::<Ipv4Net>().is_ok_and(|reserved| overlaps(range, reserved));
        if let Some((reserved, why)) = RESERVED.into_iter().find(|(reserved, _)| hits(reserved)) {
            violation(key, format!("{range} overlaps {reserved}, {why}"), "choose a private range");
        }
    }
    const APART: &str = "give `cidr`, `podCidr` and `serviceCidr` ranges that have no address in common";
    if let Some((key, other)) = network.cidr.and_then(|nodes| network.overlap(nodes)) {
        violation("cidr", format!("the nodes' range overlaps `{key}`, which is {other}"), APART);
    }
    if overlaps(pods, services) {
        let key = if pods == Network::default().pod_cidr { "serviceCidr" } else { "podCidr" };
        violation(key, format!("the pods' range {pods} overlaps the Services' range {services}"), APART);
    }
    // Each node takes a /24 of the pods' range, and kubeadm allows 20 bits for Services.
    if !(8..=23).contains(&pods.prefix_len()) {
        violation(
            "podCidr",
            "Kubernetes cannot divide this range among nodes".into(),
            "use a size from /8 to /23",
        );
    }
    if !(12..=27).contains(&services.prefix_len()) {
        violation(
            "serviceCidr",
            "Kubernetes cannot use a range of this size".into(),
            "use a size from /12 to /27",
        );
    }
    if network.cidr.is_some() && network.existing.is_some() {
        violation("cidr", "an existing network has its range already".into(), "remove `cidr` or `existing`");
    }
    if network.nat_gateways.is_some() && network.existing.is_some() {
        let message = "cctl makes no NAT gateway in an existing network".into();
        violation("natGateways", message, "remove `natGateways` or `existing`");
    }
    if network.dns.is_some() && network.custom_endpoint.is_some() {
        let hint = "remove one of the two. Further names for the certificate go under kubeadm's `apiServer.certSANs`";
        violation("customEndpoint", "`dns` gives the API a name already".into(), hint);
    }
    violations.extend(network.dns.as_ref().and_then(Dns::check));
}
