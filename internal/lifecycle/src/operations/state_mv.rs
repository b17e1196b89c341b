//! Giving resources other addresses in the state.

use std::collections::BTreeSet;

use cctl_cloud::{Stack, Target};
use cctl_engine::{Address, Module, Move, State, files};

use crate::run::{Run, Subject};
use crate::{Error, Kind, Lifecycle, Mode, Operation, Question, Result};

impl Lifecycle {
    /// Moves an instance, all of a resource's, or a module, and returns each instance's move. The
    /// cloud is left alone. Only with `unguard` may something precious get an address that is not.
    pub async fn move_resources(&self, stack: Stack, wanted: &Move, unguard: bool) -> Result<Vec<Move>> {
        if self.is_blank() {
            return Err(Error::absent(stack));
        }
        self.locked(Subject { command: "cctl state mv", stack: None, mode: Mode::Apply }, async |run| {
            let target = self.target(&run.upgradable(stack)?.identity.target)?;
            let state = run.state(stack).await?;
            check_addresses(stack, &state, wanted)?;
            let moved = run.move_in_copy(&state, wanted).await?;
            // All share one old and one new beginning, so both lists are in the same order.
            let [old, new] = [&state, &moved].map(|state| {
                state.resources.iter().map(|resource| &resource.address).collect::<BTreeSet<_>>()
            });
            let pairs = old.difference(&new).zip(new.difference(&old));
            let moves: Vec<_> =
                pairs.map(|(&from, &to)| Move { from: from.clone(), to: to.clone() }).collect();
            if !unguard {
                moves.iter().try_for_each(|step| check_stays_guarded(target, step))?;
            }
            self.confirm(Question::MoveResources(&moves)).await?;

            run.back_up(stack, Operation::Move).await?;
            let module = run.store.state_module(stack).await?;
            match module.backend() {
                Some(_) => run.engine.push_state(&module, &moved.raw).await?,
                None => run.engine.overwrite_state(&module, &moved.raw).await?,
            }
            Ok(moves)
        })
        .await
    }
}

impl Run<'_> {
    /// On a copy, the engine can refuse before anyone is asked, and a kill tears nothing.
    async fn move_in_copy(&self, state: &State, wanted: &Move) -> Result<State> {
        let copy = Module::new(self.lifecycle.workspace.data("draft"), None);
        files::remove(copy.folder())?;
        files::write(&copy.state_file(), &state.raw)?;
        let moved = self.engine.move_address(&copy, wanted).await.and_then(|()| copy.local_state());
        files::remove(copy.folder())?;
        moved.map_err(|error| match error {
            cctl_engine::Error::Failed(failure) => Error::new(
                Kind::Usage,
                format!(
                    "cannot move {} to {}: {}",
                    wanted.from,
                    wanted.to,
                    failure.diagnostics[0].text().replace('\n', " ")
                ),
                "name two addresses of the same type and form",
            ),
            other => other.into(),
        })
    }
}

fn check_addresses(stack: Stack, state: &State, Move { from, to }: &Move) -> Result<()> {
    let list = if stack == Stack::Iam { "cctl state list --iam" } else { "cctl state list" };
    let holds =
        |address: &Address| state.resources.iter().any(|resource| resource.address.is_within(address));
    let message = match (holds(from), state.resource(to)) {
        (false, _) => format!("the {} state has no {from}", stack.name()),
        (true, Some(_)) => format!("the {} state has {to} already", stack.name()),
        (true, None) => return Ok(()),
    };
    Err(Error::new(Kind::Usage, message, format!("`{list}` names all that it has")))
}

/// The guard knows resources by their addresses, and a plan deletes what the templates do not have.
fn check_stays_guarded(target: &dyn Target, Move { from, to }: &Move) -> Result<()> {
    match (target.part(from).precious, target.part(to).precious) {
        (Some(loss), None) => Err(Error::refused(
            format!("{from} is {loss}, and as {to} the guard would no longer keep a plan from destroying it"),
            "if your own Terraform files have that address, add --unguard",
        )),
        _ => Ok(()),
    }
}
