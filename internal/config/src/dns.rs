//! The keys under `network.dns`, and their rules. The doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Violation, schema};

const LONGEST_NAME: usize = 253;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Dns {
    /// The domain of a public or private zone that exists in the cluster's account, such as example.com.
    #[schemars(transform = schema::host_name)]
    pub zone: String,
    /// The API's full name, such as api.example.com.
    #[schemars(transform = schema::host_name)]
    pub name: String,
    /// The cloud's id for the zone. It is needed only if several zones have that domain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(transform = schema::word)]
    pub zone_id: Option<String>,
}

impl Dns {
    pub(crate) fn check(&self) -> Option<Violation> {
        let Self { zone, name, .. } = self;
        // An empty zone stands in for one that has been reported.
        let is_in_zone = zone.is_empty() || name == zone || name.ends_with(&format!(".{zone}"));
        let (message, hint) = if !is_in_zone {
            (format!("{name} is not in the zone {zone}"), format!("write the full name, as in api.{zone}"))
        } else if name.len() > LONGEST_NAME {
            (format!("a DNS name has at most {LONGEST_NAME} characters"), "shorten it".to_owned())
        } else {
            return None;
        };
        Some(Violation::new(&["network", "dns", "name"], message, hint))
    }
}
