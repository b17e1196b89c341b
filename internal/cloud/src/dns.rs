//! The API's record in the cloud's DNS, which the templates make for `network.dns`.
//!
//! Most clouds' records take no tags, and the providers overwrite or delete one whatever it points to. So cctl
//! reads the record itself before each plan and each removal.

use async_trait::async_trait;
use cctl_config::Config;
use cctl_engine::{Action, Address, Change, Import, Resource};

use crate::{Error, Pins, Result};

/// The types of the records that decide where a name leads.
pub(crate) const TYPES: [&str; 3] = ["A", "AAAA", "CNAME"];

/// The fact that holds the id of the zone.
const ZONE: &str = "dnsZone";

#[async_trait]
pub trait Dns: Send + Sync {
    /// The ids of the account's zones for this domain.
    async fn zones(&self, domain: &str) -> Result<Vec<String>>;

    /// The name's records of the types in `TYPES`. A zone that is gone has none.
    async fn records(&self, name: &Name) -> Result<Vec<Record>>;

    /// Deletes a record. Where the cloud can tell, it fails if the record has changed since it was read.
    async fn delete_record(&self, name: &Name, record: &Record) -> Result<()>;

    /// The zone's id and the targets of a record in the state.
    fn stored(&self, resource: &Resource) -> Result<(String, Vec<String>)>;
}

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    pub zone_id: String,
    /// In full, without a dot at the end.
    pub host: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Its type. The templates' record is an `A`.
    pub kind: String,
    /// Addresses, or the host that it is an alias of. Empty for one that the cloud resolves by rules.
    pub targets: Vec<String>,
    /// How to take an `A` record into the state.
    pub import: Import,
    /// What the cloud needs in order to delete this version of it and no other.
    pub version: String,
}

impl Name {
    /// `None` for a config without `network.dns`.
    pub fn of(config: &Config, pins: &Pins) -> Option<Self> {
        let host = config.network.dns.as_ref()?.name.clone();
        Some(Self { zone_id: pins.facts.get(ZONE)?.clone(), host })
    }

    /// The import of this name's record, as a resource of this type.
    pub(crate) fn import(&self, resource_type: &str, id: String) -> Import {
        Import { address: Address::keyed(&format!("{resource_type}.cctl_api"), &self.host), id }
    }
}

/// Whether this is the templates' record. Its key is then its host.
pub fn is_record(address: &Address) -> bool {
    address.resource().strip_prefix(address.kind()) == Some(".cctl_api")
}

pub fn effect(change: &Change) -> Option<&'static str> {
    (is_record(&change.address) && change.action == Action::Delete)
        .then_some("kubeconfigs with this name stop working, unless you give it a record of your own")
}

/// Looks up the config's zone and puts its id into the pins. The zone of `earlier` wins over others for its domain.
pub async fn pin_zone(
    dns: Option<&dyn Dns>,
    config: &Config,
    pins: &mut Pins,
    earlier: Option<&Pins>,
) -> Result<()> {
    let Some((dns, wanted)) = dns.zip(config.network.dns.as_ref()) else { return Ok(()) };
    let earlier = earlier.and_then(|earlier| earlier.facts.get(ZONE));
    let id = choose_zone(wanted, &dns.zones(&wanted.zone).await?, earlier)?;
    pins.facts.insert(ZONE.to_owned(), id);
    Ok(())
}

fn choose_zone(wanted: &cctl_config::Dns, ids: &[String], earlier: Option<&String>) -> Result<String> {
    let (domain, listed) = (&wanted.zone, ids.join(", "));
    // Azure's ids come in any letter case.
    let find = |id: &String| ids.iter().find(|own| own.eq_ignore_ascii_case(id)).cloned();
    match (ids, &wanted.zone_id) {
        ([], _) => Err(Error::invalid_input(
            format!("the cluster's account has no DNS zone for {domain}"),
            "create the zone, or correct `network.dns.zone`. For a zone elsewhere, use `network.customEndpoint`",
        )),
        (_, Some(id)) => find(id).ok_or_else(|| {
            Error::invalid_input(
                format!("no DNS zone for {domain} has the id {id}"),
                format!("set `network.dns.zoneId` to one of: {listed}"),
            )
        }),
        ([only], None) => Ok(only.clone()),
        (_, None) => earlier.and_then(find).ok_or_else(|| {
            Error::invalid_input(
                format!("the cluster's account has {} DNS zones for {domain}", ids.len()),
                format!("set `network.dns.zoneId` to one of: {listed}"),
            )
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_is_never_guessed_and_a_namesake_does_not_take_its_place() {
        for (ids, named, earlier, chosen) in [
            (&["a"][..], None, None, Some("a")),
            (&["b"], None, Some("a"), Some("b")),
            (&["a", "b"], None, Some("b"), Some("b")),
            (&["a", "b"], Some("A"), Some("b"), Some("a")),
            (&["a", "b"], None, None, None),
            (&["a", "b"], None, Some("c"), None),
            (&["a"], Some("b"), Some("a"), None),
            (&[], Some("a"), Some("a"), None),
        ] {
            let zone_id = named.map(str::to_owned);
            let wanted = cctl_config::Dns { zone: "example.com".into(), name: "example.com".into(), zone_id };
            let ids = Vec::from_iter(ids.iter().map(|id| id.to_string()));
            let outcome = choose_zone(&wanted, &ids, earlier.map(str::to_owned).as_ref());
            assert_eq!(outcome.ok().as_deref(), chosen, "{ids:?} {named:?} {earlier:?}");
        }
    }

    #[test]
    fn the_users_own_records_are_not_the_templates() {
        let name = Name { zone_id: "Z1".into(), host: "api.example.com".into() };
        let own = name.import("aws_route53_record", String::new()).address;
        assert_eq!((is_record(&own), own.key()), (true, Some("api.example.com")));
        for other in ["aws_route53_record.api", "module.dns.aws_route53_record.cctl_api"] {
            assert!(!is_record(&Address::new(other)), "{other}");
        }
    }
}
