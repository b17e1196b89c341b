//! The guard: no plan destroys something precious unless that very thing was permitted.

use cctl_engine::{Action, Address};

use crate::{Diff, Error, Result};

#[derive(Clone, Debug)]
pub struct Threat {
    pub address: Address,
    pub action: Action,
    /// What would be lost.
    pub loss: &'static str,
    /// The attributes that force a replacement.
    pub forced_by: Vec<String>,
}

impl Diff {
    /// A resource that is lost, or whose creation never finished, holds nothing, and is not among them.
    pub fn threats(&self) -> Vec<Threat> {
        let destroyed = self.changes.iter().filter(|(_, change)| {
            change.action.destroys()
                && !change.tainted
                && !self.lost.contains(&change.address)
                && !self.rolled.contains(&change.address)
        });
        let threats = destroyed.filter_map(|(part, change)| {
            let forcing = change.differences.iter().filter(|difference| difference.forces_replacement);
            Some(Threat {
                address: change.address.clone(),
                action: change.action,
                loss: part.precious?,
                forced_by: forcing.map(|difference| difference.path.clone()).collect(),
            })
        });
        threats.collect()
    }
}

pub(crate) fn check(diff: &Diff, permitted: &[Address]) -> Result<()> {
    let mut threats = diff.threats();
    threats.retain(|threat| !permitted.contains(&threat.address));
    if threats.is_empty() { Ok(()) } else { Err(Error::Guarded(threats)) }
}
