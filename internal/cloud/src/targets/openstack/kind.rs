//! The kinds of resources that a cluster has, and where each has its ownership tag.

use cctl_engine::Address;

use super::answers::Resource;
use super::api::{Api, Service};
use crate::Result;

/// The field that holds the ownership tag. Each is set in the very call that makes the resource.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TagField {
    Name,
    Description,
    Metadata,
    Tags,
}

#[derive(PartialEq, Eq)]
pub(super) struct ResourceKind {
    pub name: &'static str,
    pub service: Service,
    pub path: &'static str,
    /// The key of its list in an answer.
    key: &'static str,
    tag_field: TagField,
    /// The templates' type for it.
    terraform: &'static str,
}

macro_rules! kinds {
    ($($constant:ident: $name:literal, $service:ident, $path:literal, $key:literal, $field:ident, $terraform:literal;)*) => {
        $(pub(super) const $constant: &ResourceKind = &ResourceKind {
            name: $name, service: Service::$service, path: $path, key: $key, tag_field: TagField::$field, terraform: $terraform,
        };)*

        /// In an order in which they can be removed.
        pub(super) const KINDS: &[&ResourceKind] = &[$($constant),*];
    };
}

kinds! {
    SERVER: "instance", Compute, "servers", "servers", Metadata, "compute_instance_v2";
    SERVER_GROUP: "server group", Compute, "os-server-groups", "server_groups", Name, "compute_servergroup_v2";
    FLOATING_IP: "floating IP", Network, "floatingips", "floatingips", Description, "networking_floatingip_v2";
    BALANCER: "load balancer", LoadBalancer, "lbaas/loadbalancers", "loadbalancers", Description, "lb_loadbalancer_v2";
    LISTENER: "listener", LoadBalancer, "lbaas/listeners", "listeners", Name, "lb_listener_v2";
    POOL: "pool", LoadBalancer, "lbaas/pools", "pools", Name, "lb_pool_v2";
    MONITOR: "health monitor", LoadBalancer, "lbaas/healthmonitors", "healthmonitors", Name, "lb_monitor_v2";
    SNAPSHOT: "snapshot", Volume, "snapshots", "snapshots", Description, "";
    VOLUME: "volume", Volume, "volumes", "volumes", Description, "blockstorage_volume_v3";
    IMAGE: "image", Image, "images", "images", Tags, "images_image_v2";
    PORT: "port", Network, "ports", "ports", Description, "networking_port_v2";
    RULE: "security group rule", Network, "security-group-rules", "security_group_rules", Description, "networking_secgroup_rule_v2";
    GROUP: "security group", Network, "security-groups", "security_groups", Description, "networking_secgroup_v2";
    ROUTER: "router", Network, "routers", "routers", Description, "networking_router_v2";
    SUBNET: "subnet", Network, "subnets", "subnets", Description, "networking_subnet_v2";
    NETWORK: "network", Network, "networks", "networks", Description, "networking_network_v2";
}

/// Members are listed by pool.
pub(super) const MEMBER: &ResourceKind =
    &ResourceKind { name: "pool member", key: "members", terraform: "lb_member_v2", ..*POOL };

impl ResourceKind {
    /// All of the project's. An administrator would else get those of every project.
    pub async fn list(&self, api: &Api) -> Result<Vec<Resource>> {
        let (path, query) = match self.service {
            Service::Network | Service::LoadBalancer => (self.path.to_owned(), Some("project_id")),
            Service::Image => (self.path.to_owned(), Some("owner")),
            Service::Dns => (self.path.to_owned(), None),
            _ if self == SERVER_GROUP => (self.path.to_owned(), None),
            Service::Compute | Service::Volume => (format!("{}/detail", self.path), None),
        };
        let query = query.map(|name| (name, api.project.as_str()));
        api.list(self.service, &path, self.key, query.as_slice()).await
    }

    /// The address in an ownership tag, which is `cctl:UID TYPE.NAME`, with `[0]` or `:KEY` if it has one.
    pub fn address(&self, item: &Resource, uid: &str) -> Option<Address> {
        let start = format!("cctl:{uid} ");
        let tag = match self.tag_field {
            TagField::Name => item.name.as_deref(),
            TagField::Description => item.description.as_deref(),
            TagField::Metadata => item.metadata("cctl:mark"),
            TagField::Tags => item.tags.iter().map(String::as_str).find(|tag| tag.starts_with(&start)),
        };
        let address = tag?.strip_prefix(&start)?;
        // A resource of another kind, such as a volume's snapshot, may have a copy of the tag.
        crate::ownership_tag::address(address)
            .filter(|_| address.starts_with(&format!("openstack_{}.", self.terraform)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_whole_tag_of_this_cluster_and_kind_gives_an_address() {
        let address = |kind: &ResourceKind, tag: &str| {
            let item = serde_json::from_value(json!({ "id": "a", "description": tag, "tags": ["a=b", tag] }))
                .unwrap();
            kind.address(&item, "0123abcd").map(|address| address.to_string())
        };
        let rule = "cctl:0123abcd openstack_networking_secgroup_rule_v2.ingress:api-0.0.0.0/0";
        assert_eq!(
            address(RULE, rule).unwrap(),
            r#"openstack_networking_secgroup_rule_v2.ingress["api-0.0.0.0/0"]"#
        );
        let port = "cctl:0123abcd openstack_networking_port_v2.api[0]";
        assert_eq!(address(PORT, port).unwrap(), "openstack_networking_port_v2.api[0]");
        assert!(address(IMAGE, "cctl:0123abcd openstack_images_image_v2.nodes:k").is_some());

        assert_eq!(address(PORT, &port.replace("abcd", "abce")), None);
        assert_eq!(address(PORT, &format!("copy of {port}")), None);
        assert_eq!(address(PORT, &format!("{port} }} x {{")), None);
        assert_eq!(address(SNAPSHOT, "cctl:0123abcd openstack_blockstorage_volume_v3.workers:a-0"), None);
    }
}
