//! Removing what bears a stack's mark and is in no state.

use std::collections::HashSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use cctl_cloud::{Found, Identity, Removal, Stack};
use cctl_engine::State;

use crate::adoption::{CloudId, unrecorded};
use crate::run::Run;
use crate::{Error, Event, Kind, Result};

const PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);

/// A deleted load balancer's interfaces can hold a subnet for several minutes.
const PATIENCE: Duration = Duration::from_secs(600);

/// An instance takes about two minutes to go.
const CATCHING_UP: Duration = Duration::from_secs(180);

pub(crate) struct Sweep<'a> {
    run: &'a Run<'a>,
    stack: Stack,
    identity: &'a Identity,
    /// The volumes whose deletion was approved.
    volumes: &'a [Found],
    pub removed: Vec<Found>,
    begun: HashSet<(&'static str, String)>,
}

impl<'a> Sweep<'a> {
    pub fn new(run: &'a Run<'a>, stack: Stack, identity: &'a Identity, volumes: &'a [Found]) -> Self {
        Self { run, stack, identity, volumes, removed: Vec::new(), begun: HashSet::new() }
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
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Goes on alone for a while. Some providers fail at once on a resource that is in use, and
    /// would spend all their attempts before its user is gone.
    pub async fn catch_up(&mut self, state: &State, id: CloudId<'_>) -> Result<()> {
        let start = Instant::now();
        while let Ok(found) = self.find().await {
            let others: Vec<_> = unrecorded(&found, state, id).cloned().collect();
            let is_done = others.iter().all(|found| found.removal != Removal::Direct);
            if is_done
                || start.elapsed() > CATCHING_UP
                || self.remove(&others).await.is_some_and(|error| !is_passing(&error))
            {
                break;
            }
            self.run.lifecycle.stop.sleep((start.elapsed() / 4).clamp(PAUSE, LONGEST_PAUSE)).await?;
        }
        Ok(())
    }

    /// Removes all that is left, until two looks in a row find nothing. Returns the kept volumes.
    pub async fn finish(&mut self) -> Result<Vec<Found>> {
        let (mut was_clean, mut fewest, mut progress) = (false, usize::MAX, Instant::now());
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
                        (fewest, progress) = (left.len(), Instant::now());
                    }
                    let error = self.remove(&left).await;
                    (left, error)
                }
                Err(error) => (Vec::new(), Some(error)),
            };
            let is_hopeless = error.as_ref().is_some_and(|error| !is_passing(error));
            if is_hopeless || progress.elapsed() > PATIENCE {
                return Err(self.give_up(&left, error));
            }
            self.run.lifecycle.stop.sleep((progress.elapsed() / 4).clamp(PAUSE, LONGEST_PAUSE)).await?;
        }
    }

    async fn find(&self) -> Result<Vec<Found>> {
        self.run.ask_cloud(self.run.cloud().find(self.stack, self.identity)).await
    }

    fn must_go(&self, found: &Found) -> bool {
        found.removal != Removal::OnRequest || self.volumes.iter().any(|volume| volume.id == found.id)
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
            match self.run.ask_cloud(self.run.cloud().remove(found)).await {
                Ok(()) if self.begun.insert((found.kind, found.id.clone())) => {
                    self.run.lifecycle.frontend.event(Event::Swept(found));
                    self.removed.push(found.clone());
                }
                Err(error) if gravest.as_ref().is_none_or(is_passing) => gravest = Some(error),
                _ => {}
            }
        }
        gravest
    }

    fn give_up(&self, left: &[Found], error: Option<Error>) -> Error {
        if !left.is_empty() {
            let names: Vec<_> = left.iter().map(Found::to_string).collect();
            self.run.lifecycle.notice(format!("still there: {}", names.join(", ")));
        }
        let hint = "see in the cloud's console what holds them, then run this command again";
        error.unwrap_or_else(|| {
            Error::new(Kind::Failed, format!("{} resources are still there", left.len()), hint)
        })
    }
}

fn is_passing(error: &Error) -> bool {
    matches!(error, Error::Cloud(error) if error.is_passing())
}
