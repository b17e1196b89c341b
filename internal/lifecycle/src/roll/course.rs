//! The order in which a roll does things.

use cctl_engine::Plan;

use super::step::Rolling;
use super::{Roll, RollRecord};
use crate::planning::Work;
use crate::run::Run;
use crate::{ClusterRecord, KubernetesRecord, Result, fate};

impl Run<'_> {
    /// No stage stops a worker by design, but a change to what it stands on may.
    pub async fn drain_for_first_stage(&mut self, work: &Work, roll: &Roll, plan: &Plan) -> Result<()> {
        if !fate::stopped(roll.target, plan, &roll.workers).is_empty() {
            Rolling::new(self, work, roll).await?.drain_for(plan).await?;
        }
        Ok(())
    }

    /// Takes the cluster from the first stage, which is applied, to the goal. Returns that, settled.
    pub async fn roll(&mut self, work: &Work, roll: &Roll) -> Result<ClusterRecord> {
        let mut rolling = Rolling::new(self, work, roll).await?;
        rolling.hosts = rolling.run.meet(&rolling.contact, &rolling.contact.bootstrap()).await?;
        let turns = rolling.revive().await?;
        rolling.steps().admit(&rolling.api()).await?;
        // They may be what mends the cluster, unless they are made for a Kubernetes that it lacks yet.
        let mut addons = Vec::new();
        if !roll.changes_version {
            addons = rolling.install_addons().await?;
        }
        rolling.roll_control_plane(turns).await?;
        if roll.changes_version {
            rolling.change_version().await?;
            addons = rolling.install_addons().await?;
        }
        rolling.roll_workers(&addons).await?;

        let Rolling { run, contact, hosts, .. } = rolling;
        let settled = run.settle(&contact, &contact.bootstrap(), &hosts, &work.intent, addons).await?;
        let kubernetes = Some(KubernetesRecord { roll: RollRecord::default(), ..settled });
        Ok(ClusterRecord { kubernetes, ..roll.goal.clone() })
    }
}

impl Rolling<'_, '_> {
    async fn install_addons(&self) -> Result<Vec<cctl_kubernetes::addons::Rendered>> {
        let Self { run, work, roll, contact, .. } = self;
        run.install_addons(contact, &self.steps(), &self.api(), &work.intent, &roll.goal).await
    }
}
