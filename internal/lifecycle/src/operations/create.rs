//! What creating and upgrading have in common for both stacks.

use cctl_cloud::Stack;
use cctl_engine::Address;

use crate::converge::Goal;
use crate::run::Run;
use crate::{Consent, Converged, Error, Kind, Mode, Operation, Question, Result, StackRecord};

#[derive(Debug)]
pub struct CreateOptions {
    pub mode: Mode,
    pub rollback_on_failure: bool,
    pub allow_destroy: Vec<Address>,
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
        let entry = self.record.stack(stack).ok_or_else(|| Error::absent(stack))?;
        if entry.unfinished == Some(Operation::Terminate) {
            let [remove, create] =
                [Operation::Terminate, Operation::Create].map(|operation| operation.command(stack));
            let hint = format!("finish that with `{remove}`, or build it up again with `{create}`");
            return Err(Error::refused(format!("{} is partly removed", entry.identity.full_name()), hint));
        }
        Ok(entry)
    }

    pub async fn create(&mut self, goal: Goal<'_>, rollback_on_failure: bool) -> Result<Converged> {
        let stack = goal.entry.inputs.stack();
        let mut error = match self.converge(goal).await {
            Err(error @ Error::Unfinished(_)) if error.kind() == Kind::Failed => error,
            outcome => return outcome,
        };
        // `--yes` confirms a creation, not the removal of what it made.
        let can_ask = self.lifecycle.frontend.consent() == Consent::Askable;
        if rollback_on_failure || can_ask && self.lifecycle.confirm(Question::RollBack(&error)).await.is_ok()
        {
            match (self.roll_back(stack).await, &mut error) {
                (Ok(()), Error::Unfinished(unfinished)) => unfinished.rolled_back = true,
                (Ok(()), _) => {}
                (Err(second), _) => {
                    self.lifecycle.notice(format!(
                        "the rollback did not finish. The creation had failed with: {}",
                        describe(&error)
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

fn describe(error: &Error) -> String {
    match error {
        Error::Unfinished(unfinished) => describe(&unfinished.cause),
        Error::Engine(cctl_engine::Error::Failed(failure)) => failure.diagnostics[0].summary.clone(),
        other => other.to_string(),
    }
}
