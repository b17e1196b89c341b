//! What creating and upgrading have in common for both stacks.

use cctl_cloud::Stack;
use cctl_engine::Address;

use crate::converge::Goal;
use crate::run::Run;
use crate::{
    Approval, ClusterRecord, Consent, Converged, Error, Mode, Operation, Question, Result, StackRecord,
};

#[derive(Debug)]
pub struct CreateOptions {
    pub mode: Mode,
    pub rollback_on_failure: bool,
    pub allow_destroy: Vec<Address>,
}

impl CreateOptions {
    pub(crate) fn approval(&self) -> Approval {
        Approval { allow_destroy: self.allow_destroy.clone(), ..Approval::default() }
    }
}

impl Run<'_> {
    /// Whether a stack was created to the end, and has not begun to be removed.
    pub fn is_created(&self, stack: Stack) -> bool {
        self.record
            .stack(stack)
            .is_some_and(|entry| !matches!(entry.unfinished, Some(Operation::Create | Operation::Terminate)))
    }

    /// The recorded stack, if it can be upgraded.
    pub fn upgradable(&self, stack: Stack) -> Result<&StackRecord> {
        let entry = self.not_removed(stack)?;
        entry.inputs.cluster().into_iter().try_for_each(ClusterRecord::check_not_restoring)?;
        Ok(entry)
    }

    /// The recorded stack, unless its removal has begun.
    pub fn not_removed(&self, stack: Stack) -> Result<&StackRecord> {
        let entry = self.record.stack(stack).ok_or_else(|| Error::absent(stack))?;
        if entry.unfinished == Some(Operation::Terminate) {
            let [remove, create] =
                [Operation::Terminate, Operation::Create].map(|operation| operation.command(stack));
            let hint = format!("finish that with `{remove}`, or build it up again with `{create}`");
            return Err(Error::refused(format!("{} is partly removed", entry.identity.full_name()), hint));
        }
        Ok(entry)
    }

    pub async fn create(&mut self, goal: Goal, rollback_on_failure: bool) -> Result<Converged> {
        let stack = goal.entry.inputs.stack();
        let may_roll_back = !goal.entry.was_created && !goal.entry.inputs.is_protected();
        let mut error = match self.converge(goal).await {
            Err(error) if failure(&error).is_some() => error,
            outcome => return outcome,
        };
        if !may_roll_back {
            if rollback_on_failure {
                self.lifecycle
                    .notice("there is no rollback for a cluster that is protected, or was once complete");
            }
            return Err(error);
        }
        // `--yes` confirms a creation, not the removal of what it made.
        let can_ask = self.lifecycle.frontend.consent() == Consent::Askable;
        if rollback_on_failure || can_ask && self.lifecycle.confirm(Question::RollBack(&error)).await.is_ok()
        {
            match (self.roll_back(stack).await, &mut error) {
                (Ok(()), Error::Unfinished(unfinished)) => unfinished.rolled_back = true,
                (Ok(()), _) => {}
                (Err(second), _) => {
                    let first = failure(&error).unwrap_or_default();
                    self.lifecycle.notice(format!(
                        "the rollback did not finish. The creation had failed with: {first}"
                    ));
                    return Err(second);
                }
            }
        }
        Err(error)
    }

    async fn roll_back(&mut self, stack: Stack) -> Result<()> {
        self.lifecycle.notice("the creation failed, and is rolled back");
        let entry = self.record.stack(stack).cloned().ok_or_else(|| Error::absent(stack))?;
        let removals = self.survey(stack, &entry.identity, &self.state(stack).await?, false).await?;
        self.tear_down(entry, &removals).await.map(drop)
    }
}

/// The gist of a failure to create something, as against a failure to keep the books.
fn failure(error: &Error) -> Option<String> {
    let Error::Unfinished(unfinished) = error else { return None };
    match &unfinished.cause {
        Error::Engine(cctl_engine::Error::Failed(failure))
            if !failure.is_bookkeeping && unfinished.unsaved_state.is_none() =>
        {
            Some(failure.diagnostics[0].summary.clone())
        }
        Error::Kubernetes(error) => Some(error.to_string()),
        _ => None,
    }
}
