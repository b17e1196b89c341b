//! Removing what has a stack's ownership tag and is in no state.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;

use cctl_cloud::{Cloud, Found, Removal};
use cctl_engine::State;
use cctl_error::Code;

use super::{Run, find};
use crate::invocation::{Event, Invocation, Removals};
use crate::model::{Error, Result};
use crate::plan::adoption::{CloudId, unrecorded};
use crate::state::{Clock, RecordStore};

const PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// A deleted load balancer's interfaces can hold a subnet for several minutes.
const PATIENCE: Duration = Duration::from_secs(600);

/// An instance takes about two minutes to go.
const CATCHING_UP: Duration = Duration::from_secs(180);

pub(crate) struct Sweep<'a> {
    invocation: &'a Invocation,
    records: &'a RecordStore,
    clock: &'a dyn Clock,
    cloud: &'a dyn Cloud,
    approved: &'a Removals,
    pub removed: Vec<Found>,
    begun: HashSet<(&'static str, String)>,
}

impl<'a> Sweep<'a> {
    pub fn new(run: &'a Run<'_>, cloud: &'a dyn Cloud, approved: &'a Removals) -> Self {
        let (invocation, records, clock) = (run.invocation, &*run.records, run.clock.as_ref());
        Self { invocation, records, clock, cloud, approved, removed: Vec::new(), begun: HashSet::new() }
    }

    /// Runs beside the engine's destroy, for ever. Neither can simply go first: a load balancer of
    /// Kubernetes holds the engine's subnet, and the engine's node holds an interface of Kubernetes.
    pub async fn beside(&mut self, state: &State, id: CloudId<'_>) -> Infallible {
        let mut pause = PAUSE;
        loop {
            // What fails here is tried again, and reported, by `finish`.
            if let Ok(found) = self.find().await {
                let others: Vec<_> = unrecorded(&found, state, id).cloned().collect();
                self.remove(&others).await;
            }
            self.clock.sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Goes on alone for a while. Some providers fail at once on a resource that is in use, and
    /// would spend all their attempts before its user is gone.
    pub async fn catch_up(&mut self, state: &State, id: CloudId<'_>) -> Result<()> {
        let start = self.clock.monotonic();
        while let Ok(found) = self.find().await {
            let others: Vec<_> = unrecorded(&found, state, id).cloned().collect();
            let is_done = others.iter().all(|found| found.removal != Removal::Direct);
            if is_done
                || self.since(start) > CATCHING_UP
                || self.remove(&others).await.is_some_and(|error| !is_transient(&error))
            {
                break;
            }
            self.pause(self.since(start)).await?;
        }
        Ok(())
    }

    /// Removes all that is left, until two looks in a row find nothing. Returns the kept volumes.
    pub async fn finish(&mut self) -> Result<Vec<Found>> {
        let (mut was_clean, mut fewest, mut progress) = (false, usize::MAX, self.clock.monotonic());
        loop {
            let (left, error) = match self.find().await {
                Ok(found) => {
                    let (left, kept): (Vec<_>, Vec<_>) =
                        found.into_iter().partition(|found| self.must_go(found));
                    if left.is_empty() && was_clean {
                        return Ok(kept);
                    }
                    was_clean = left.is_empty();
                    if left.len() < fewest {
                        (fewest, progress) = (left.len(), self.clock.monotonic());
                    }
                    let error = self.remove(&left).await;
                    (left, error)
                }
                Err(error) => (Vec::new(), Some(error)),
            };
            let is_hopeless = error.as_ref().is_some_and(|error| !is_transient(error));
            if is_hopeless || self.since(progress) > PATIENCE {
                return Err(self.give_up(&left, error));
            }
            self.pause(self.since(progress)).await?;
        }
    }

    fn since(&self, start: Duration) -> Duration {
        self.clock.monotonic() - start
    }

    /// The longer it has waited already, the longer it pauses.
    async fn pause(&self, waited: Duration) -> Result<()> {
        let pause = self.clock.sleep((waited / 4).clamp(PAUSE, LONGEST_PAUSE));
        Ok(self.invocation.stop.unless_requested(pause).await?)
    }

    async fn remove_one(&self, found: &Found) -> Result<()> {
        self.records.check_lock().await?;
        self.invocation.unless_stopped(self.cloud.remove(found)).await
    }

    async fn find(&self) -> Result<Vec<Found>> {
        let Removals { stack, identity, .. } = self.approved;
        self.invocation.unless_stopped(find::all(self.cloud, self.records.record(), *stack, identity)).await
    }

    fn must_go(&self, found: &Found) -> bool {
        let Removals { volumes, delete_volumes, .. } = self.approved;
        found.removal != Removal::OnRequest
            || *delete_volumes && volumes.iter().any(|volume| volume.id == found.id)
    }

    /// Tries each, and returns the gravest error.
    async fn remove(&mut self, found: &[Found]) -> Option<Error> {
        let mut gravest = None;
        for found in
            found.iter().filter(|found| matches!(found.removal, Removal::Direct | Removal::OnRequest))
        {
            if !self.must_go(found) {
                continue;
            }
            match self.remove_one(found).await {
                Ok(()) if self.begun.insert((found.kind, found.id.clone())) => {
                    self.invocation.frontend.event(Event::Swept(found));
                    self.removed.push(found.clone());
                }
                Err(error) if gravest.as_ref().is_none_or(is_transient) => gravest = Some(error),
                _ => {}
            }
        }
        gravest
    }

    fn give_up(&self, left: &[Found], error: Option<Error>) -> Error {
        if !left.is_empty() {
            let names: Vec<_> = left.iter().map(Found::to_string).collect();
            self.invocation.notice(format!("still there: {}", names.join(", ")));
        }
        let hint = "see in the cloud's console what holds them, then run this command again";
        error.unwrap_or_else(|| {
            Error::new(Code::ResourcesLeft, format!("{} resources are still there", left.len()), hint)
        })
    }
}

fn is_transient(error: &Error) -> bool {
    matches!(error, Error::Cloud(error) if error.is_transient())
}
