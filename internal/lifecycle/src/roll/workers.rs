//! The workers' part of a roll, and what it has in common for both kinds of group.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{REVISION_LABEL, Worker};
use cctl_kubernetes::Node;
use cctl_kubernetes::addons::Rendered;

use super::step::Rolling;
use crate::kubernetes::least_sizes;
use crate::{Error, Kind, Result, fate};

/// A worker that may have to go.
pub(super) struct Candidate {
    pub worker: Worker,
    pub rank: Rank,
}

/// In the order in which workers go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    /// It was there before this run, and does not serve. Nothing waits for it.
    Broken,
    Outdated,
    Current,
}

impl Rolling<'_, '_> {
    pub async fn roll_workers(&mut self, addons: &[Rendered]) -> Result<()> {
        let (roll, marks) = (self.roll, self.run.kubernetes().marks.clone());
        if roll.holds_workers {
            self.note(|progress| progress.outdated.clone_from(&roll.outdated)).await?;
            self.advance(roll.workers_stage(&self.workers().await?), &[]).await?;
        }
        let rolled: BTreeSet<_> = roll.outdated.union(&roll.oversized).collect();

        // What is to take the pods is there before any leaves its node.
        self.run.lifecycle.step("Waiting for the nodes");
        self.steps().mark(&self.api(), &marks).await?;
        let mut sizes = least_sizes(&roll.goal);
        sizes.retain(|group, _| !rolled.contains(group));
        let doomed = fate::stopped(roll.target, &roll.approved, &roll.workers).into_iter();
        let doomed: Vec<_> =
            doomed.filter(|(_, fate)| *fate == fate::Fate::Removed).map(|(worker, _)| worker).collect();
        self.await_workers(&sizes, &doomed, &self.run.kubernetes().excused).await?;
        if roll.changes_version {
            self.run.await_addons(&self.steps(), &self.api(), addons).await?;
        }

        for group in rolled {
            match roll.target.profile().has_scaling_groups() {
                true => self.roll_scaling_group(group).await?,
                false => self.roll_single_workers(group).await?,
            }
            self.note(|progress| {
                progress.outdated.remove(group);
                progress.sizes.remove(group);
            })
            .await?;
        }
        self.advance(roll.goal.clone(), &[]).await?;
        self.end_drains().await
    }

    /// A group's workers, with those first that should go first.
    pub async fn candidates(&self, group: &str) -> Result<Vec<Candidate>> {
        let (nodes, revision) = (self.steps().nodes(&self.api()).await?, self.roll.goal.revision(group));
        let node = |worker: &Worker| Node::at(&nodes, worker.address?);
        let awaits_readiness = self.steps().has_pod_network();
        let candidate = |worker: Worker| {
            let serves =
                worker.is_up && node(&worker).is_some_and(|node| node.fault.is_none() || !awaits_readiness);
            let is_outdated = node(&worker).is_some_and(|node| node.label(REVISION_LABEL) != Some(&revision));
            let rank = match () {
                () if !serves && self.roll.workers.iter().any(|old| old.id == worker.id) => Rank::Broken,
                () if is_outdated => Rank::Outdated,
                () => Rank::Current,
            };
            Candidate { worker, rank }
        };
        let own = self.workers().await?.into_iter().filter(|worker| worker.group == group);
        let mut candidates: Vec<_> = own.map(candidate).collect();
        candidates.sort_by_key(|Candidate { worker, rank }| {
            (*rank, !node(worker).is_some_and(|node| node.is_cordoned))
        });
        Ok(candidates)
    }

    /// Waits until a group has this size, and all its workers serve but the broken ones among `spent`.
    pub async fn await_group(&self, group: &str, size: u32, spent: &[Candidate]) -> Result<()> {
        self.run.lifecycle.step(format!("Waiting for the workers of {group}"));
        let broken = spent.iter().filter(|candidate| candidate.rank == Rank::Broken);
        let broken: Vec<_> = broken.map(|candidate| &candidate.worker).collect();
        let sizes = [(group.to_owned(), size.saturating_sub(broken.len() as u32))].into();
        self.await_workers(&sizes, &broken, &BTreeSet::new()).await?;

        let is_new = |candidate: &Candidate| spent.iter().all(|old| old.worker.id != candidate.worker.id);
        match self.candidates(group).await?.iter().find(|new| new.rank == Rank::Outdated && is_new(new)) {
            Some(Candidate { worker, .. }) if self.roll.outdated.contains(group) => Err(Error::new(
                Kind::Failed,
                format!("{}, a new worker of {group}, is outdated too", worker.id),
                "check whether anything but cctl decides what this group starts, or sets the label cctl/revision",
            )),
            _ => Ok(()),
        }
    }

    async fn await_workers(
        &self,
        sizes: &BTreeMap<String, u32>,
        but: &[&Worker],
        excused: &BTreeSet<std::net::Ipv4Addr>,
    ) -> Result<()> {
        let list = async || {
            let mut workers =
                self.run.cloud().workers(&self.contact.entry.identity, &self.contact.state).await?;
            workers.retain(|worker| but.iter().all(|other| other.id != worker.id));
            Ok(workers)
        };
        Ok(self.steps().await_nodes(&self.api(), &[], list, sizes, excused).await?)
    }

    /// How many more workers than its size a group may have.
    pub fn surge(&self, group: &str) -> u32 {
        self.roll.goal.config.node_groups[group].surge.unwrap_or(1)
    }
}
