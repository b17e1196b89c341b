//! What a run removes once all add-ons are applied.

use std::collections::{BTreeMap, BTreeSet};

use super::inventory::{HelmRelease, ObjectId};
use super::live_objects::{LiveObject, Owner};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pruning {
    /// In the order of their removal.
    pub releases: Vec<HelmRelease>,
    /// The objects that the diff has shown, each with those who may own it.
    pub objects: BTreeMap<ObjectId, Vec<Owner>>,
    /// What the add-ons that stay have.
    pub claimed: BTreeSet<ObjectId>,
}

impl Pruning {
    /// Whether an object, as the cluster has it now, is to go.
    pub fn covers(&self, live: &LiveObject) -> bool {
        self.objects.iter().any(|(id, owners)| id.names(&live.id) && owners.contains(&live.owner))
            && !live.facts.is_kept
            && !self.claimed.iter().any(|id| id.names(&live.id))
    }
}
