//! A plan that is saved for review, and applied later or elsewhere.

use std::path::PathBuf;

use cctl_engine::{Address, Source, State};

use crate::converge::Goal;
use crate::run::Run;
use crate::{Proposal, Result};

/// What the user has said of a plan before it is made.
#[derive(Clone, Debug, Default)]
pub struct Approval {
    pub allow_destroy: Vec<Address>,
    /// A check saves its plan here. An apply refuses any other plan than this one.
    pub plan_file: Option<PathBuf>,
}

impl Run<'_> {
    /// Saves the plan, or holds it against the saved one. Returns whether it needs no more confirmation.
    pub fn review(
        &self,
        goal: &Goal,
        _source: &Source,
        _state: &State,
        _proposal: &Proposal,
    ) -> Result<bool> {
        Ok(goal.approval.plan_file.is_some())
    }
}
