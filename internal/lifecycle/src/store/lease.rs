//! The lock on a remote state: a lease that is renewed, and expires when its holder dies.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cctl_engine::{ORPHAN_GRACE, StateLock, Urgency};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::ledger::{Entries, Ledger};
use crate::local_lock::LocalLock;
use crate::record::Record;
use crate::{Error, Event, Frontend, Holder, Kind, Lifecycle, Result};

const RENEWAL: Duration = Duration::from_secs(15);
const EXPIRY: Duration = Duration::from_secs(90);

/// A holder that cannot renew stops its engine, first gracefully, before anyone may take over.
const GIVE_UP: Duration = Duration::from_secs(60);
const GIVE_UP_AT_ONCE: Duration = Duration::from_secs(80);

/// A contender watches an expired lease through one renewal, in case the two clocks disagree.
const WATCH: Duration = Duration::from_secs(20);

const POLL: Duration = Duration::from_secs(2);

// The engine of a killed holder is gone by the time that its lease expires.
const _: () = assert!(RENEWAL.as_secs() * 2 + ORPHAN_GRACE.as_secs() < EXPIRY.as_secs());

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub holder: Holder,
    pub renewed: Timestamp,
}

impl Lease {
    pub fn looks_expired(&self) -> bool {
        self.renewed + EXPIRY < Timestamp::now()
    }

    /// Whether this lease's run took an engine lock. Both times come from the same host's clock.
    pub fn made(&self, lock: &StateLock) -> bool {
        let lifetime = self.holder.since..=self.renewed + EXPIRY;
        lock.host() == self.holder.host && lock.created.is_some_and(|created| lifetime.contains(&created))
    }
}

/// A lease that this run holds, and renews until it is released.
pub(super) struct Tenure {
    /// The mutex keeps a renewal and a write of the record apart.
    ledger: Arc<Mutex<Arc<Ledger>>>,
    holder: Holder,
    keeper: JoinHandle<()>,
}

impl Tenure {
    pub async fn acquire(
        lifecycle: &Lifecycle,
        ledger: Arc<Ledger>,
        local: &LocalLock,
        deadline: Instant,
    ) -> Result<(Self, Entries)> {
        let holder = local.holder.clone();
        let locked =
            |lease: &Lease| Error::Locked { holder: Box::new(lease.holder.clone()), is_remote: true };
        let mut watched: Option<(Lease, Instant)> = None;
        let entries = loop {
            let is_over = |lease: &Lease| {
                let unchanged =
                    watched.as_ref().filter(|(seen, _)| seen == lease).map(|(_, since)| since.elapsed());
                local.has_ended(&lease.holder)
                    || unchanged.is_some_and(|time| time > if lease.looks_expired() { WATCH } else { EXPIRY })
            };
            let blocking = std::sync::Mutex::new(None);
            let taken = ledger.update(|entries| {
                match entries.lease.replace(Lease { holder: holder.clone(), renewed: Timestamp::now() }) {
                    // An own lease is one whose push went through although its answer was lost.
                    Some(other) if other.holder.run == holder.run => {}
                    Some(other) if is_over(&other) => entries.ended_badly.push(other),
                    Some(other) => return Err(locked(blocking.lock().expect("not poisoned").insert(other))),
                    None => {}
                }
                Ok(())
            });
            let taken = taken.await;
            let Some(other) = blocking.into_inner().expect("not poisoned") else { break taken? };
            if Instant::now() >= deadline && !other.looks_expired() {
                return Err(locked(&other));
            }
            if watched.as_ref().is_none_or(|(seen, _)| seen.holder != other.holder) {
                let reason = if other.looks_expired() {
                    "making sure that the lock's holder is gone"
                } else {
                    "waiting for the lock"
                };
                lifecycle.notice(format!("{reason}: {}", other.holder));
            }
            watched = watched.filter(|(seen, _)| *seen == other).or(Some((other, Instant::now())));
            lifecycle.stop.sleep(POLL).await?;
        };
        let ledger = Arc::new(Mutex::new(ledger));
        let keeper = tokio::spawn(keep(ledger.clone(), holder.clone(), lifecycle.frontend.clone()));
        Ok((Self { ledger, holder, keeper }, entries))
    }

    pub async fn save(&self, record: &Record) -> Result<()> {
        renew(&self.ledger, &self.holder, |entries| entries.record = record.clone()).await
    }

    pub async fn forget_bad_endings(&self) -> Result<()> {
        renew(&self.ledger, &self.holder, |entries| entries.ended_badly.clear()).await
    }

    pub async fn release(self, ended_badly: bool) -> Result<()> {
        let ledger = self.ledger.lock().await;
        self.keeper.abort();
        let released = ledger.update(|entries| {
            let own = entries.lease.take_if(|lease| lease.holder.run == self.holder.run);
            entries.ended_badly.extend(own.filter(|_| ended_badly));
            Ok(())
        });
        released.await.map(drop)
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        self.keeper.abort();
    }
}

async fn renew(ledger: &Mutex<Arc<Ledger>>, holder: &Holder, change: impl Fn(&mut Entries)) -> Result<()> {
    let ledger = ledger.lock().await;
    let renewed = ledger.update(|entries| {
        let lost = || {
            Error::new(
                Kind::Locked,
                "this run's lock was taken from it",
                "see `cctl status` for who holds it now",
            )
        };
        entries.lease.as_mut().filter(|lease| lease.holder.run == holder.run).ok_or_else(lost)?.renewed =
            Timestamp::now();
        change(entries);
        Ok(())
    });
    renewed.await.map(drop)
}

/// Renews the lease, and stops the run when that can no longer be done.
async fn keep(ledger: Arc<Mutex<Arc<Ledger>>>, holder: Holder, frontend: Arc<dyn Frontend>) {
    let stop = ledger.lock().await.engine.stop.clone();
    let (renewals, mut renewed) = tokio::sync::watch::channel(());
    let renewing = async {
        loop {
            sleep(RENEWAL).await;
            match renew(&ledger, &holder, |_| {}).await {
                Ok(()) => renewals.send_replace(()),
                Err(Error::Plain { message, .. }) => return message,
                Err(_) => {}
            }
        }
    };
    let silence = async {
        while tokio::time::timeout(GIVE_UP, renewed.changed()).await.is_ok() {}
        format!("the lock could not be renewed for {} seconds", GIVE_UP.as_secs())
    };
    let reason = tokio::select! { reason = renewing => reason, reason = silence => reason };
    frontend.event(Event::Notice(format!("{reason}, so this run stops")));
    stop.request(Urgency::Graceful);
    sleep(GIVE_UP_AT_ONCE - GIVE_UP).await;
    stop.request(Urgency::Forced);
}
