//! The API's record in Route 53, which is an alias of the load balancer.

use async_trait::async_trait;
use cctl_engine::Resource;
use roxmltree::Document;
use serde::Deserialize;

use crate::aws::api::Api;
use crate::aws::xml;
use crate::dns::{Dns, Name, Record, TYPES};
use crate::json::{self, answers};
use crate::{Error, Result};

answers! { "PascalCase":
    Zone { id: String, name: String }
    RecordSet {
        name: String,
        r#type: String,
        /// One of several sets that share a name under a routing policy has one.
        set_identifier: Option<String>,
        alias_target: Option<Alias>,
        resource_records: Option<Values>,
    }
    Alias {
        #[serde(rename = "DNSName")]
        host: String,
    }
    Values {
        #[serde(default)]
        resource_record: Vec<Value>,
    }
    Value { value: String }
}

#[async_trait]
impl Dns for Api {
    async fn zones(&self, domain: &str) -> Result<Vec<String>> {
        const ACTION: &str = "ListHostedZonesByName";
        // Both lists start at the name, and go on with others.
        let Some(answer) = self.route53(ACTION, &format!("hostedzonesbyname?dnsname={domain}"), None).await?
        else {
            return Ok(Vec::new());
        };
        let zones: Vec<Zone> = xml::read(&answer, "HostedZones/HostedZone")
            .map_err(|problem| Error::unexpected_answer(&format!("route53:{ACTION}"), problem))?;
        let named = zones.iter().filter(|zone| plain(&zone.name) == domain);
        Ok(named.map(|zone| zone.id.trim_start_matches("/hostedzone/").to_owned()).collect())
    }

    async fn records(&self, name: &Name) -> Result<Vec<Record>> {
        const ACTION: &str = "ListResourceRecordSets";
        let path = format!("hostedzone/{}/rrset?name={}", name.zone_id, name.host);
        let Some(answer) = self.route53(ACTION, &path, None).await? else { return Ok(Vec::new()) };
        read_records(answer.trim_start(), name)
            .map_err(|problem| Error::unexpected_answer(&format!("route53:{ACTION}"), problem))
    }

    async fn delete_record(&self, name: &Name, record: &Record) -> Result<()> {
        let body = format!(
            "<ChangeResourceRecordSetsRequest xmlns=\"https://route53.amazonaws.com/doc/2013-04-01/\">\
             <ChangeBatch><Changes><Change><Action>DELETE</Action>{}</Change></Changes></ChangeBatch>\
             </ChangeResourceRecordSetsRequest>",
            record.version
        );
        let path = format!("hostedzone/{}/rrset/", name.zone_id);
        self.route53("ChangeResourceRecordSets", &path, Some(&body)).await.map(drop)
    }

    fn stored(&self, resource: &Resource) -> Result<(String, Vec<String>)> {
        #[derive(Deserialize)]
        struct Stored {
            zone_id: String,
            alias: Vec<StoredAlias>,
        }
        #[derive(Deserialize)]
        struct StoredAlias {
            name: String,
        }
        let Stored { zone_id, alias } = json::attributes(resource)?;
        Ok((zone_id, alias.iter().map(|alias| plain(&alias.name)).collect()))
    }
}

/// A record's version is its element as it was listed, which a deletion must repeat.
fn read_records(answer: &str, name: &Name) -> Result<Vec<Record>, String> {
    let document = Document::parse(answer).map_err(|error| error.to_string())?;
    let mut records = Vec::new();
    for node in document.descendants().filter(|node| node.tag_name().name() == "ResourceRecordSet") {
        let set: RecordSet = serde_roxmltree::from_node(node).map_err(|error| error.to_string())?;
        if plain(&set.name) != name.host || !TYPES.contains(&set.r#type.as_str()) {
            continue;
        }
        let values = set.resource_records.iter().flat_map(|all| &all.resource_record).map(|one| &one.value);
        let targets = set.alias_target.iter().map(|alias| &alias.host).chain(values);
        records.push(Record {
            kind: set.r#type.clone(),
            targets: targets.filter(|_| set.set_identifier.is_none()).map(|target| plain(target)).collect(),
            import: name.import("aws_route53_record", format!("{}_{}_A", name.zone_id, name.host)),
            version: answer[node.range()].to_owned(),
        });
    }
    Ok(records)
}

fn plain(host: &str) -> String {
    host.trim_end_matches('.').to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_own_records_count_and_a_weighted_one_has_no_target() {
        let alias =
            "<AliasTarget><HostedZoneId>Z2</HostedZoneId><DNSName>LB.example.</DNSName></AliasTarget>";
        let value =
            "<ResourceRecords><ResourceRecord><Value>2001:db8::1</Value></ResourceRecord></ResourceRecords>";
        let sets = [
            ("api", "A", alias),
            ("api", "A", &format!("<SetIdentifier>blue</SetIdentifier>{alias}")),
            ("api", "AAAA", value),
            ("api", "TXT", value),
            ("x.api", "A", alias),
        ]
        .map(|(host, kind, rest)| {
            format!("<ResourceRecordSet><Name>{host}.example.com.</Name><Type>{kind}</Type>{rest}</ResourceRecordSet>")
        });
        let answer = format!(
            "<Response xmlns='a'><ResourceRecordSets>{}</ResourceRecordSets></Response>",
            sets.concat()
        );

        let records =
            read_records(&answer, &Name { zone_id: "Z1".into(), host: "api.example.com".into() }).unwrap();

        let targets = Vec::from_iter(records.iter().map(|record| record.targets.concat()));
        assert_eq!(targets, ["lb.example", "", "2001:db8::1"]);
        assert_eq!((&records[0].version, records[0].import.id.as_str()), (&sets[0], "Z1_api.example.com_A"));
    }
}
