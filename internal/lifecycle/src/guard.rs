//! The guard: no plan destroys something precious unless that very thing was permitted.

use cctl_cloud::{Part, Target};
use cctl_engine::{Action, Address, Change, Plan, Side};

use crate::{Diff, Edit, Error, Result};

#[derive(Clone, Debug)]
pub struct Threat {
    pub address: Address,
    pub action: Action,
    /// What would be lost.
    pub loss: &'static str,
    /// The attributes that force a replacement.
    pub forced_by: Vec<String>,
    pub cause: Cause,
    /// The keys of a group that goes and of one like it that comes, which may be meant as a rename.
    pub rename: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Edits(Vec<Edit>),
    /// These attributes were changed outside cctl.
    Drift(Vec<String>),
    /// What exists, and is being adopted, is not what the templates describe.
    Adoption,
    /// `--replace` names its node.
    Request,
    /// It refers to another resource, which is made anew.
    Dependency,
    /// The templates, the user's own files, an edit of the state, or a run that did not finish.
    Other,
}

impl Diff {
    pub fn threats(&self) -> Vec<Threat> {
        let threats = self.changes.iter().filter_map(|(part, change)| {
            Some(Threat {
                loss: self.loss(part, change)?,
                address: change.address.clone(),
                action: change.action,
                forced_by: forcing(change).map(str::to_owned).collect(),
                cause: self.causes.get(&change.address).cloned().unwrap_or(Cause::Other),
                rename: part.group.as_deref().and_then(|group| self.likely_rename(group)),
            })
        });
        threats.collect()
    }

    /// What is lost for good by a change. A resource that is lost already, or whose creation never
    /// finished, holds nothing, and a roll keeps what its resources hold.
    pub fn loss(&self, part: &Part, change: &Change) -> Option<&'static str> {
        part.precious.filter(|_| {
            change.action.destroys()
                && !change.tainted
                && !self.lost.contains(&change.address)
                && !self.rolled.contains(&change.address)
        })
    }

    fn likely_rename(&self, group: &str) -> Option<(String, String)> {
        let gone = self.edits.iter().find(|edit| edit.whole_group() == Some(group) && edit.new.is_null())?;
        let new = self.edits.iter().filter(|edit| {
            edit.whole_group().is_some()
                && edit.new["role"] == gone.old["role"]
                && edit.new["renamedFrom"].is_null()
        });
        let likeness = |edit: &&Edit| {
            gone.old.as_object().into_iter().flatten().filter(|(key, value)| edit.new[key] == **value).count()
        };
        Some((group.to_owned(), new.max_by_key(likeness)?.whole_group()?.to_owned()))
    }
}

fn forcing(change: &Change) -> impl Iterator<Item = &str> {
    let forcing = change.differences.iter().filter(|difference| difference.forces_replacement);
    forcing.map(|difference| difference.path.as_str())
}

/// Why a plan deletes or replaces a resource.
pub(crate) fn cause(target: &dyn Target, plan: &Plan, part: &Part, change: &Change, edits: &[Edit]) -> Cause {
    let edits = causing_edits(target, part, change, edits);
    let drift =
        plan.drift.iter().filter(|drift| drift.address == change.address).flat_map(|drift| &drift.attributes);
    let drifted: Vec<_> =
        drift.map(|one| one.path.clone()).filter(|path| forcing(change).any(|own| own == path)).collect();
    let follows = change.differences.iter().any(|one| one.forces_replacement && one.new == Side::Unknown);
    match () {
        () if plan.requested.contains(&change.address) && !change.imported => Cause::Request,
        () if !edits.is_empty() => Cause::Edits(edits),
        () if !drifted.is_empty() => Cause::Drift(drifted),
        () if follows => Cause::Dependency,
        () if change.imported => Cause::Adoption,
        () => Cause::Other,
    }
}

/// Those of the edits that, as the target knows it, can have this effect.
fn causing_edits(target: &dyn Target, part: &Part, change: &Change, edits: &[Edit]) -> Vec<Edit> {
    let mut attributes: Vec<_> = forcing(change).collect();
    if attributes.is_empty() {
        attributes.push("");
    }
    let patterns: Vec<_> =
        attributes.into_iter().flat_map(|attribute| target.causes(&change.address, attribute)).collect();
    let group = part.group.as_deref();
    let is_cause = |edit: &&Edit| match edit.whole_group() {
        // A group that is new takes nothing away.
        Some(name) if edit.new.is_null() && group == Some(name) => true,
        Some(_) if edit.old.is_null() => false,
        _ => patterns.iter().any(|pattern| edit.matches(pattern, group)),
    };
    edits.iter().filter(is_cause).cloned().collect()
}

pub(crate) fn check(diff: &Diff, permitted: &[Address]) -> Result<()> {
    let mut threats = diff.threats();
    threats.retain(|threat| !permitted.contains(&threat.address));
    if threats.is_empty() { Ok(()) } else { Err(Error::Guarded(threats)) }
}

/// A notice for each permit that the plan has no use for.
pub(crate) fn idle_permits(diff: &Diff, permitted: &[Address]) -> Vec<String> {
    let threats = diff.threats();
    let idle = permitted.iter().filter(|permit| threats.iter().all(|threat| threat.address != **permit));
    let notice = |permit: &Address| {
        let unquoted =
            threats.iter().any(|threat| threat.address.as_str().replace('"', "") == permit.as_str());
        let reason = match unquoted {
            true => "the shell has taken its double quotes, so put it in single ones",
            false => "the guard stops nothing of exactly that address",
        };
        format!("--allow-destroy {permit} permits nothing: {reason}")
    };
    idle.map(notice).collect()
}
