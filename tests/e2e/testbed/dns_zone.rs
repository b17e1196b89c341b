//! What must hold of `network.dns` on every target that has it. Each step is judged by the zone's own contents.

use std::collections::BTreeMap;

use cctl_lifecycle::Code;

use super::{Cloud, Gate, Site, scenarios};

pub const DOMAIN: &str = "example.test";
const ELSEWHERE: &str = "198.51.100.7";

/// A zone for `DOMAIN`, as its owner reaches it. A label is a name within it.
pub trait Zone {
    /// The target of each A record, by its label.
    fn contents(&self) -> BTreeMap<String, String>;

    /// Makes or overwrites an A record.
    fn point(&self, label: &str, address: &str);

    /// Makes the next change of a record, and withholds its answer.
    fn withhold_change(&self) -> Gate;
}

pub fn key(label: &str) -> String {
    format!("network: {{ dns: {{ zone: {DOMAIN}, name: {label}.{DOMAIN} }} }}\n")
}

#[track_caller]
fn assert_holds(zone: &impl Zone, records: &[(&str, &str)]) {
    let expected = records.iter().map(|(label, target)| (label.to_string(), target.to_string()));
    assert_eq!(zone.contents(), BTreeMap::from_iter(expected));
}

#[track_caller]
fn assert_is_taken(site: &Site<impl Cloud>, command: &str) {
    let before = site.inventory();
    let refused = site.expect(2, &format!("{command} --yes -o json"));
    assert_eq!(refused.says(ELSEWHERE).refused_keys(), ["network.dns.name"]);
    assert_eq!(site.inventory(), before);
}

/// The cloud has made the record, and the state lacks it.
#[track_caller]
fn kill_upgrade_at_the_record(site: &Site<impl Cloud>, zone: &impl Zone) {
    let gate = zone.withhold_change();
    let mut run = site.start("upgrade apply --yes");
    run.wait_for(&gate);
    run.kill_all();
    assert_eq!(run.finish().code, None);
    gate.open();
}

/// Takes the key through two clusters' lives. The zone must be empty.
pub fn life_of_the_record(mut site: Site<impl Cloud>, zone: &impl Zone) {
    let theirs = [("taken", ELSEWHERE)];
    zone.point("taken", ELSEWHERE);
    site.reset_baseline();
    let plain = site.config();
    let name = |label: &str| site.write_config(&format!("{plain}{}", key(label)));

    site.append(&key("api").replace(DOMAIN, "absent.test"));
    site.expect(2, "create --yes").has_error(Code::InvalidInput).says("no DNS zone for absent.test");
    name("taken");
    assert_is_taken(&site, "create");
    site.assert_nothing_is_left();

    name("api");
    let outputs = scenarios::create(&site);
    let balancer = outputs.api_server_cert_sans[0].as_str();
    assert_eq!(outputs.endpoint, format!("api.{DOMAIN}"));
    assert!(outputs.api_server_cert_sans.contains(&outputs.endpoint));
    assert_holds(zone, &[("api", balancer), theirs[0]]);
    scenarios::attach(&site).ok("state list").says(".cctl_api[");

    name("taken");
    assert_is_taken(&site, "upgrade apply");
    let shown = scenarios::change(&site, "name: taken.", "name: kube.");
    assert!(shown.contains("kubeconfigs with this name stop working"), "{shown}");
    assert_holds(zone, &[("kube", balancer), theirs[0]]);
    scenarios::change(&site, &key("kube"), "");
    assert_eq!(site.ok("output -o json").json()["outputs"]["endpoint"], balancer);
    assert_holds(zone, &theirs);

    name("api");
    kill_upgrade_at_the_record(&site, zone);
    name("kube");
    site.expect(4, "upgrade apply --yes").has_error(Code::OperationUnfinished);
    name("api");
    site.ok("upgrade apply --yes");
    site.ok("upgrade check --exit-code");
    assert_holds(zone, &[("api", balancer), theirs[0]]);

    // Someone takes the record over, and then the config says so.
    zone.point("api", ELSEWHERE);
    assert_is_taken(&site, "upgrade apply");
    site.write_config(&format!("{plain}network: {{ customEndpoint: api.{DOMAIN} }}\n"));
    site.ok("upgrade apply --yes").says("is left alone");
    assert!(!site.ok("state list").stdout.contains(".cctl_api["));

    name("unrecorded");
    kill_upgrade_at_the_record(&site, zone);
    assert_holds(zone, &[("api", ELSEWHERE), ("unrecorded", balancer), theirs[0]]);
    site.ok("terminate --yes").says(&format!("unrecorded.{DOMAIN}"));
    assert_holds(zone, &[("api", ELSEWHERE), theirs[0]]);

    name("moved");
    site.ok("create --yes");
    zone.point("moved", ELSEWHERE);
    site.ok("terminate --yes").says("is left alone");
    assert_holds(zone, &[("api", ELSEWHERE), ("moved", ELSEWHERE), theirs[0]]);

    // Some clouds' inventories have the two records that were taken over.
    let left = site.inventory();
    assert!(left.0.values().flatten().all(|id| id.contains(DOMAIN)), "{left:#?}");
}
