//! The API's record in Azure DNS or in Azure Private DNS, which are two services.

use async_trait::async_trait;
use cctl_engine::Resource;
use serde::Deserialize;

use super::api::{Api, UNUSED};
use crate::dns::{Dns, Name, Record, TYPES};
use crate::json::{self, answers};
use crate::{Error, Result};

struct Service {
    /// As the provider spells it in an id.
    zones: &'static str,
    version: &'static str,
    resource_type: &'static str,
}

const PUBLIC: Service =
    Service { zones: "dnsZones", version: "2018-05-01", resource_type: "azurerm_dns_a_record" };
const PRIVATE: Service = Service {
    zones: "privateDnsZones",
    version: "2024-06-01",
    resource_type: "azurerm_private_dns_a_record",
};

answers! { "camelCase":
    Zone { id: String, name: String }
    RecordSet { etag: String, properties: Values }
    Values {
        #[serde(default, alias = "ARecords")]
        a_records: Vec<Value>,
    }
    Value { ipv4_address: String }
}

fn service(name: &Name) -> Service {
    if name.zone_id.rsplit('/').nth(1) == Some(PRIVATE.zones) { PRIVATE } else { PUBLIC }
}

/// A record's id ends in its name within the zone, which is `@` for the zone's own.
fn record_id(name: &Name, kind: &str) -> String {
    let domain = name.zone_id.rsplit('/').next().unwrap_or_default();
    let label = name.host.strip_suffix(&format!(".{domain}")).unwrap_or("@");
    format!("{}/{kind}/{label}", name.zone_id)
}

#[async_trait]
impl Dns for Api {
    async fn zones(&self, domain: &str) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for Service { zones, version, .. } in [PUBLIC, PRIVATE] {
            let collection = format!("/providers/Microsoft.Network/{zones}");
            let listed: Vec<Zone> = match self.list(&self.path(&collection), version, None).await {
                Err(Error::Call { reason, .. }) if UNUSED.iter().any(|code| reason.contains(code)) => {
                    continue;
                }
                listed => listed?,
            };
            for zone in listed.iter().filter(|zone| zone.name.eq_ignore_ascii_case(domain)) {
                // Azure lists ids in any letter case, and the provider would take another for a move.
                let group = zone.id.split('/').nth(4).unwrap_or_default().to_lowercase();
                ids.push(self.path(&format!("/resourceGroups/{group}{collection}/{domain}")));
            }
        }
        Ok(ids)
    }

    async fn records(&self, name: &Name) -> Result<Vec<Record>> {
        let (service, mut records) = (service(name), Vec::new());
        for kind in TYPES {
            let id = record_id(name, kind);
            let set: Option<RecordSet> = self.get(&id, service.version).await?;
            records.extend(set.map(|set| Record {
                kind: kind.to_owned(),
                targets: set.properties.a_records.into_iter().map(|value| value.ipv4_address).collect(),
                import: name.import(service.resource_type, id),
                version: set.etag,
            }));
        }
        Ok(records)
    }

    async fn delete_record(&self, name: &Name, record: &Record) -> Result<()> {
        self.delete_unchanged(&record.import.id, service(name).version, &record.version).await
    }

    fn stored(&self, resource: &Resource) -> Result<(String, Vec<String>)> {
        #[derive(Deserialize)]
        struct Stored {
            id: String,
            #[serde(default)]
            records: Vec<String>,
        }
        let Stored { id, records } = json::attributes(resource)?;
        Ok((id.rsplitn(3, '/').last().unwrap_or_default().to_owned(), records))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_named_within_its_zone() {
        let name = |host: &str| Name { zone_id: "/x/privateDnsZones/example.com".into(), host: host.into() };
        assert_eq!(record_id(&name("api.dev.example.com"), "A"), "/x/privateDnsZones/example.com/A/api.dev");
        assert_eq!(record_id(&name("example.com"), "A"), "/x/privateDnsZones/example.com/A/@");
        assert_eq!(service(&name("example.com")).version, PRIVATE.version);
    }
}
