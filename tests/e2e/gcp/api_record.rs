//! `network.dns` in Cloud DNS.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::google::Google;
use super::site;
use crate::testbed::dns_zone::{DOMAIN, Zone, life_of_the_record};
use crate::testbed::{Engine, Gate};

const ZONES: &str = "/dns/v1/projects/dummy-project/managedZones";

/// The zone `names`.
struct ManagedZone(Arc<Google>);

impl Zone for ManagedZone {
    fn contents(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let record =
            |set: &Value| (text(&set["name"]).replace(&format!(".{DOMAIN}."), ""), text(&set["rrdatas"][0]));
        self.0.all("/names/rrsets/").iter().map(record).collect()
    }

    fn point(&self, label: &str, address: &str) {
        let name = format!("{label}.{DOMAIN}.");
        let set = json!({ "name": name, "type": "A", "ttl": 300, "rrdatas": [address] });
        let change =
            json!({ "deletions": self.0.all(&format!("/names/rrsets/{name}/A")), "additions": [set] });
        self.0.post(&format!("{ZONES}/names/changes"), change);
    }

    fn withhold_change(&self) -> Gate {
        self.0.withhold("/names/changes")
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn the_record_follows_the_config_and_others_records_stay() {
    let site = site(Engine::Tofu);
    site.cloud.post(ZONES, json!({ "name": "names", "dnsName": format!("{DOMAIN}.") }));
    let zone = ManagedZone(site.cloud.clone());
    life_of_the_record(site, &zone);
}
