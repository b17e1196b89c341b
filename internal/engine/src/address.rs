//! The address of a resource instance, as the engine spells it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// For example `aws_subnet.private["eu-central-1a"]` or `module.cluster.terraform_data.uid[0]`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Address(String);

impl Address {
    pub fn new(address: impl Into<String>) -> Self {
        Self(address.into())
    }

    /// One instance of a resource that has `for_each`.
    pub fn keyed(resource: &str, key: &str) -> Self {
        Self(format!("{resource}[{}]", serde_json::Value::from(key)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The address without its own instance key.
    pub fn resource(&self) -> &str {
        self.split().0
    }

    /// The `for_each` key, as it is written between the quotes.
    pub fn key(&self) -> Option<&str> {
        self.split().1?.strip_prefix('"')?.strip_suffix('"')
    }

    fn split(&self) -> (&str, Option<&str>) {
        let Some(open) = self.0.strip_suffix(']') else {
            return (&self.0, None);
        };
        // Quotes inside a key are escaped, so the last `["` before the closing quote opens it.
        let start = match open.strip_suffix('"') {
            Some(inside) => inside.rfind("[\""),
            None => open.rfind('['),
        };
        start.map_or((&self.0, None), |at| (&open[..at], Some(&open[at + 1..])))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_off_only_its_own_key() {
        for (text, resource, key) in [
            ("a.b", "a.b", None),
            ("a.b[0]", "a.b", None),
            (r#"a.b["x.y"]"#, "a.b", Some("x.y")),
            (r#"a.b["x["]"#, "a.b", Some("x[")),
            (r#"module.m["k"].a.b"#, r#"module.m["k"].a.b"#, None),
            (r#"module.m["k"].a.b["l"]"#, r#"module.m["k"].a.b"#, Some("l")),
        ] {
            let address = Address::new(text);
            assert_eq!((address.resource(), address.key()), (resource, key));
        }
    }
}
