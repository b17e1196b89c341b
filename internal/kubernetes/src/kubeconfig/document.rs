//! A kubeconfig as text and as meaning. An edit holds only if the new text means just what was meant.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde_json::{Map, Value, json};

use super::credential::LISTS;
use super::splice::{Text, newline};

const CURRENT: &str = "current-context";

/// Why a file cannot be read or changed. It never quotes the file, which holds secrets.
pub(super) type Reason = String;

pub(super) struct Document {
    /// That of the byte-order mark, if there is one.
    encoding: Option<&'static Encoding>,
    text: String,
    fields: Map<String, Value>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self, Reason> {
        let (text, _, is_malformed) = UTF_8.decode(bytes);
        if is_malformed {
            return Err("it is not UTF-8 text".into());
        }
        let (encoding, fields) = (Encoding::for_bom(bytes).map(|bom| bom.0), meaning(&text)?);
        Ok(Self { encoding, text: text.into_owned(), fields })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let text = [if self.encoding.is_some() { "\u{feff}" } else { "" }, &self.text].concat();
        match self.encoding {
            Some(encoding) if encoding == UTF_16LE => {
                text.encode_utf16().flat_map(u16::to_le_bytes).collect()
            }
            Some(encoding) if encoding == UTF_16BE => {
                text.encode_utf16().flat_map(u16::to_be_bytes).collect()
            }
            _ => text.into_bytes(),
        }
    }

    pub fn current_context(&self) -> Option<&str> {
        self.fields.get(CURRENT)?.as_str().filter(|name| !name.is_empty())
    }

    pub fn entry(&self, list: &str, name: &str) -> Option<&Value> {
        Some(&self.entries(list)[self.position(list, name)?])
    }

    pub fn holds_only(&self, name: &str) -> bool {
        LISTS.iter().flat_map(|list| self.entries(list)).all(|entry| entry["name"] == name)
            && self.current_context().is_none_or(|current| current == name)
    }

    pub fn set_current_context(&mut self, name: &str) -> Result<(), Reason> {
        self.edit(CURRENT, name.into(), |text| text.set(CURRENT, &name.into()))
    }

    /// Replaces the entry of the same name, or adds it.
    pub fn put(&mut self, list: &str, entry: &Value) -> Result<(), Reason> {
        let mut entries = self.entries(list).to_vec();
        match self.position(list, entry["name"].as_str().unwrap_or_default()) {
            Some(index) => {
                entries[index] = entry.clone();
                self.edit(list, entries.into(), |text| text.change(list, index, Some(entry)))
            }
            None if entries.is_empty() => {
                self.edit(list, json!([entry]), |text| text.set(list, &json!([entry])))
            }
            None => {
                entries.push(entry.clone());
                self.edit(list, entries.into(), |text| text.push(list, entry))
            }
        }
    }

    /// Removes all entries of this name, and the choice of that context.
    pub fn remove(&mut self, name: &str) -> Result<(), Reason> {
        if self.current_context() == Some(name) {
            self.set_current_context("")?;
        }
        for list in LISTS {
            while let Some(index) = self.position(list, name) {
                let mut entries = self.entries(list).to_vec();
                entries.remove(index);
                self.edit(list, entries.into(), |text| text.change(list, index, None))?;
            }
        }
        Ok(())
    }

    fn entries(&self, list: &str) -> &[Value] {
        self.fields.get(list).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn position(&self, list: &str, name: &str) -> Option<usize> {
        self.entries(list).iter().position(|entry| entry["name"] == name)
    }

    fn edit(
        &mut self,
        key: &str,
        value: Value,
        splice: impl Fn(&Text) -> Option<String>,
    ) -> Result<(), Reason> {
        if self.fields.get(key) == Some(&value) {
            return Ok(());
        }
        let (mut text, mut wanted) = (self.text.clone(), self.fields.clone());
        if wanted.is_empty() && Text::parse(&text).and_then(|text| splice(&text)).is_none() {
            let gap = if text.is_empty() || text.ends_with(['\r', '\n']) { "" } else { "\n" };
            text += &format!("{gap}apiVersion: v1\nkind: Config\n").replace('\n', newline(&text));
            wanted.extend([("apiVersion".into(), "v1".into()), ("kind".into(), "Config".into())]);
        }
        wanted.insert(key.into(), value);
        let edited = Text::parse(&text).and_then(|text| splice(&text));
        self.text = edited.filter(|text| meaning(text).is_ok_and(|found| found == wanted)).ok_or_else(|| {
            format!("`{key}` is written in a way, as with an alias, in which more than this cluster's entry would change")
        })?;
        self.fields = wanted;
        Ok(())
    }
}

fn meaning(text: &str) -> Result<Map<String, Value>, Reason> {
    let mut documents: Vec<Value> = serde_saphyr::from_multiple(text).map_err(|error| {
        let place = error.location().map(|place| format!(" in line {}", place.line())).unwrap_or_default();
        match error.without_snippet() {
            serde_saphyr::Error::DuplicateMappingKey { .. } => format!("a key is set a second time{place}"),
            serde_saphyr::Error::Budget { .. } => format!("it has too many values or aliases{place}"),
            _ => format!("it is not valid YAML{place}"),
        }
    })?;
    let mut fields = match documents.pop() {
        _ if !documents.is_empty() => return Err("it holds several YAML documents".into()),
        None => return Ok(Map::new()),
        Some(Value::Object(fields)) if is_kubeconfig(&fields) => fields,
        Some(_) => return Err("it is not a kubeconfig".into()),
    };
    for (list, entries) in fields.iter_mut().filter(|(key, _)| LISTS.contains(&key.as_str())) {
        match entries {
            Value::Null => *entries = json!([]),
            Value::Array(entries) if entries.iter().all(Value::is_object) => {}
            _ => return Err(format!("`{list}` is not a list of entries")),
        }
    }
    Ok(fields)
}

/// kubectl needs no `kind`, and passes over keys that it does not know.
fn is_kubeconfig(fields: &Map<String, Value>) -> bool {
    let is_known = |key: &String| LISTS.iter().chain(&[CURRENT, "preferences"]).any(|known| known == key);
    match fields.get("kind") {
        Some(kind) => kind == "Config",
        None => {
            fields.get("apiVersion").is_none_or(|version| version == "v1")
                && (fields.keys().any(is_known) || fields.keys().all(|key| key == "apiVersion"))
        }
    }
}
