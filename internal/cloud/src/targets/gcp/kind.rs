//! The kinds of resources that a cluster can have.

use serde::de::DeserializeOwned;

use super::api::Api;
use super::ownership_tag::{LABEL, OwnershipTag};
use super::service::COMPUTE;
use crate::Result;

/// Those outside Compute Engine, and those that are part of another resource.
pub(super) const MEMBERSHIP: &str = "instance group membership";
pub(super) const NAT: &str = "Cloud NAT";
pub(super) const DNS_RECORD: &str = "DNS record";
pub(super) const DNS_ZONE: &str = "DNS zone";
pub(super) const BINDING: &str = "role binding";
pub(super) const ROLE: &str = "role";
pub(super) const SERVICE_ACCOUNT: &str = "service account";
pub(super) const POOL: &str = "workload identity pool";
pub(super) const POOL_PROVIDER: &str = "workload identity pool provider";

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Global,
    Region,
    /// Zones, and for some kinds the region too.
    Zones,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct ResourceKind {
    pub name: &'static str,
    collection: &'static str,
    scope: Scope,
    /// How the provider's types for it end. Empty if the templates make none.
    pub type_ending: &'static str,
}

const fn kind(
    name: &'static str,
    collection: &'static str,
    scope: Scope,
    type_ending: &'static str,
) -> ResourceKind {
    ResourceKind { name, collection, scope, type_ending }
}

pub(super) const MANAGED_GROUP: ResourceKind =
    kind("managed instance group", "instanceGroupManagers", Scope::Zones, "_instance_group_manager");
pub(super) const INSTANCE: ResourceKind = kind("instance", "instances", Scope::Zones, "_instance");
pub(super) const FORWARDING_RULE: ResourceKind =
    kind("forwarding rule", "forwardingRules", Scope::Region, "_forwarding_rule");
pub(super) const BACKEND_SERVICE: ResourceKind =
    kind("backend service", "backendServices", Scope::Region, "_backend_service");
pub(super) const TARGET_POOL: ResourceKind = kind("target pool", "targetPools", Scope::Region, "");
pub(super) const GROUP: ResourceKind =
    kind("instance group", "instanceGroups", Scope::Zones, "_instance_group");
const HEALTH_CHECK: ResourceKind = kind("health check", "healthChecks", Scope::Region, "_health_check");
pub(super) const GLOBAL_HEALTH_CHECK: ResourceKind = kind("health check", "healthChecks", Scope::Global, "");
pub(super) const HTTP_HEALTH_CHECK: ResourceKind =
    kind("health check", "httpHealthChecks", Scope::Global, "");
const TEMPLATE: ResourceKind =
    kind("instance template", "instanceTemplates", Scope::Global, "_instance_template");
pub(super) const DISK: ResourceKind = kind("disk", "disks", Scope::Zones, "");
pub(super) const SNAPSHOT: ResourceKind = kind("snapshot", "snapshots", Scope::Global, "");
pub(super) const ROUTE: ResourceKind = kind("route", "routes", Scope::Global, "");
pub(super) const ROUTER: ResourceKind = kind("router", "routers", Scope::Region, "_router");
pub(super) const ADDRESS: ResourceKind = kind("address", "addresses", Scope::Region, "_address");
pub(super) const FIREWALL: ResourceKind = kind("firewall rule", "firewalls", Scope::Global, "_firewall");
pub(super) const SUBNETWORK: ResourceKind = kind("subnetwork", "subnetworks", Scope::Region, "_subnetwork");
pub(super) const NETWORK: ResourceKind = kind("network", "networks", Scope::Global, "_network");

/// Compute Engine's, in an order in which they can be removed.
pub(super) const ALL: &[ResourceKind] = &[
    MANAGED_GROUP,
    ROUTE,
    INSTANCE,
    FORWARDING_RULE,
    BACKEND_SERVICE,
    TARGET_POOL,
    GROUP,
    HEALTH_CHECK,
    GLOBAL_HEALTH_CHECK,
    HTTP_HEALTH_CHECK,
    TEMPLATE,
    DISK,
    SNAPSHOT,
    ROUTER,
    ADDRESS,
    FIREWALL,
    SUBNETWORK,
    NETWORK,
];

impl ResourceKind {
    /// Anyone's. With an ownership tag, the long lists are narrowed down to what may have it.
    pub async fn list<T: DeserializeOwned>(
        self,
        api: &Api,
        ownership: Option<&OwnershipTag>,
    ) -> Result<Vec<T>> {
        let filter = ownership.and_then(|ownership| match self {
            INSTANCE | TEMPLATE => Some(format!("name eq {}-.*", ownership.name)),
            DISK | SNAPSHOT => Some(format!("labels.{LABEL}=\"{}\"", ownership.uid)),
            _ => None,
        });
        let scope = match self.scope {
            Scope::Global => "global".to_owned(),
            Scope::Region => format!("regions/{}", api.region),
            Scope::Zones => {
                return api
                    .list_aggregated(self.collection, filter.as_deref(), |scope| api.is_in_region(scope))
                    .await;
            }
        };
        api.list(COMPUTE, &api.path(&format!("{scope}/{}", self.collection)), filter.as_deref()).await
    }
}
