//! What a cloud holds: the ids of each kind of resource.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Inventory(pub BTreeMap<&'static str, BTreeSet<String>>);

impl Inventory {
    /// What is new. What has vanished is listed too, under the kind `gone`.
    pub fn since(&self, earlier: &Self) -> Self {
        let gone = earlier.without(self).map(|(kind, id)| ("gone", format!("{kind} {id}")));
        self.without(earlier).chain(gone).collect()
    }

    pub fn ids(&self, kind: &str) -> Vec<&str> {
        self.0.get(kind).into_iter().flatten().map(String::as_str).collect()
    }

    fn without(&self, other: &Self) -> impl Iterator<Item = (&'static str, String)> {
        let all = self.0.iter().flat_map(|(kind, ids)| ids.iter().map(|id| (*kind, id.clone())));
        all.filter(|(kind, id)| other.0.get(kind).is_none_or(|ids| !ids.contains(id)))
    }
}

impl FromIterator<(&'static str, String)> for Inventory {
    fn from_iter<I: IntoIterator<Item = (&'static str, String)>>(resources: I) -> Self {
        let mut inventory = Self::default();
        for (kind, id) in resources {
            inventory.0.entry(kind).or_default().insert(id);
        }
        inventory
    }
}
