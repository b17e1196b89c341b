//! The network flows that a cluster needs, and those that it must not admit, on any target.

use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use self::Packet::{Icmp, IpInIp, Tcp, Udp, Vrrp};
use self::Party::{ApiClient, ControlPlane, HealthCheck, Nat, Neighbour, Pod, SshClient, Stranger, Worker};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Party {
    ControlPlane,
    Worker,
    /// A pod whose packets are routed, and so have its own address.
    Pod,
    /// The load balancer of the API and of SSH.
    HealthCheck,
    /// A node that calls the public endpoint.
    Nat,
    ApiClient,
    SshClient,
    /// Someone else's machine in the cluster's network.
    Neighbour,
    /// Anyone else on the internet.
    Stranger,
}

#[derive(Clone, Copy, Debug)]
enum Packet {
    Tcp(u16),
    Udp(u16),
    Icmp,
    IpInIp,
    Vrrp,
}

/// The variables that admit `ApiClient` and `SshClient`.
pub const ALLOWED_SOURCES: &str =
    "api_source_ranges = [\"198.51.100.0/25\"]\nssh_source_ranges = [\"198.51.100.128/25\"]";

/// The port for which the cloud controller has opened a Service's load balancer.
pub const SERVICE_PORT: u16 = 30080;

const SSH: Packet = Tcp(22);
const API: Packet = Tcp(6443);
const KUBELET: Packet = Tcp(10250);
/// The control plane calls a joining machine on the first, which must then reach the second.
const CALLBACK: Packet = Tcp(790);
const ADMISSION: Packet = Tcp(791);
const ETCD: &[Packet] = &[Tcp(2379), Tcp(2380), Tcp(2381)];

/// Flannel's and Cilium's VXLAN; Calico's VXLAN, BGP and IP-in-IP; Cilium's health checks.
const POD_NETWORK: &[Packet] = &[Udp(8472), Udp(4789), Tcp(179), IpInIp, Tcp(4240), Icmp];

/// What pods may serve, in the host's network or in a routed one.
const WORKLOADS: &[Packet] = &[Tcp(443), Tcp(8080), Udp(53), Icmp];

/// The sender, the receiver, and what for.
type Flow = (Party, Party, &'static [Packet], &'static str);

const REQUIRED: &[Flow] = &[
    (ApiClient, ControlPlane, &[API], "kubectl"),
    (SshClient, ControlPlane, &[SSH], "cctl"),
    (HealthCheck, ControlPlane, &[API, SSH], "the endpoint's health checks"),
    (Nat, ControlPlane, &[API], "the public endpoint, from inside"),
    (ControlPlane, ControlPlane, ETCD, "etcd"),
    (ControlPlane, ControlPlane, &[API, SSH, KUBELET], "joins, cctl's hop, logs and metrics"),
    (ControlPlane, ControlPlane, &[Vrrp], "an endpoint without a load balancer"),
    (ControlPlane, ControlPlane, POD_NETWORK, "the pod network"),
    (ControlPlane, Worker, &[SSH, KUBELET], "cctl's hop, logs and metrics"),
    (ControlPlane, Worker, &[CALLBACK], "a worker's admission"),
    (Worker, ControlPlane, &[ADMISSION], "a worker's admission"),
    (ControlPlane, Worker, POD_NETWORK, "the pod network"),
    (ControlPlane, Worker, WORKLOADS, "webhooks"),
    (Worker, ControlPlane, &[API, KUBELET], "the kubelet and metrics"),
    (Worker, ControlPlane, POD_NETWORK, "the pod network"),
    (Worker, ControlPlane, WORKLOADS, "Services with pods on the control plane"),
    (Worker, Worker, &[KUBELET], "metrics"),
    (Worker, Worker, POD_NETWORK, "the pod network"),
    (Pod, ControlPlane, &[API, KUBELET], "controllers and metrics"),
    (Pod, ControlPlane, WORKLOADS, "a routed pod network"),
    (Pod, Worker, &[KUBELET], "metrics"),
    (Pod, Worker, WORKLOADS, "a routed pod network"),
    (Stranger, Worker, &[Tcp(SERVICE_PORT)], "a public Service"),
    (Neighbour, Worker, &[Tcp(SERVICE_PORT)], "an internal Service"),
];

/// Where the cloud controller makes the control plane a backend of Services.
const REQUIRED_OF_BACKENDS: &[Flow] = &[
    (Stranger, ControlPlane, &[Tcp(SERVICE_PORT)], "a public Service"),
    (Neighbour, ControlPlane, &[Tcp(SERVICE_PORT)], "an internal Service"),
];

const FORBIDDEN: &[Flow] = &[
    (Stranger, ControlPlane, &[API, SSH, KUBELET, Udp(8472), IpInIp], "no allowed source"),
    (Stranger, Worker, &[SSH, KUBELET, Udp(8472), IpInIp], "no allowed source"),
    (ApiClient, ControlPlane, &[SSH, KUBELET], "allowed only the API"),
    (SshClient, ControlPlane, &[API, KUBELET], "allowed only SSH"),
    (Neighbour, ControlPlane, &[KUBELET], "no node"),
    (Neighbour, Worker, &[SSH, KUBELET], "no node"),
    (Neighbour, ControlPlane, &[ADMISSION], "no machine of the cluster"),
    (Stranger, ControlPlane, &[ADMISSION], "no machine of the cluster"),
    (ApiClient, ControlPlane, &[ADMISSION], "no machine of the cluster"),
    (Pod, ControlPlane, &[SSH], "no allowed source"),
    (Stranger, ControlPlane, ETCD, "no member of etcd"),
    (Neighbour, ControlPlane, ETCD, "no member of etcd"),
    (Worker, ControlPlane, ETCD, "no member of etcd"),
    (Pod, ControlPlane, ETCD, "no member of etcd"),
];

#[derive(Clone)]
pub struct Host {
    pub party: Party,
    pub address: Ipv4Addr,
    /// Its security groups or network tags.
    pub groups: Vec<String>,
}

/// A rule for inbound packets.
#[derive(Clone, Default, PartialEq)]
pub struct Rule {
    /// It holds for the hosts in any of these groups.
    pub targets: Vec<String>,
    /// The lowest decides, and among equals a denial. What no rule matches is denied.
    pub priority: u64,
    pub denies: bool,
    /// Ranges, single addresses and groups.
    pub sources: Vec<String>,
    /// Its number. `None` stands for all.
    pub protocol: Option<u8>,
    /// None stands for all.
    pub ports: Vec<RangeInclusive<u16>>,
}

pub struct Firewall {
    /// The templates' rules, by name.
    pub planned: Vec<(String, Rule)>,
    /// The cloud's own rules, and the cloud controller's for `SERVICE_PORT`.
    pub given: Vec<Rule>,
    /// A flow must hold for each host of a party. A target may lack a party.
    pub hosts: Vec<Host>,
    pub is_control_plane_a_backend: bool,
}

impl Host {
    pub fn new(party: Party, address: &str, groups: &[String]) -> Self {
        Self { party, address: address.parse().unwrap(), groups: groups.to_vec() }
    }

    /// A cluster in 10.0.0.0/16 whose nodes have these groups, and those around it on any target.
    pub fn usual(control_plane: &[String], worker: &[String]) -> Vec<Self> {
        let others = [
            (Pod, "10.244.1.5"),
            (ApiClient, "198.51.100.1"),
            (SshClient, "198.51.100.129"),
            (Neighbour, "10.0.200.4"),
            (Stranger, "192.0.2.200"),
        ];
        let nodes =
            [Self::new(ControlPlane, "10.0.0.5", control_plane), Self::new(Worker, "10.0.1.7", worker)];
        nodes.into_iter().chain(others.map(|(party, address)| Self::new(party, address, &[]))).collect()
    }

    fn is(&self, source: &str) -> bool {
        let (address, bits) = source.split_once('/').unwrap_or((source, "32"));
        let Ok(address) = address.parse::<Ipv4Addr>() else {
            return self.groups.iter().any(|own| own == source);
        };
        (address.to_bits() ^ self.address.to_bits()).leading_zeros() >= bits.parse().unwrap()
    }
}

impl Rule {
    fn matches(&self, from: &Host, to: &Host, packet: Packet) -> bool {
        let (protocol, port) = match packet {
            Tcp(port) => (6, Some(port)),
            Udp(port) => (17, Some(port)),
            Icmp => (1, None),
            IpInIp => (4, None),
            Vrrp => (112, None),
        };
        let has_port = |ports: &RangeInclusive<u16>| port.is_some_and(|port| ports.contains(&port));
        self.targets.iter().any(|target| to.groups.contains(target))
            && self.sources.iter().any(|source| from.is(source))
            && self.protocol.is_none_or(|own| own == protocol)
            && (self.ports.is_empty() || self.ports.iter().any(has_port))
    }
}

impl Firewall {
    /// The rules must give exactly the table's flows, and must not if any one of them is missing.
    #[track_caller]
    pub fn assert_fits_the_flows(&self) {
        assert_eq!(self.violations(None), [""; 0]);
        for (name, rule) in &self.planned {
            assert!(!self.violations(Some(rule)).is_empty(), "no flow needs the rule {name}");
        }
    }

    /// With mock providers, the rules of several nodes are alike, and so are left out together.
    fn violations(&self, left_out: Option<&Rule>) -> Vec<String> {
        let planned = self.planned.iter().map(|(_, rule)| rule).filter(|rule| Some(*rule) != left_out);
        let rules: Vec<_> = planned.chain(&self.given).collect();
        let admits = |from, to, packet| {
            let matching = rules.iter().filter(|rule| rule.matches(from, to, packet));
            matching.min_by_key(|rule| (rule.priority, !rule.denies)).is_some_and(|rule| !rule.denies)
        };
        let of_backends = if self.is_control_plane_a_backend { REQUIRED_OF_BACKENDS } else { &[] };
        let required = REQUIRED.iter().chain(of_backends).map(|flow| (flow, true));
        let mut violations = Vec::new();
        for (&(from, to, packets, reason), is_required) in
            required.chain(FORBIDDEN.iter().map(|flow| (flow, false)))
        {
            let receiver = self.hosts.iter().find(|host| host.party == to).unwrap();
            for sender in self.hosts.iter().filter(|host| host.party == from) {
                for packet in
                    packets.iter().filter(|packet| admits(sender, receiver, **packet) != is_required)
                {
                    let fate = if is_required { "is dropped" } else { "is admitted" };
                    violations.push(format!(
                        "{packet:?} from {from:?} {} to {to:?} {fate}: {reason}",
                        sender.address
                    ));
                }
            }
        }
        violations
    }
}
