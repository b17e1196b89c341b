//! A request to stop a run, shared by everything that takes part in it.

use std::time::Duration;

use tokio::sync::watch;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// Start nothing new, wait for what is in flight, and save the state.
    Graceful,
    /// Abandon what is in flight.
    Forced,
}

#[derive(Clone, Default)]
pub struct Stop(watch::Sender<Option<Urgency>>);

impl Stop {
    /// A request never lowers an earlier one.
    pub fn request(&self, urgency: Urgency) {
        self.0.send_modify(|current| *current = (*current).max(Some(urgency)));
    }

    pub fn requested(&self) -> Option<Urgency> {
        *self.0.borrow()
    }

    /// Fails once a stop was requested.
    pub fn check(&self) -> Result<()> {
        self.requested().map_or(Ok(()), |urgency| Err(Error::Stopped(urgency)))
    }

    pub async fn reached(&self, urgency: Urgency) {
        // `self` keeps the channel open, so the wait cannot fail.
        let _ = self.0.subscribe().wait_for(|current| *current >= Some(urgency)).await;
    }

    /// Runs work that is safe to drop halfway, until a stop is requested.
    pub async fn unless_requested<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        tokio::select! {
            biased;
            () = self.reached(Urgency::Graceful) => Err(Error::Stopped(Urgency::Graceful)),
            done = work => Ok(done),
        }
    }

    pub async fn sleep(&self, duration: Duration) -> Result<()> {
        self.unless_requested(tokio::time::sleep(duration)).await
    }
}
