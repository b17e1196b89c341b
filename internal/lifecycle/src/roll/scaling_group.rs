//! Replacing and removing the workers of a group that the cloud keeps at its size.

use super::count_of;
use super::step::Rolling;
use super::workers::{Candidate, Rank};
use crate::Result;

impl Rolling<'_, '_> {
    pub async fn roll_scaling_group(&mut self, group: &str) -> Result<()> {
        let (wanted, is_outdated) =
            (&self.roll.goal.config.node_groups[group], self.roll.outdated.contains(group));
        let mut spent = self.candidates(group).await?;
        spent.retain(|candidate| is_outdated && candidate.rank != Rank::Current);
        loop {
            let live = self.candidates(group).await?;
            spent.retain(|old| live.iter().any(|candidate| candidate.worker.id == old.worker.id));
            // The size is the autoscaler's to change, but for a surge that an earlier run has left.
            let (count, recorded) = (live.len() as u32, self.progress().sizes.get(group).copied());
            let own = recorded.map_or(count, |size| size.max(count.saturating_sub(self.surge(group))));
            let size = wanted.autoscaling.map_or(wanted.count, |bounds| own.clamp(bounds.min, bounds.max));
            if spent.is_empty() && count <= size {
                return self.grow(group, size).await;
            }
            if wanted.autoscaling.is_some() {
                self.note(|progress| _ = progress.sizes.insert(group.to_owned(), size)).await?;
            }
            let peak = count.max(size + self.surge(group).min(spent.len() as u32));
            if !spent.is_empty() {
                self.run.lifecycle.step(format!("Replacing the workers of {group}: {} to go", spent.len()));
                self.grow(group, peak).await?;
                self.await_group(group, peak, &spent).await?;
            }

            let batch = (peak - size).max(1);
            let is_spent =
                |candidate: &&Candidate| spent.iter().any(|old| old.worker.id == candidate.worker.id);
            let order = spent.iter().chain(live.iter().filter(|candidate| !is_spent(candidate)));
            let leaving: Vec<_> =
                order.take(batch as usize).map(|candidate| candidate.worker.clone()).collect();
            let evicted = self.drain(leaving.iter().filter_map(|worker| worker.address)).await?;
            for worker in &leaving {
                self.run.lifecycle.step(format!("Removing the worker {} of {group}", worker.id));
                self.run.ask_cloud(self.run.cloud().remove_worker(&self.contact.state, worker)).await?;
            }
            self.end_drains().await?;
            if spent.is_empty() {
                return Ok(());
            }
            spent.retain(|old| !leaving.contains(&old.worker));
            self.grow(group, size).await?;
            self.await_group(group, size, &spent).await?;
            // A smaller group may have no room for them.
            if count <= size + self.surge(group) {
                self.steps().await_evicted(&self.api(), &evicted).await?;
            }
            self.note(|progress| _ = progress.sizes.remove(group)).await?;
        }
    }

    async fn grow(&self, group: &str, to: u32) -> Result<()> {
        if count_of(&self.workers().await?, group) < to {
            self.run.ask_cloud(self.run.cloud().resize(&self.contact.state, group, to)).await?;
        }
        Ok(())
    }
}
