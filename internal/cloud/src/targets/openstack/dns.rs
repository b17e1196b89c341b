//! The API's record in Designate, which not every cloud has.

use async_trait::async_trait;
use cctl_engine::Resource;
use reqwest::Method;

use super::api::{Api, Service};
use crate::Result;
use crate::dns::{Dns, Name, Record, TYPES};
use crate::json::{self, answers};

/// The action of a zone or a record set that Designate goes on listing until its servers have dropped it.
const DELETING: &str = "DELETE";

answers! { "snake_case":
    Zone { id: String, action: String }
    RecordSets { recordsets: Vec<RecordSet> }
    RecordSet { id: String, r#type: String, records: Vec<String>, action: String }
    Stored { zone_id: String, records: Vec<String> }
}

#[async_trait]
impl Dns for Api {
    async fn zones(&self, domain: &str) -> Result<Vec<String>> {
        let zones: Vec<Zone> =
            self.list(Service::Dns, "zones", "zones", &[("name", &format!("{domain}."))]).await?;
        Ok(zones.into_iter().filter(|zone| zone.action != DELETING).map(|zone| zone.id).collect())
    }

    async fn records(&self, name: &Name) -> Result<Vec<Record>> {
        // A name has one set of each type at most, so they fit on one page.
        let path = format!("zones/{}/recordsets?name={}.", name.zone_id, name.host);
        let page: Option<RecordSets> = self.get(Service::Dns, &path, None).await?;
        let sets = page.into_iter().flat_map(|page| page.recordsets);
        let record = |set: RecordSet| Record {
            kind: set.r#type,
            targets: set.records,
            import: name.import("openstack_dns_recordset_v2", format!("{}/{}", name.zone_id, set.id)),
            version: set.id,
        };
        Ok(sets
            .filter(|set| set.action != DELETING && TYPES.contains(&set.r#type.as_str()))
            .map(record)
            .collect())
    }

    async fn delete_record(&self, name: &Name, record: &Record) -> Result<()> {
        let path = format!("zones/{}/recordsets/{}", name.zone_id, record.version);
        self.call(Method::DELETE, Service::Dns, &path, None).await
    }

    fn stored(&self, resource: &Resource) -> Result<(String, Vec<String>)> {
        let Stored { zone_id, records } = json::attributes(resource)?;
        Ok((zone_id, records))
    }
}
