//! The quotas that a cluster on AWS runs into first: vCPUs, Elastic IP addresses and VPCs.

use futures_util::future::join_all;

use super::answers::{AccountAttribute, ElasticIp, Instance, Vpc};
use super::nat;
use crate::aws::api::Api;
use crate::preflight::rules::{self, Quota};
use crate::preflight::{Code, Demand, Finding, Input, attempt};

const PERMISSIONS: &str = "servicequotas:GetServiceQuota and ec2:Describe*";

/// Instance families whose vCPUs count together.
struct Class {
    name: &'static str,
    /// The letters that a type's name starts with, up to its generation.
    families: &'static [&'static str],
    on_demand: &'static str,
    spot: &'static str,
}

const CLASSES: [Class; 6] = [
    Class {
        name: "Standard",
        families: &["a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"],
        on_demand: "L-1216C47A",
        spot: "L-34B43A08",
    },
    Class { name: "F", families: &["f"], on_demand: "L-74FC7D96", spot: "L-88CF9481" },
    Class { name: "G and VT", families: &["g", "gr", "vt"], on_demand: "L-DB2E81BA", spot: "L-3819A6DF" },
    Class { name: "Inf", families: &["inf"], on_demand: "L-1945791B", spot: "L-B5D1601B" },
    Class { name: "P", families: &["p"], on_demand: "L-417A185B", spot: "L-7212CCBC" },
    Class { name: "X", families: &["x"], on_demand: "L-7295265B", spot: "L-E3A00192" },
];

impl Class {
    fn has(&self, instance_type: &str) -> bool {
        self.families
            .contains(&instance_type.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default())
    }
}

/// `vcpus` gives those of an instance type.
pub(super) async fn check_vcpus(
    api: &Api,
    input: &Input<'_>,
    vcpus: &(dyn Fn(&str) -> Option<u64> + Sync),
) -> Vec<Finding> {
    let mut checks = Vec::new();
    for class in &CLASSES {
        for is_spot in [false, true] {
            let demand = input.peak_demand(|node| {
                let name = &node.hardware.instance_type;
                if node.spot == is_spot && class.has(name) { vcpus(name) } else { Some(0) }
            });
            checks.extend(demand.map(|demand| check_class(api, class, is_spot, demand)));
        }
    }
    join_all(checks).await.concat()
}

async fn check_class(api: &Api, class: &Class, is_spot: bool, demand: Demand) -> Vec<Finding> {
    let (name, code) = match is_spot {
        true => (format!("All {} Spot Instance Requests", class.name), class.spot),
        false => (format!("Running On-Demand {} instances", class.name), class.on_demand),
    };
    let check = async {
        let limit = api.quota("ec2", code).await?;
        let filter = [("Filter.1.Name", "instance-state-name"), ("Filter.1.Value.1", "running")];
        let instances = api.list::<Instance>(&filter).await?;
        // Instances on Dedicated Hosts and in Capacity Blocks have quotas of their own.
        let counts = |instance: &&Instance| {
            class.has(&instance.instance_type)
                && instance.instance_lifecycle.as_deref() == is_spot.then_some("spot")
                && instance.placement.iter().all(|placement| placement.tenancy.as_deref() != Some("host"))
        };
        let vcpus = |instance: &Instance| {
            instance.cpu_options.as_ref().map(|cpu| cpu.core_count * cpu.threads_per_core)
        };
        let used = instances.iter().filter(counts).filter_map(vcpus).sum();
        Ok(vec![judge(&name, code, "vCPUs", limit, used, &demand)])
    };
    attempt(Code::Quota, &format!("the quota \"{name}\""), PERMISSIONS, check).await
}

pub(super) async fn check_network(api: &Api, account: &str, input: &Input<'_>) -> Vec<Finding> {
    // Each NAT gateway has one address.
    let existing = input.running.map(|running| nat::zones(running.pins)).unwrap_or_default();
    let key = match input.running.and_then(|running| running.pins.nat_zone()) {
        Some(_) => "network.natGateways".to_owned(),
        None => format!("nodeGroups.{}.zones", input.config.control_plane().0),
    };
    let addresses = Demand::fixed(nat::zones(input.pins).difference(&existing).count() as u64, key);
    let check_addresses = async {
        const CODE: &str = "L-0263D0A3";
        let Some(demand) = addresses else { return Ok(Vec::new()) };
        let limit = match api.quota("ec2", CODE).await {
            Ok(limit) => limit,
            // EC2 reports this one quota too, and needs no further permission for that.
            Err(error) => address_attribute(api).await?.ok_or(error)?,
        };
        let all = api.list::<ElasticIp>(&[]).await?;
        // Addresses that users bring, or that a service manages, do not count.
        let counts = |address: &&ElasticIp| {
            address.public_ipv4_pool.as_ref().is_none_or(|pool| pool == "amazon")
                && address.service_managed.is_none()
        };
        let used = all.iter().filter(counts).count() as u64;
        Ok(vec![judge("EC2-VPC Elastic IPs", CODE, "addresses", limit, used, &demand)])
    };
    let check_vpcs = async {
        const CODE: &str = "L-F678F1CE";
        let Some(demand) = Demand::fixed(input.creates_network().into(), "network.existing") else {
            return Ok(Vec::new());
        };
        let limit = api.quota("vpc", CODE).await?;
        let all = api.list::<Vpc>(&[]).await?;
        let used = all.iter().filter(|vpc| vpc.owner_id == account).count() as u64;
        Ok(vec![judge("VPCs per Region", CODE, "VPCs", limit, used, &demand)])
    };
    let (addresses, vpcs) = tokio::join!(
        attempt(Code::Quota, "the quota of Elastic IP addresses", PERMISSIONS, check_addresses),
        attempt(Code::Quota, "the quota of VPCs", PERMISSIONS, check_vpcs),
    );
    [addresses, vpcs].concat()
}

async fn address_attribute(api: &Api) -> crate::Result<Option<u64>> {
    let attributes = api.list::<AccountAttribute>(&[]).await?;
    let found = attributes.iter().find(|attribute| attribute.attribute_name == "vpc-max-elastic-ips");
    Ok(found.and_then(|attribute| attribute.attribute_value_set.first()?.attribute_value.parse().ok()))
}

fn judge(name: &str, code: &str, unit: &str, limit: u64, used: u64, demand: &Demand) -> Finding {
    let how_to_raise = &format!("raise {code} in Service Quotas");
    rules::quota(&Quota { name, unit, limit, used, how_to_raise }, demand)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_type_counts_by_all_letters_of_its_family() {
        let class = |name| CLASSES.iter().find(|class| class.has(name)).map_or("", |class| class.name);
        let types = [
            "m6i.large",
            "is4gen.large",
            "inf2.xlarge",
            "g5.xlarge",
            "mac2.metal",
            "dl1.24xlarge",
            "trn1.2xlarge",
        ];
        assert_eq!(types.map(class), ["Standard", "Standard", "Inf", "G and VT", "", "", ""]);
    }
}
