//! What OpenStack would refuse, as far as it can be told offline.

use cctl_config::{Config, Violation};

use super::network::needs_external;
use super::profile::settings;
use crate::groups::{GroupKeys, TagSet};
use crate::limits::{Violations, only};

/// `NAME-UID-control-plane-ID-INDEX` must fit a host name of 63 characters.
const LONGEST_NAME: usize = 31;
/// Neutron allows 50 on a resource, and one is cctl's.
const MOST_TAGS: usize = 49;
const LONGEST_TEXT: usize = 255;
const MOST_DNS_SERVERS: usize = 5;
/// A subnet's gateway, DHCP servers and load balancer need addresses too.
const SPARE_ADDRESSES: u64 = 10;

pub(super) fn is_url(image: &str) -> bool {
    image.starts_with("https://") || image.starts_with("http://")
}

pub(super) fn is_uuid(text: &str) -> bool {
    text.len() == 36 && uuid::Uuid::try_parse(text).is_ok() && text == text.to_lowercase()
}

fn is_name(text: &str) -> bool {
    only(text, 1..=LONGEST_TEXT, |letter| !letter.is_control()) && text.trim() == text
}

fn is_image(image: &str) -> bool {
    if !image.contains("://") {
        return is_name(image);
    }
    let is_plain = |url: reqwest::Url| {
        let is_packed =
            [".gz", ".xz", ".bz2", ".zst", ".zip"].iter().any(|ending| url.path().ends_with(ending));
        url.username().is_empty() && url.password().is_none() && !is_packed
    };
    is_url(image) && image.parse().is_ok_and(is_plain)
}

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let (mut violations, own) = (Violations::default(), settings(config));
    violations.require(
        config.name.len() <= LONGEST_NAME,
        &["name"],
        "with this name, Nova would cut the index off the nodes' host names",
        format!("use at most {LONGEST_NAME} characters"),
    );
    let mut require_name = |value: Option<&String>, path: &[&str]| {
        let hint = format!("use 1 to {LONGEST_TEXT} characters, with no space at either end");
        violations.require(
            value.is_none_or(|value| is_name(value)),
            path,
            "this is no name in OpenStack",
            hint,
        );
    };
    require_name(Some(&own.region), &["provider", "openstack", "region"]);
    require_name(own.cloud.as_ref(), &["provider", "openstack", "cloud"]);
    require_name(own.external_network.as_ref(), &["provider", "openstack", "externalNetwork"]);
    for (key, group) in &config.node_groups {
        require_name(Some(&group.instance_type), &["nodeGroups", key, "instanceType"]);
        require_name(group.disk_type.as_ref(), &["nodeGroups", key, "diskType"]);
        group.zones.iter().for_each(|zone| require_name(Some(zone), &["nodeGroups", key, "zones"]));
    }
    violations.require_images(
        config,
        own.image.as_deref(),
        is_image,
        "cctl cannot use this as an image",
        "give a name, an id, or the http(s) URL of a qcow2 or raw file that is not packed and needs no login",
    );
    for (key, group) in &config.node_groups {
        let (message, hint) =
            ("the engine cannot count this many single instances", "use at most 1024, or a second group");
        violations.require(group.count <= 1024, &["nodeGroups", key, "count"], message, hint);
        let mut keys = GroupKeys { key, group, violations: &mut violations };
        keys.require_one_subnet(is_uuid, "take one id from `openstack subnet list`: it spans all zones");
        keys.require_each("securityGroups", &group.security_groups, |id| {
            (!is_uuid(id)).then_some((
                "this is not a security group's id",
                "take it from `openstack security group list`",
            ))
        });
    }
    check_network(config, &mut violations);
    TagSet::all(config).for_each(|tags| check_tags(&tags, &mut violations));
    violations.into()
}

fn check_network(config: &Config, violations: &mut Violations) {
    let (own, path) = (settings(config), |key| ["provider", "openstack", key]);
    violations.require(
        own.dns_servers.len() <= MOST_DNS_SERVERS,
        &path("dnsServers"),
        "a subnet does not take so many DNS servers",
        format!("name at most {MOST_DNS_SERVERS}"),
    );
    violations.require(
        own.external_network.is_none() || needs_external(config),
        &path("externalNetwork"),
        "a private cluster in an existing network has no router and no floating IP",
        "remove it",
    );
    let Some(existing) = &config.network.existing else {
        let nodes: u64 = config.node_groups.values().map(|group| u64::from(group.count)).sum();
        violations.require(
            1 << (32 - config.network.cidr_or_default().prefix_len()) >= nodes + SPARE_ADDRESSES,
            &["network", "cidr"],
            format!("this range is too small for {nodes} nodes, a router and a load balancer"),
            "use a shorter prefix",
        );
        return;
    };
    violations.require(
        own.dns_servers.is_empty(),
        &path("dnsServers"),
        "an existing subnet is never changed",
        "remove it, and set the servers on the subnet",
    );
    violations.require(
        is_uuid(&existing.id),
        &["network", "existing", "id"],
        "this is no network's id",
        "take it from `openstack network list`",
    );
    violations.require(
        matches!(existing.subnets.as_slice(), [only] if is_uuid(only)),
        &["network", "existing", "subnets"],
        "this is not the id of one subnet",
        "take one from `openstack subnet list`: it spans all zones",
    );
}

/// A tag is metadata to Nova and Cinder, and the text `KEY=VALUE` to Neutron and Glance.
fn check_tags(tags: &TagSet, violations: &mut Violations) {
    violations.require(
        tags.count() <= MOST_TAGS,
        &tags.path,
        "Neutron does not take so many tags",
        format!("use at most {MOST_TAGS}"),
    );
    for (key, value) in tags.own {
        let (path, is_key) =
            (tags.path_of(key), |letter: char| letter.is_ascii_alphanumeric() || "-_:. ".contains(letter));
        violations.require(
            only(key, 1..=LONGEST_TEXT, is_key) && key.trim() == key,
            &path,
            "Nova does not take this key",
            "use letters, digits, inner spaces and `-_:.`",
        );
        violations.require(
            !key.starts_with("cctl:") && !["attached_mode", "readonly"].contains(&key.as_str()),
            &path,
            "cctl or Cinder sets this key",
            "choose another",
        );
        // The services' databases hold no character of four bytes.
        let is_stored = |letter: char| !letter.is_control() && letter.len_utf8() < 4 && letter != ',';
        violations.require(
            only(&format!("{key}={value}"), 1..=LONGEST_TEXT, is_stored) && value.trim_end() == value,
            &path,
            "Neutron does not take this tag",
            format!(
                "keep KEY=VALUE within {LONGEST_TEXT} characters, without commas, emoji or a space at the end"
            ),
        );
    }
}

#[cfg(test)]
mod tests {
    const ID: &str = "0b39cabc-4dc3-2d85-a546-10dcc09e7cb9";

    fn flawed(name: &str, own: &str, group: &str, more: &str) -> Vec<String> {
        let text = format!(
            "{{ version: v1, name: {name}, provider: {{ openstack: {{ region: r, {own} }} }},
               nodeGroups: {{ a: {{ role: control-plane, count: 3, instanceType: t }},
                              b: {{ role: worker, count: 4, instanceType: t, {group} }} }}, {more} }}"
        );
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        crate::check(&config).iter().map(|violation| violation.path.join(".")).collect()
    }

    #[test]
    fn each_limit_names_its_key() {
        let existing =
            |subnets: &str| format!("network: {{ existing: {{ id: {ID}, subnets: [{subnets}] }} }}");
        assert_eq!(
            flawed(&"a".repeat(31), "image: 'https://a/b.img?c'", "image: Ubuntu 24.04", &existing(ID)),
            [""; 0]
        );
        assert_eq!(flawed(&"a".repeat(32), "", "", ""), ["name"]);
        for (own, group, more, key) in [
            ("image: 'https://me:pw@a/b.img'", "", "", "provider.openstack.image"),
            ("", "image: 'https://a/b.raw.xz'", "", "nodeGroups.b.image"),
            ("", "image: 'file:///b.img'", "", "nodeGroups.b.image"),
            ("", "spot: true", "", "nodeGroups.b.spot"),
            ("", "autoscaling: { min: 1, max: 5 }", "", "nodeGroups.b.autoscaling"),
            ("", "", "network: { cidr: 10.0.0.0/28 }", "network.cidr"),
            ("", "", &existing("a-name"), "network.existing.subnets"),
            ("dnsServers: [192.0.2.1]", "", &existing(ID), "provider.openstack.dnsServers"),
            ("", "", "tags: { a/b: c }", "tags.a/b"),
            ("", "", "tags: { 'cctl:uid': c }", "tags.cctl:uid"),
            ("", "", "tags: { a: 'b,c' }", "tags.a"),
            ("", "", &format!("tags: {{ a: {} }}", "b".repeat(254)), "tags.a"),
        ] {
            assert_eq!(flawed("a", own, group, more), [key]);
        }
    }
}
