//! Which config keys can lie behind a change to a resource.

/// By the start of an attribute's path. The first match wins, and the empty path is the removal.
pub(crate) type Causes = &'static [(&'static str, Keys)];

pub(crate) type Keys = &'static [&'static str];

pub(crate) const GROUP: Keys = &["nodeGroups.*"];
pub(crate) const NODE_COUNT: Keys = &["nodeGroups.*.count", "nodeGroups.*"];
pub(crate) const INSTANCE_TYPE: Keys = &["nodeGroups.*.instanceType"];
pub(crate) const DISK_SIZE: Keys = &["nodeGroups.*.diskSize"];
pub(crate) const DISK_TYPE: Keys = &["nodeGroups.*.diskType"];
pub(crate) const ZONES: Keys = &["nodeGroups.*.zones"];
pub(crate) const SPOT: Keys = &["nodeGroups.*.spot"];
pub(crate) const NETWORK: Keys = &["network.cidr", "network.existing"];
pub(crate) const DNS: Keys = &["network.dns.name", "network.dns.zone", "network.dns.zoneId"];
pub(crate) const BALANCER: Keys = &["network.internalLoadBalancer", "network.cidr", "network.existing"];

/// `others` are the keys for an attribute that `listed` lacks, and for a removal that it lacks.
pub(crate) fn pick(attribute: &str, listed: Causes, others: Keys) -> Keys {
    let fits = |start: &str| attribute.starts_with(start) && start.is_empty() == attribute.is_empty();
    listed.iter().find(|(start, _)| fits(start)).map_or(others, |(_, keys)| keys)
}
