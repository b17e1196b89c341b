//! Moving the states and the record when `state:` changes.
//!
//! The record is written last, so a destination that has it is complete. Up to then the old place
//! is untouched, and an interrupted move just starts again.

use std::collections::BTreeSet;

use cctl_cloud::Stack;
use cctl_engine::{State, files};

use crate::record::Record;
use crate::run::Run;
use crate::store::Store;
use crate::{Error, Location, Operation, Question, Result};

impl Run<'_> {
    /// The location that the config names, if the state is elsewhere.
    pub fn pending_move(&self) -> Option<Location> {
        self.lifecycle.wanted_location().filter(|wanted| *wanted != self.store.location)
    }

    pub async fn relocate(&mut self, to: Location) -> Result<()> {
        let lifecycle = self.lifecycle;
        let (mut destination, seen) = Store::open(lifecycle, Some(&self.engine), to.clone()).await?;
        // Finding its own lease there, the run knows that only the spelling has changed.
        let is_same_place = seen.lease.is_some_and(|lease| lease.holder == self.lock.holder);
        if is_same_place {
            self.store.unlock(false).await?;
        } else {
            self.check_destination(&destination, &seen.record).await?;
            lifecycle.confirm(Question::MoveState { from: &self.store.location, to: &to }).await?;
        }
        let there = destination
            .lock(lifecycle, &self.lock, self.deadline)
            .await?
            .map_or(seen.record, |entries| entries.record);
        let moved = match is_same_place {
            true => Ok(there),
            false => self.hand_over(&destination, there).await,
        };
        if moved.is_ok() {
            std::mem::swap(&mut self.store, &mut destination);
        }
        // If this fails the lease expires, and the outcome of the move is what matters.
        let _ = destination.unlock(false).await;
        self.record = moved?;
        to.remember(&lifecycle.workspace)
    }

    async fn check_destination(&self, destination: &Store, there: &Record) -> Result<()> {
        let refusal = |what: &str| {
            let message = format!("cannot move the state to {}, which holds {what}", destination.location);
            Err(Error::refused(message, "give each cluster a `state:` of its own"))
        };
        if !there.is_empty() && there.uids() != self.record.uids() {
            return refusal("the record of another cluster");
        }
        let ids = |state: State| {
            state.resources.iter().map(|resource| resource.id().to_owned()).collect::<BTreeSet<_>>()
        };
        for stack in Stack::ALL {
            let (theirs, ours) = (ids(destination.state(stack).await?), ids(self.state(stack).await?));
            // What an interrupted move left there shares resources with the state here.
            if there.is_empty() && !theirs.is_empty() && theirs.is_disjoint(&ours) {
                return refusal("another state");
            }
            let [their_inputs, our_inputs] =
                [there, &self.record].map(|record| record.stack(stack).map(|entry| &entry.inputs));
            if !there.is_empty() && (theirs != ours || their_inputs != our_inputs) {
                return Err(Error::refused(
                    format!(
                        "both {} and {} hold this cluster's state, and the two differ",
                        self.store.location, destination.location
                    ),
                    "if the new place is right, go on in a folder without this cctl-data; if not, empty that place first",
                ));
            }
        }
        Ok(())
    }

    /// Returns the record as the destination now has it.
    async fn hand_over(&self, destination: &Store, mut there: Record) -> Result<Record> {
        self.check_destination(destination, &there).await?;
        self.lifecycle.step(format!("Moving the state to {}", destination.location));
        let stacks: Vec<_> =
            Stack::ALL.into_iter().filter(|stack| self.record.stack(*stack).is_some()).collect();
        for stack in &stacks {
            self.back_up(*stack, Operation::Move).await?;
        }
        if there.is_empty() {
            for stack in &stacks {
                let state = self.state(*stack).await?;
                if !state.raw.is_empty() {
                    self.engine.overwrite_state(&destination.state_module(*stack).await?, &state.raw).await?;
                }
            }
            there = self.record.clone();
            destination.save(&there).await?;
        }

        // An engine in the workspace would offer to copy a local state over the remote one.
        for module in
            stacks.iter().map(|stack| self.store.module(*stack)).filter(|module| module.backend().is_none())
        {
            files::remove(&module.previous_state_file())?;
            files::remove(&module.state_file())?;
        }
        self.store
            .save(&Record { moved_to: Some(destination.location.clone()), ..Record::default() })
            .await?;
        for stack in stacks.iter().filter(|_| self.store.location.remote.is_some()) {
            let empty = State::of_outputs("moved", 1, serde_json::json!({}));
            self.engine.overwrite_state(&self.store.state_module(*stack).await?, &empty).await?;
        }
        self.lifecycle.notice(format!("the state is now in {}", destination.location));
        Ok(there)
    }
}
