//! Holding each stage's plan against the one that was shown.

use cctl_cloud::Purpose;
use cctl_config::Role;
use cctl_engine::{Action, Change, Plan};

use super::Roll;
use crate::fate::node_of;
use crate::{Error, Result};

impl Roll {
    /// `turn` is the control-plane node that has left etcd by the time that the plan is applied.
    pub(super) fn check_step(&self, plan: &Plan, turn: Option<&str>) -> Result<()> {
        let is_allowed = |change: &Change| {
            let is_precious =
                change.action.destroys() && self.target.part(&change.address).precious.is_some();
            match node_of(self.target, change, Role::ControlPlane) {
                Some(node) if is_precious || self.target.restarts(change) => turn == Some(node),
                _ => self.covers(change, plan),
            }
        };
        refuse(plan.changes.iter().find(|change| !is_allowed(change)))
    }

    /// The guard has judged what this one destroys of the control plane.
    pub fn check_first_stage(&self, plan: &Plan) -> Result<()> {
        refuse(plan.changes.iter().find(|change| change.action != Action::Keep && !self.covers(change, plan)))
    }

    fn covers(&self, change: &Change, plan: &Plan) -> bool {
        let (part, destroys) = (self.target.part(&change.address), change.action.destroys());
        let shown = self.approved.changes.iter().find(|shown| shown.address == change.address);
        let shown = shown.map(|shown| shown.action).filter(|action| *action != Action::Keep);
        if destroys && part.precious.is_some() {
            return shown.is_some_and(Action::destroys);
        }
        // A surge and a stand-in come and go, and the plan that was shown has neither.
        let is_single = !self.target.profile().has_scaling_groups();
        let has_extras = !self.turns.is_empty() || is_single && !self.outdated.is_empty();
        let is_moving = match (part.purpose, &part.group) {
            (Purpose::Workers, Some(group)) => self.is_in_motion(group),
            (Purpose::Other | Purpose::Identity, _) => false,
            _ if plan.drift.iter().any(|drift| drift.address == change.address) => false,
            _ if is_single => has_extras,
            (purpose, _) => has_extras && matches!(purpose, Purpose::ControlPlane | Purpose::LoadBalancer),
        };
        is_moving || shown.is_some_and(|shown| !destroys || shown != Action::Update)
    }

    /// Whether any stage has another group than the goal, or cctl has resized it past the engine.
    fn is_in_motion(&self, group: &String) -> bool {
        let is_shown = |change: &Change| self.target.part(&change.address).group.as_ref() == Some(group);
        self.outdated.contains(group)
            || self.oversized.contains(group)
            || self.approved.changes.iter().any(is_shown)
    }
}

fn refuse(surprise: Option<&Change>) -> Result<()> {
    let Some(Change { address, .. }) = surprise else { return Ok(()) };
    Err(Error::refused(
        format!("the next step would change {address} in a way that was not approved"),
        "something has changed outside cctl. Run the command again to see the new plan",
    ))
}
