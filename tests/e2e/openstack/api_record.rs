//! `network.dns` in Designate.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::designate::Designate;
use super::site;
use crate::testbed::dns_zone::{DOMAIN, Zone, life_of_the_record};
use crate::testbed::{Engine, Gate};

impl Zone for Designate {
    fn contents(&self) -> BTreeMap<String, String> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let record =
            |set: &Value| (text(&set["name"]).replace(&format!(".{DOMAIN}."), ""), text(&set["records"][0]));
        self.sets.lock().unwrap().values().map(record).collect()
    }

    fn point(&self, label: &str, address: &str) {
        let name = format!("{label}.{DOMAIN}.");
        if let Some(set) = self.sets.lock().unwrap().values_mut().find(|set| set["name"] == name) {
            set["records"] = json!([address]);
            return;
        }
        assert_eq!(self.add(json!({ "name": name, "type": "A", "records": [address] })).0, 202);
    }

    fn withhold_change(&self) -> Gate {
        self.trap.lock().unwrap().insert(Gate::default()).clone()
    }
}

#[test]
#[ignore = "slow: tests/run.sh --target openstack"]
fn the_record_follows_the_config_and_others_records_stay() {
    let site = site(Engine::Tofu);
    let zone = Designate::start(&site.cloud.relay.host);
    life_of_the_record(site, zone.as_ref());
}
