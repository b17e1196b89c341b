//! `network.dns`, in both of Azure's DNS services.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::arm::Arm;
use super::{assert_permissions_are_documented, group_id, site};
use crate::testbed::dns_zone::{DOMAIN, Zone, key, life_of_the_record};
use crate::testbed::{Engine, Gate, Site, scenarios};

struct DnsZone {
    arm: Arc<Arm>,
    id: String,
    /// The two services spell this property differently.
    values: &'static str,
}

impl DnsZone {
    /// It is in a group of its own.
    fn create(site: &Site<Arm>, kind: &str, values: &'static str) -> Self {
        let group = site.cloud.put(&group_id("Names"), json!({}));
        let id = format!("{group}/providers/Microsoft.Network/{kind}/{DOMAIN}");
        Self { arm: site.cloud.clone(), id: site.cloud.put(&id, json!({ "location": "global" })), values }
    }
}

impl Zone for DnsZone {
    fn contents(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let record =
            |set: &Value| (text(&set["name"]), text(&set["properties"][self.values][0]["ipv4Address"]));
        self.arm.all("a").iter().map(record).collect()
    }

    fn point(&self, label: &str, address: &str) {
        let set = json!({ "etag": "theirs", "properties": { self.values: [{ "ipv4Address": address }] } });
        self.arm.put(&format!("{}/A/{label}", self.id), set);
    }

    fn withhold_change(&self) -> Gate {
        self.arm.withhold(|request| request.path.contains("/A/"))
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn the_record_follows_the_config_and_others_records_stay() {
    let site = site(Engine::Tofu);
    let zone = DnsZone::create(&site, "dnszones", "ARecords");
    life_of_the_record(site, &zone);
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn a_private_zone_gets_the_address_of_a_private_cluster() {
    let mut site = site(Engine::Terraform);
    let zone = DnsZone::create(&site, "privateDnsZones", "aRecords");
    site.reset_baseline();
    site.append(&key("api").replace("{ dns", "{ internalLoadBalancer: true, dns"));

    let outputs = scenarios::create(&site);
    assert_eq!(zone.contents(), [("api".to_owned(), outputs.internal_endpoint)].into());

    scenarios::terminate(&scenarios::attach(&site), &Default::default());
    assert_permissions_are_documented(&site);
}
