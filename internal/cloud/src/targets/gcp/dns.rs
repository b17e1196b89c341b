//! The API's record in Cloud DNS. A zone's id is the name of the managed zone.

use async_trait::async_trait;
use cctl_engine::Resource;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::answers::DnsZone;
use super::api::Api;
use super::service::DNS;
use crate::dns::{Dns, Name, Record, TYPES};
use crate::{Error, Result, json};

/// A set with a routing policy has no values of its own.
#[derive(Deserialize)]
struct RecordSet {
    #[serde(default)]
    rrdatas: Vec<String>,
}

#[async_trait]
impl Dns for Api {
    async fn zones(&self, domain: &str) -> Result<Vec<String>> {
        let zones: Vec<DnsZone> =
            self.list(DNS, &self.path(&format!("managedZones?dnsName={domain}.")), None).await?;
        Ok(zones.into_iter().map(|zone| zone.name).collect())
    }

    async fn records(&self, name: &Name) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        for kind in TYPES {
            let id = self.path(&format!("managedZones/{}/rrsets/{}./{kind}", name.zone_id, name.host));
            let Some(set) = self.get::<Value>(DNS, &id).await? else { continue };
            records.push(Record {
                kind: kind.to_owned(),
                version: set.to_string(),
                targets: json::parse::<RecordSet>(&format!("GET {id}"), set)?.rrdatas,
                import: name.import("google_dns_record_set", id),
            });
        }
        Ok(records)
    }

    /// A change deletes only a set that it repeats exactly.
    async fn delete_record(&self, name: &Name, record: &Record) -> Result<()> {
        let path = self.path(&format!("managedZones/{}/changes", name.zone_id));
        let set: Value = serde_json::from_str(&record.version)
            .map_err(|error| Error::unexpected_answer(&record.import.id, error))?;
        self.post::<IgnoredAny>(DNS, &path, &json!({ "deletions": [set] })).await.map(drop)
    }

    fn stored(&self, resource: &Resource) -> Result<(String, Vec<String>)> {
        #[derive(Deserialize)]
        struct Stored {
            managed_zone: String,
            #[serde(default)]
            rrdatas: Vec<String>,
        }
        let Stored { managed_zone, rrdatas } = json::attributes(resource)?;
        Ok((managed_zone, rrdatas))
    }
}
