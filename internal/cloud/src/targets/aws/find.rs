//! Listing what has a stack's ownership tag.
//!
//! Each service is asked directly. The tagging API would take one call, but lags behind, and goes
//! on listing what has been deleted.

use std::collections::BTreeMap;

use cctl_engine::{Address, Import};
use futures_util::FutureExt;
use futures_util::future::try_join_all;

use super::answers::{
    Balancer, ClassicBalancer, ElasticIp, InlinePolicy, Instance, InstanceProfile, Interface,
    InternetGateway, LaunchTemplate, Listener, NatGateway, Role, RouteTable, Rule, ScalingGroup,
    SecurityGroup, Snapshot, Subnet, TagDescription, Tagged, TargetGroup, Volume, Vpc,
};
use super::kind;
use super::ownership_tag::{self, OwnershipTag};
use crate::aws::api::{Api, Listed, Parameters};
use crate::{Found, Identity, NodeIdentities, Removal, Result};

/// `DescribeTags` takes at most this many load balancers or target groups.
const TAG_BATCH: usize = 20;
const POLICIES: [&str; 5] = ["autoscaler", "cloud-controller", "disk-driver", "image-pull", "isolation"];

pub(super) async fn cluster(api: &Api, identity: &Identity) -> Result<Vec<Found>> {
    let finder = Finder { api, ownership: OwnershipTag::new(identity) };
    // In the order of removal.
    let listings = [
        finder.nodes().boxed(),
        finder.load_balancers().boxed(),
        classic_balancers(api, identity).boxed(),
        finder.balancing::<TargetGroup>(kind::TARGET_GROUP, &[]).boxed(),
        finder.ec2(kind::LAUNCH_TEMPLATE, plain::<LaunchTemplate>).boxed(),
        finder.ec2(kind::NAT_GATEWAY, nat_gateway).boxed(),
        finder.ec2(kind::ADDRESS, plain::<ElasticIp>).boxed(),
        finder.ec2(kind::INTERFACE, interface).boxed(),
        finder.ec2(kind::VOLUME, volume).boxed(),
        finder
            .ec2(kind::SNAPSHOT, |found, _: &Snapshot| vec![Found { removal: Removal::OnRequest, ..found }])
            .boxed(),
        finder.ec2(kind::RULE, |found, _: &Rule| vec![indirect(found)]).boxed(),
        finder.ec2(kind::SECURITY_GROUP, plain::<SecurityGroup>).boxed(),
        finder.routing().boxed(),
        finder.ec2(kind::INTERNET_GATEWAY, plain::<InternetGateway>).boxed(),
        finder.ec2(kind::VPC, plain::<Vpc>).boxed(),
    ];
    Ok(try_join_all(listings).await?.concat())
}

pub(super) async fn classic_balancers(api: &Api, identity: &Identity) -> Result<Vec<Found>> {
    let finder = Finder { api, ownership: OwnershipTag::new(identity) };
    finder.balancing::<ClassicBalancer>(kind::CLASSIC_LOAD_BALANCER, &[]).await
}

/// IAM's lists hold no tags, so there the end of the path says whose a resource is.
pub(super) async fn iam(api: &Api, identity: &Identity) -> Result<Vec<Found>> {
    let (own_path, prefix) = (format!("/cctl/{}/", identity.uid), format!("{}-", identity.full_name()));
    let found = |kind, resource, path: String, id: String| {
        let key = id.strip_prefix(&prefix);
        let adoption = key.map(|key| Import { address: Address::keyed(resource, key), id: id.clone() });
        path.ends_with(&own_path).then_some(Found { kind, id, adoption, removal: Removal::Direct })
    };
    let largest_page = [("MaxItems", "1000")];
    let (profiles, roles) =
        tokio::try_join!(api.list::<InstanceProfile>(&largest_page), api.list::<Role>(&largest_page))?;
    let profiles = profiles.into_iter().filter_map(|profile| {
        found(
            kind::INSTANCE_PROFILE,
            "aws_iam_instance_profile.nodes",
            profile.path,
            profile.instance_profile_name,
        )
    });
    let mut all: Vec<_> = profiles.collect();
    for role in roles
        .into_iter()
        .filter_map(|role| found(kind::ROLE, "aws_iam_role.nodes", role.path, role.role_name))
    {
        all.extend(policies(api, &role).await?);
        all.push(role);
    }
    Ok(all)
}

/// The inline policies that the template gives to a role. Others' are not adopted.
async fn policies(api: &Api, role: &Found) -> Result<Vec<Found>> {
    let Some(key) = role.adoption.as_ref().and_then(|import| import.address.key()) else {
        return Ok(Vec::new());
    };
    let mut names = api.list_if_present::<InlinePolicy>(&[("RoleName", &role.id)]).await?;
    names.retain(|InlinePolicy(name)| POLICIES.contains(&name.as_str()));
    let policy = |InlinePolicy(name)| {
        let (address, id) = (
            Address::keyed("aws_iam_role_policy.nodes", &format!("{key}/{name}")),
            format!("{}:{name}", role.id),
        );
        Found {
            kind: kind::POLICY,
            id: id.clone(),
            adoption: Some(Import { address, id }),
            removal: Removal::Indirect,
        }
    };
    Ok(names.into_iter().map(policy).collect())
}

pub(super) async fn nodes_using(api: &Api, identities: &NodeIdentities) -> Result<Vec<String>> {
    let instances = api.list::<Instance>(&[("MaxResults", "1000")]).await?;
    let using = instances.into_iter().filter(|instance| {
        let profile = instance
            .iam_instance_profile
            .as_ref()
            .and_then(|profile| profile.arn.as_ref()?.rsplit('/').next());
        instance.instance_state.name != "terminated"
            && identities.values().any(|name| Some(name.as_str()) == profile)
    });
    Ok(using.map(|instance| instance.instance_id).collect())
}

struct Finder<'a> {
    api: &'a Api,
    ownership: OwnershipTag,
}

impl Finder<'_> {
    /// Lists one kind of EC2 resource. `judge` says what each of the cluster's amounts to.
    async fn ec2<T: Tagged>(
        &self,
        kind: &'static str,
        judge: impl Fn(Found, &T) -> Vec<Found>,
    ) -> Result<Vec<Found>> {
        let mut items = BTreeMap::new();
        // Filters only combine by "and", so each tag takes a call.
        for (key, value) in self.ownership.tags_on(kind) {
            let filter = [("Filter.1.Name", &*format!("tag:{key}")), ("Filter.1.Value.1", value)];
            // Without an owner, EC2 would search all public snapshots too.
            let owner = (kind == kind::SNAPSHOT).then_some(("Owner.1", "self"));
            let listed = self.api.list::<T>(&[&filter, owner.as_slice()].concat()).await?;
            items.extend(listed.into_iter().map(|item| (item.id().to_owned(), item)));
        }
        let owned = items
            .iter()
            .filter_map(|(id, item)| Some(judge(self.ownership.found(kind, id, item.tags())?, item)));
        Ok(owned.flatten().collect())
    }

    async fn nodes(&self) -> Result<Vec<Found>> {
        let by_uid = format!("tag:{}", ownership_tag::UID);
        let filter = [
            ("Filters.member.1.Name", by_uid.as_str()),
            ("Filters.member.1.Values.member.1", &self.ownership.uid),
        ];
        let listed = self.api.list::<ScalingGroup>(&filter).await?;
        let groups: Vec<_> = listed
            .iter()
            .filter_map(|group| {
                let found =
                    self.ownership.found(kind::SCALING_GROUP, &group.auto_scaling_group_name, &group.tags)?;
                Some(if group.status.as_deref().is_none_or(str::is_empty) { found } else { going(found) })
            })
            .collect();
        let judge = |found, instance: &Instance| {
            let owner = instance.tag_set.by_key().get("aws:autoscaling:groupName").copied();
            match instance.instance_state.name.as_str() {
                "terminated" => vec![],
                "shutting-down" => vec![going(found)],
                _ if groups.iter().any(|group| Some(group.id.as_str()) == owner) => vec![indirect(found)],
                _ => vec![found],
            }
        };
        let instances = self.ec2(kind::INSTANCE, judge).await?;
        Ok([groups, instances].concat())
    }

    async fn load_balancers(&self) -> Result<Vec<Found>> {
        let mut found = self.balancing::<Balancer>(kind::LOAD_BALANCER, &[]).await?;
        for own in found.clone().iter().filter(|found| found.adoption.is_some()) {
            let listeners =
                self.balancing::<Listener>(kind::LISTENER, &[("LoadBalancerArn", &own.id)]).await?;
            found.extend(listeners.into_iter().map(indirect));
        }
        Ok(found)
    }

    /// Load balancing lists no tags and filters by none, so they are fetched for all that it lists.
    async fn balancing<T: Listed + AsRef<str> + Sync>(
        &self,
        kind: &'static str,
        parameters: &Parameters<'_>,
    ) -> Result<Vec<Found>> {
        let asked = if kind == kind::CLASSIC_LOAD_BALANCER { "LoadBalancerNames" } else { "ResourceArns" };
        let names: Vec<_> = (1..=TAG_BATCH).map(|number| format!("{asked}.member.{number}")).collect();
        let mut found = Vec::new();
        for batch in self.api.list::<T>(parameters).await?.chunks(TAG_BATCH) {
            let ids: Vec<_> =
                names.iter().zip(batch).map(|(name, id)| (name.as_str(), id.as_ref())).collect();
            let described = self.api.list_from::<TagDescription>(T::SERVICE, &ids).await?;
            found.extend(
                described
                    .iter()
                    .filter_map(|item| self.ownership.found(kind, &item.resource_arn, &item.tags)),
            );
        }
        Ok(found)
    }

    async fn routing(&self) -> Result<Vec<Found>> {
        let subnets = self.ec2(kind::SUBNET, plain::<Subnet>).await?;
        let tables = self.ec2(kind::ROUTE_TABLE, |found, table| route_table(found, table, &subnets)).await?;
        Ok([tables, subnets].concat())
    }
}

/// Routes and associations take no tags. They get their addresses from their table and subnet.
fn route_table(found: Found, table: &RouteTable, subnets: &[Found]) -> Vec<Found> {
    let renamed = |owner: &Found, resource_type: &str, id: String| {
        let (_, name) = owner.adoption.as_ref()?.address.as_str().split_once('.')?;
        Some(Import { address: Address::new(format!("{resource_type}.{name}")), id })
    };
    let mut all = Vec::new();
    if table.route_set.iter().any(|route| route.is_default()) {
        // The provider ends a route's id with the CRC-32 of its destination.
        let id = format!("r-{}1080289494", found.id);
        let adoption = renamed(&found, "aws_route", format!("{}_0.0.0.0/0", found.id));
        all.push(Found { kind: kind::ROUTE, id, adoption, removal: Removal::Indirect });
    }
    for association in table.association_set.iter() {
        if let Some(subnet) = subnets.iter().find(|subnet| Some(&subnet.id) == association.subnet_id.as_ref())
        {
            let id = association.route_table_association_id.clone();
            let adoption =
                renamed(subnet, "aws_route_table_association", format!("{}/{}", subnet.id, found.id));
            all.push(Found { kind: kind::ASSOCIATION, id, adoption, removal: Removal::Indirect });
        }
    }
    all.push(found);
    all
}

fn plain<T>(found: Found, _: &T) -> Vec<Found> {
    vec![found]
}

fn indirect(found: Found) -> Found {
    Found { removal: Removal::Indirect, ..found }
}

fn going(found: Found) -> Found {
    Found { adoption: None, ..indirect(found) }
}

fn nat_gateway(found: Found, gateway: &NatGateway) -> Vec<Found> {
    match gateway.state.as_str() {
        // AWS itself deletes one that has failed.
        "deleted" | "failed" => vec![],
        "deleting" => vec![going(found)],
        _ => vec![found],
    }
}

fn interface(found: Found, interface: &Interface) -> Vec<Found> {
    let has_owner =
        interface.requester_managed || interface.attachment.iter().any(|own| own.delete_on_termination);
    vec![if has_owner { indirect(found) } else { found }]
}

fn volume(found: Found, volume: &Volume) -> Vec<Found> {
    match volume.status.as_str() {
        "deleted" => vec![],
        "deleting" => vec![going(found)],
        _ if volume.attachment_set.iter().any(|own| own.delete_on_termination) => vec![indirect(found)],
        _ => vec![Found { removal: Removal::OnRequest, ..found }],
    }
}
