//! A plan that is saved for review, and applied later or elsewhere.
//!
//! The file is not the engine's plan, which holds the state's secrets and covers only one step of a
//! roll. It says what was shown and what that was made from. An apply plans again, and compares.

mod file;
mod stale;

use std::path::PathBuf;

use cctl_engine::{Address, Providers, Source, State, Versions};

pub use self::file::SavedPlan;
pub use self::stale::Staleness;
use crate::converge::Goal;
use crate::run::Run;
use crate::{Error, Kind, Proposal, Result, guard};

/// What the user has said of a plan before it is made.
#[derive(Clone, Debug, Default)]
pub struct Approval {
    pub allow_destroy: Vec<Address>,
    pub plan_file: Option<PlanFile>,
    /// Whether providers move on to the newest versions that the templates allow.
    pub upgrade_providers: bool,
}

impl Approval {
    pub(crate) fn versions<'a>(&'a self, recorded: &'a Providers) -> Versions<'a> {
        match &self.plan_file {
            Some(PlanFile::Apply(saved)) => Versions::Held(&saved.providers),
            _ if self.upgrade_providers => Versions::Newest,
            _ => Versions::Held(recorded),
        }
    }
}

#[derive(Clone, Debug)]
pub enum PlanFile {
    /// A check saves its plan here.
    Save(PathBuf),
    /// An apply refuses any other plan than this one.
    Apply(Box<SavedPlan>),
}

impl Run<'_> {
    /// Saves the plan, or holds it against the saved one. Returns whether it needs no more confirmation.
    pub fn review(&self, goal: &Goal, source: &Source, state: &State, proposal: &Proposal) -> Result<bool> {
        for notice in guard::idle_permits(&proposal.diff, &goal.approval.allow_destroy) {
            self.lifecycle.notice(notice);
        }
        let Some(file) = &goal.approval.plan_file else { return Ok(false) };
        let current = SavedPlan::new(self.lifecycle, goal, source, state, proposal);
        match file {
            PlanFile::Save(path) => {
                check_can_be_saved(goal, proposal)?;
                current.write(path).map(|()| false)
            }
            PlanFile::Apply(saved) => stale::refuse(stale::between(saved, &current)).map(|()| true),
        }
    }
}

fn check_can_be_saved(goal: &Goal, proposal: &Proposal) -> Result<()> {
    // A move precedes the planning, and a new key would be another one each time.
    let what = match proposal.diff.state_move {
        Some(_) => "moves the state",
        None if goal.new_key.is_some() => "makes an SSH key",
        None if goal.new_authority.is_some() => "makes the cluster's CA",
        None => return Ok(()),
    };
    Err(Error::new(
        Kind::Usage,
        format!("a plan that {what} cannot be saved"),
        format!("apply that change on its own, with `{}`", goal.operation.command(proposal.stack)),
    ))
}
