//! Replacing the workers of a group in which each is a resource of its own.

use cctl_config::Role;

use super::index_of;
use super::step::Rolling;
use super::workers::{Candidate, Rank};
use crate::Result;

impl Rolling<'_, '_> {
    /// The surge has the indices after the group's own, and goes with the last stage.
    pub async fn roll_single_workers(&mut self, group: &str) -> Result<()> {
        let count = self.roll.goal.config.node_groups[group].count;
        let is_below =
            |end: u32, candidate: &Candidate| index_of(&candidate.worker).is_some_and(|index| index < end);
        let mut spent = self.candidates(group).await?;
        spent.retain(|candidate| candidate.rank != Rank::Current);
        let own = spent.iter().filter(|candidate| is_below(count, candidate)).count();
        if own == 0 {
            return Ok(());
        }
        let surge = self.surge(group).min(own as u32);
        let mut stage = self.stage();
        stage.config.node_groups.get_mut(group).expect("it is the goal's").count = count + surge;
        self.advance(stage, &[]).await?;
        spent.retain(|candidate| is_below(count + surge, candidate));
        self.await_group(group, count + surge, &spent).await?;

        let is_due = |candidate: &Candidate| candidate.rank == Rank::Broken || is_below(count, candidate);
        spent.sort_by_key(|candidate| !is_due(candidate));
        while let due @ 1.. = spent.iter().filter(|candidate| is_due(candidate)).count() {
            self.run.lifecycle.step(format!("Replacing the workers of {group}: {due} to go"));
            let batch =
                spent.drain(..due.min(surge.max(1) as usize)).filter_map(|candidate| candidate.worker.slot);
            let machines: Vec<_> =
                batch.flat_map(|slot| self.roll.target.machine(Role::Worker, &slot)).collect();
            let evicted = self.advance(self.stage(), &machines).await?;
            self.await_group(group, count + surge, &spent).await?;
            self.steps().await_evicted(&self.api(), &evicted).await?;
        }
        Ok(())
    }
}
