//! Control-plane nodes that are restarted, replaced or removed, one at a time.

use cctl_config::Role;
use cctl_kubernetes::{Evicted, Host};

use super::Turn;
use super::step::Rolling;
use crate::fate::Fate;
use crate::{ClusterRecord, Result};

impl Rolling<'_, '_> {
    /// Does what cannot wait for the API, since that may be what brings it back. Returns the turns that are left.
    pub async fn revive(&mut self) -> Result<Vec<Turn>> {
        let mut turns = self.roll.turns.clone();
        if let ([host], [turn @ Turn { fate: Fate::Restarted, .. }]) = (&self.hosts[..], &turns[..])
            && self.steps().is_api_down(host).await?
        {
            self.run
                .lifecycle
                .notice(format!("the API is down, so {} restarts without a snapshot", host.name));
            let step = self.plan(self.stage_after(turn), &[], Some(&turn.node)).await?;
            self.note(|progress| progress.paused = Some(turn.node.clone())).await?;
            self.apply(step).await?;
            turns.clear();
        }
        if self.progress().paused.as_ref().is_some_and(|node| turns.iter().all(|turn| turn.node != *node)) {
            let node = self.progress().paused.as_deref().unwrap_or_default();
            self.run
                .lifecycle
                .notice(format!("{node} was stopped for a restart. If its machine is still off, start it"));
            self.wake().await?;
        }
        Ok(turns)
    }

    pub async fn roll_control_plane(&mut self, turns: Vec<Turn>) -> Result<()> {
        self.steps().clear_etcd(&self.api(), &self.members()).await?;
        if let Some(node) = self.progress().leaving.clone() {
            self.leave(&node).await?;
        }
        // A node that is no member gets its new machine before it joins, and not after.
        let (turns, outsiders): (Vec<_>, Vec<_>) =
            turns.into_iter().partition(|turn| self.members().iter().any(|host| host.name == turn.node));
        for turn in &outsiders {
            self.change(turn).await?;
        }
        self.join().await?;
        if self.roll.holds_workers {
            // An earlier run may have left a node cordoned, which the next one's pods need.
            self.end_drains().await?;
        }

        let starts_version = self.roll.changes_version && self.stage().worker_version.is_none();
        if starts_version || !turns.is_empty() {
            // Attempts must not push out the one from before the first.
            match self.roll.known().roll.is_open {
                true => self.run.add_automatic_snapshot(&self.api()).await?,
                false => self.run.keep_snapshot(&self.api()).await?,
            }
        }
        for turn in &turns {
            match turn.fate == Fate::Replaced && self.members_but(&turn.node).is_empty() {
                true => self.replace_only_node(turn).await?,
                false => self.take_turn(turn).await?,
            }
        }
        Ok(())
    }

    /// Its data is nowhere else, so a second node takes it over meanwhile.
    async fn replace_only_node(&mut self, turn: &Turn) -> Result<()> {
        let (mut stage, goal) = (self.stage(), &self.roll.goal);
        let node = format!("{}-1", goal.config.control_plane().0);
        stage.pins.nodes.insert(node.clone(), goal.pins.nodes[&turn.node].clone());
        self.run.lifecycle.step(format!("Adding {node}, which stands in for {}", turn.node));
        self.note(|progress| progress.stand_in = Some(node.clone())).await?;
        self.advance(stage, &[]).await?;
        self.join().await?;
        self.take_turn(turn).await?;
        self.take_turn(&Turn { node, fate: Fate::Removed }).await
    }

    async fn take_turn(&mut self, turn: &Turn) -> Result<()> {
        let evicted = self.change(turn).await?;
        self.join().await?;
        // A smaller cluster may have no room for them.
        self.put_back(if turn.fate == Fate::Removed { Evicted::default() } else { evicted }).await
    }

    async fn change(&mut self, turn @ Turn { node, fate }: &Turn) -> Result<Evicted> {
        let (host, others) = (self.host(node).expect("it was held"), self.members_but(node));
        let doing = match fate {
            Fate::Restarted => "Restarting",
            Fate::Removed => "Removing",
            Fate::Added | Fate::Replaced => "Replacing",
        };
        self.run.lifecycle.step(format!("{doing} the control-plane node {node}"));
        if !others.is_empty() {
            self.steps().await_control_plane(&self.contact.api(&others), &others).await?;
        }
        let is_asked = self.work.goal.nodes.replace.contains(node);
        let replace = if is_asked { self.roll.target.machine(Role::ControlPlane, node) } else { Vec::new() };
        let step = self.plan(self.stage_after(turn), &replace, Some(node)).await?;
        let evicted = self.drain_member(&host).await?;
        if *fate == Fate::Restarted {
            self.note(|progress| progress.paused = Some(node.clone())).await?;
            if !others.is_empty() {
                self.steps().pause(&self.contact.api(&others), &host).await?;
            }
            self.apply(step).await?;
            self.wake().await?;
        } else {
            self.leave(node).await?;
            self.apply(step).await?;
        }
        Ok(evicted)
    }

    /// A cluster's only node keeps its pods, which have nowhere to go.
    pub async fn drain_member(&self, host: &Host) -> Result<Evicted> {
        let nodes = self.steps().nodes(&self.api()).await?;
        match nodes.iter().all(|node| node.address == Some(host.address)) {
            true => Ok(Evicted::default()),
            false => self.drain([host.address]).await,
        }
    }

    /// Ends a turn: all is as well as it was before.
    pub async fn put_back(&self, evicted: Evicted) -> Result<()> {
        self.run.lifecycle.step("Checking the control plane");
        self.steps().await_control_plane(&self.api(), &self.hosts).await?;
        self.end_drains().await?;
        Ok(self.steps().await_evicted(&self.api(), &evicted).await?)
    }

    async fn leave(&mut self, node: &str) -> Result<()> {
        if let Some(host) = self.host(node) {
            self.run.lifecycle.step(format!("Taking {node} out of the control plane"));
            self.note(|progress| progress.leaving = Some(node.to_owned())).await?;
            self.steps().leave(&self.contact.api(&self.members_but(node)), &host, &self.members()).await?;
        }
        let left = |record: &mut crate::KubernetesRecord| {
            record.nodes.entry(node.to_owned()).and_modify(|known| known.has_joined = false);
            record.roll.paused.take_if(|paused| paused == node);
            record.roll.leaving = None;
        };
        self.run.note(left).await
    }

    async fn wake(&mut self) -> Result<()> {
        let paused = self.progress().paused.as_ref();
        if let Some(host) = self.members().iter().find(|host| Some(&host.name) == paused) {
            self.run.lifecycle.step(format!("Waiting for {}", host.name));
            self.steps().wake(host).await?;
        }
        self.note(|progress| progress.paused = None).await
    }

    async fn join(&mut self) -> Result<()> {
        self.run.join(&self.contact.bootstrap(), &self.contact.api(&self.hosts), &self.hosts).await
    }

    fn stage_after(&self, Turn { node, .. }: &Turn) -> ClusterRecord {
        let mut stage = self.stage();
        match self.roll.goal.pins.nodes.get(node) {
            Some(wanted) => stage.pins.nodes.insert(node.clone(), wanted.clone()),
            None => stage.pins.nodes.remove(node),
        };
        stage
    }

    fn host(&self, node: &str) -> Option<Host> {
        self.hosts.iter().find(|host| host.name == node).cloned()
    }

    fn members(&self) -> Vec<Host> {
        self.run.kubernetes().among_members(&self.hosts)
    }

    fn members_but(&self, node: &str) -> Vec<Host> {
        self.members().into_iter().filter(|host| host.name != node).collect()
    }
}
