//! Telling the API's DNS record from other people's.
//!
//! A record is the cluster's if its name is on record or in the state, and it points at the cluster. A name is put
//! on record only while it is free, and leaves the record only once the state has what was made for it.

use cctl_cloud::dns::{Name, Record};
use cctl_cloud::preflight::{self, Finding};
use cctl_engine::Address;
use cctl_error::Code;

use super::adoption::Adoption;
use crate::model::{Error, Result};

/// A name, and what the cloud and the cluster hold of it.
pub(crate) struct Lookup {
    pub name: Name,
    pub records: Vec<Record>,
    /// Whether the config that was last applied has it.
    pub is_on_record: bool,
    /// Its address in the state, and the targets that it has there.
    pub stored: Option<(Address, Vec<String>)>,
}

#[derive(Default)]
pub(crate) struct DnsView {
    pub lookups: Vec<Lookup>,
    /// The host of the load balancer that has the ownership tag. It is needed only if a lookup `needs_endpoint`.
    pub endpoint: Option<String>,
}

impl Lookup {
    /// Whether only the cluster's endpoint can tell whose the record is.
    pub fn needs_endpoint(&self) -> bool {
        self.candidate().is_some_and(|record| !self.is_as_stored(record))
    }

    fn candidate(&self) -> Option<&Record> {
        let is_claimed = self.is_on_record || self.stored.is_some();
        self.records.iter().find(|record| is_claimed && record.kind == "A" && !record.targets.is_empty())
    }

    fn is_as_stored(&self, record: &Record) -> bool {
        self.stored.iter().any(|(_, targets)| *targets == record.targets)
    }
}

impl DnsView {
    pub fn own<'a>(&self, lookup: &'a Lookup) -> Option<&'a Record> {
        lookup
            .candidate()
            .filter(|record| lookup.is_as_stored(record) || record.targets == self.endpoint.as_slice())
    }

    /// The names in the state that someone has pointed elsewhere.
    pub fn taken_over(&self) -> impl Iterator<Item = (&Name, &Address)> {
        let taken = self.lookups.iter().filter(|lookup| self.is_taken(lookup));
        taken.filter_map(|lookup| Some((&lookup.name, &lookup.stored.as_ref()?.0)))
    }

    fn is_taken(&self, lookup: &Lookup) -> bool {
        !lookup.records.is_empty() && self.own(lookup).is_none()
    }

    /// What the state must gain and lose, so that a plan towards `wanted` touches only the cluster's own record.
    pub fn adoption(&self, wanted: Option<&Name>) -> Result<Adoption> {
        let mut adoption = Adoption::default();
        adoption.superseded.extend(self.taken_over().map(|(_, address)| address.clone()));
        for lookup in &self.lookups {
            let is_wanted = Some(&lookup.name) == wanted;
            if is_wanted && self.is_taken(lookup) {
                return Err(taken(lookup));
            }
            let Some(Record { import, .. }) = self.own(lookup).filter(|_| lookup.stored.is_none()) else {
                continue;
            };
            if !is_wanted {
                return Err(Error::new(
                    Code::OperationUnfinished,
                    format!("the state lacks the record that an earlier run made for {}", lookup.name.host),
                    "put `network.dns` back and apply that, then change it",
                ));
            }
            // The same name in an earlier zone has the same address.
            let mut stored = self.lookups.iter().filter_map(|other| other.stored.as_ref());
            if stored.any(|(address, _)| *address == import.address)
                && !adoption.superseded.contains(&import.address)
            {
                adoption.superseded.push(import.address.clone());
            }
            adoption.imports.push(import.clone());
        }
        Ok(adoption)
    }
}

fn taken(Lookup { name, records, .. }: &Lookup) -> Error {
    let describe =
        |record: &Record| format!("{} {}", record.kind, record.targets.join(" ")).trim().to_owned();
    let records = Vec::from_iter(records.iter().map(describe)).join(", ");
    Error::Preflight(vec![Finding::refused(
        preflight::Code::Dns,
        "network.dns.name",
        format!("{} has a record that is not this cluster's: {records}", name.host),
        "choose another name, or delete that record. To keep it, use `network.customEndpoint` in place of `network.dns`",
    )])
}

#[cfg(test)]
mod tests {
    use cctl_engine::Import;

    use super::*;

    const ENDPOINT: &str = "192.0.2.1";

    /// `live` is the type and the target of the name's record.
    fn lookup(zone: &str, is_on_record: bool, stored: Option<&str>, live: Option<(&str, &str)>) -> Lookup {
        let address = Address::keyed("record.cctl_api", "api");
        let record = |(kind, target): (&str, &str)| Record {
            kind: kind.into(),
            targets: vec![target.into()],
            import: Import { address: address.clone(), id: zone.into() },
            version: String::new(),
        };
        Lookup {
            name: Name { zone_id: zone.into(), host: "api".into() },
            records: Vec::from_iter(live.map(record)),
            is_on_record,
            stored: stored.map(|target| (address.clone(), vec![target.into()])),
        }
    }

    /// How many records are imported and forgotten, or the error's code.
    fn decide(lookups: Vec<Lookup>, wanted_zone: Option<&str>) -> Result<(usize, usize), Code> {
        let wanted = wanted_zone.map(|zone| Name { zone_id: zone.into(), host: "api".into() });
        let view = DnsView { lookups, endpoint: Some(ENDPOINT.into()) };
        let adoption = view.adoption(wanted.as_ref()).map_err(|error| error.code())?;
        Ok((adoption.imports.len(), adoption.superseded.len()))
    }

    #[test]
    fn only_a_claimed_name_that_points_at_the_cluster_is_ever_changed() {
        let (ours, theirs) = (Some(("A", ENDPOINT)), Some(("A", "198.51.100.1")));
        let refused = Err(Error::Preflight(Vec::new()).code());
        // Whether the name is on record, its target in the state and in the cloud, and the outcomes with and without the key.
        for (is_on_record, stored, live, kept, dropped) in [
            (false, None, None, Ok((0, 0)), Ok((0, 0))),
            (false, None, theirs, refused, Ok((0, 0))),
            (false, None, ours, refused, Ok((0, 0))),
            (false, None, Some(("CNAME", "other")), refused, Ok((0, 0))),
            (true, None, ours, Ok((1, 0)), Err(Code::OperationUnfinished)),
            (true, None, theirs, refused, Ok((0, 0))),
            (true, Some(ENDPOINT), ours, Ok((0, 0)), Ok((0, 0))),
            (true, Some(ENDPOINT), None, Ok((0, 0)), Ok((0, 0))),
            (true, Some(ENDPOINT), theirs, refused, Ok((0, 1))),
            // A killed run has replaced the load balancer, before or after it changed the record.
            (true, Some("192.0.2.9"), Some(("A", "192.0.2.9")), Ok((0, 0)), Ok((0, 0))),
            (true, Some("192.0.2.9"), ours, Ok((0, 0)), Ok((0, 0))),
        ] {
            let outcomes =
                [Some("z"), None].map(|zone| decide(vec![lookup("z", is_on_record, stored, live)], zone));
            assert_eq!(outcomes, [kept, dropped], "{is_on_record} {stored:?} {live:?}");
        }
    }

    #[test]
    fn a_killed_move_to_another_zone_is_adopted_in_the_old_records_place() {
        let lookups = vec![
            lookup("old", false, Some(ENDPOINT), None),
            lookup("new", true, None, Some(("A", ENDPOINT))),
        ];
        assert_eq!(decide(lookups, Some("new")), Ok((1, 1)));
    }
}
