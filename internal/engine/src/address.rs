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

    /// Reads what a user has typed: the address of an instance, a resource or a module. It may end up in HCL.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        Self::steps(text).map(|_| Self::new(text))
    }

    /// As `parse`, but not for a module.
    pub fn parse_instance(text: &str) -> Result<Self, &'static str> {
        let is_module = Self::steps(text)?.iter().rev().nth(1) == Some(&"module");
        if is_module { Err("that is a module, and not one of its resources") } else { Ok(Self::new(text)) }
    }

    /// The names between the dots.
    fn steps(text: &str) -> Result<Vec<&str>, &'static str> {
        const FORM: &str = r#"write it as TYPE.NAME, TYPE.NAME[0] or 'TYPE.NAME["KEY"]', with the single quotes for the shell"#;
        let is_plain = |c: char| c.is_alphanumeric() || "_-".contains(c);
        let (mut names, mut rest) = (Vec::new(), text);
        loop {
            let (name, after) = rest.split_at(rest.find(|c| !is_plain(c)).unwrap_or(rest.len()));
            let after = match after.strip_prefix('[').filter(|_| names.len() % 2 == 1) {
                Some(key) => after_key(key).ok_or(FORM)?,
                None => after,
            };
            names.push(
                Some(name)
                    .filter(|name| name.starts_with(|c: char| c.is_alphabetic() || c == '_'))
                    .ok_or(FORM)?,
            );
            match after.strip_prefix('.') {
                Some(more) => rest = more,
                None if after.is_empty() => break,
                None => return Err(FORM),
            }
        }
        let is_whole = names.len() % 2 == 0 && names.chunks(2).rev().skip(1).all(|pair| pair[0] == "module");
        if is_whole { Ok(names) } else { Err(FORM) }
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

    /// The resource's type.
    pub fn kind(&self) -> &str {
        self.resource().rsplit('.').nth(1).unwrap_or_default()
    }

    /// Whether this is the other, one of its instances, or in that module.
    pub fn is_within(&self, other: &Self) -> bool {
        self.0.strip_prefix(&other.0).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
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

/// What follows `0]` or `"KEY"]`, if the key is one that HCL reads as it stands.
fn after_key(text: &str) -> Option<&str> {
    let (is_fit, rest) = match text.strip_prefix('"') {
        Some(quoted) => quoted.split_once("\"]").map(|(key, rest)| {
            let is_special = |c: char| c.is_control() || "\"\\".contains(c);
            (!key.contains(is_special) && !key.contains("${") && !key.contains("%{"), rest)
        }),
        None => text
            .split_once(']')
            .map(|(index, rest)| (!index.starts_with('+') && index.parse::<u32>().is_ok(), rest)),
    }?;
    is_fit.then_some(rest)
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
    fn what_a_user_types_is_an_address_and_carries_no_hcl() {
        for text in ["a.b", "a_v2.b-c[10]", r#"a.b["x.y[0]/ü"]"#, r#"module.m["k"].module.n.a.b"#] {
            assert_eq!(Address::parse_instance(text), Ok(Address::new(text)));
        }
        assert!(Address::parse("module.m[0]").is_ok() && Address::parse_instance("module.m[0]").is_err());
        let keys = ["x", "", "-1", r#""${x}""#, r#""%{x}""#, r#""\""#, r#""a"b""#, "\"\n\"", "0][0"];
        let others = ["", "a", "a.", "a.b.c", "a.b.c.d", "a[0].b", "-a.b", "a.b\n}", "a.b c", "a.b[0"];
        for text in keys.map(|key| format!("a.b[{key}]")).into_iter().chain(others.map(String::from)) {
            assert!(Address::parse(&text).is_err(), "{text}");
        }
    }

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
