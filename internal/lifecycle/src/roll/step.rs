//! From one stage to the next.

use std::net::Ipv4Addr;

use cctl_cloud::{Stack, Worker};
use cctl_engine::{Address, Plan, Planned};
use cctl_kubernetes::{Api, Bootstrap, Evicted, Host};

use super::{Roll, RollRecord, count_of};
use crate::fate::{self, Fate};
use crate::kubernetes::Contact;
use crate::planning::Work;
use crate::run::Run;
use crate::{ClusterRecord, Error, Inputs, Kind, Result, StackRecord};

/// A roll that is under way.
pub(super) struct Rolling<'r, 'a> {
    pub run: &'r mut Run<'a>,
    pub work: &'r Work,
    pub roll: &'r Roll,
    pub contact: Contact<'a>,
    /// All control-plane machines.
    pub hosts: Vec<Host>,
}

/// A stage whose plan has passed.
pub(super) struct Step {
    stage: ClusterRecord,
    planned: Planned,
    plan: Plan,
}

impl<'r, 'a> Rolling<'r, 'a> {
    pub async fn new(run: &'r mut Run<'a>, work: &'r Work, roll: &'r Roll) -> Result<Self> {
        let contact = run.contact(work.goal.nodes.time_limit).await?;
        let hosts = run.kubernetes().hosts(&contact.outputs);
        Ok(Self { run, work, roll, contact, hosts })
    }

    /// Each has a time limit of its own.
    pub fn steps(&self) -> Bootstrap<'_> {
        self.contact.bootstrap()
    }

    pub fn api(&self) -> Api<'_> {
        self.contact.api(&self.hosts)
    }

    /// The stage that is on record.
    pub fn stage(&self) -> ClusterRecord {
        self.run.recorded_cluster().expect("it has begun").clone()
    }

    pub fn progress(&self) -> &RollRecord {
        &self.run.kubernetes().roll
    }

    pub async fn note(&mut self, change: impl FnOnce(&mut RollRecord)) -> Result<()> {
        self.run.note(|record| change(&mut record.roll)).await
    }

    pub async fn workers(&self) -> Result<Vec<Worker>> {
        self.run.ask_cloud(self.run.cloud().workers(&self.contact.entry.identity, &self.contact.state)).await
    }

    /// Goes to a stage that leaves the control plane as it is.
    pub async fn advance(&mut self, stage: ClusterRecord, replace: &[Address]) -> Result<Evicted> {
        let step = self.plan(stage, replace, None).await?;
        let evicted = self.drain_for(&step.plan).await?;
        self.check_room(&step.stage).await?;
        self.apply(step).await?;
        Ok(evicted)
    }

    /// It changes nothing, and so comes before a node is taken out of service.
    pub async fn plan(&self, stage: ClusterRecord, replace: &[Address], turn: Option<&str>) -> Result<Step> {
        let (run, module) = (&self.run, &self.work.module);
        let stage = self.roll.fit(stage, &self.stage())?;
        module.write(&run.lifecycle.source(&self.entry(&stage))?)?;
        run.init(Stack::Cluster, module).await?;
        run.lifecycle.step("Planning the next step");
        let planned = run.engine.plan(module, &[], replace, &|event| run.observe(event)).await?;
        let plan = run.engine.show(module, &planned).await?;
        self.roll.check_step(&plan, turn)?;
        Ok(Step { stage, planned, plan })
    }

    pub async fn apply(&mut self, Step { stage, planned, plan }: Step) -> Result<()> {
        let mut entry = self.entry(&stage);
        entry.kubernetes_mut().expect("it is rolled").forget_new_machines(self.roll.target, &plan);
        self.run.save(Stack::Cluster, Some(entry)).await?;
        if !plan.is_empty() {
            self.run.lifecycle.step("Applying");
            self.run.engine.apply(&self.work.module, planned, &|event| self.run.observe(event)).await?;
        }
        self.contact = self.run.contact(self.work.goal.nodes.time_limit).await?;
        self.hosts = self.run.meet(&self.contact, &self.contact.bootstrap()).await?;
        Ok(())
    }

    /// The cloud would end whatever a group has beyond the stage's size, undrained.
    async fn check_room(&self, stage: &ClusterRecord) -> Result<()> {
        let workers = self.workers().await?;
        let scaling =
            stage.config.worker_groups().filter(|_| self.roll.target.profile().has_scaling_groups());
        for (key, group) in scaling {
            let (live, most) =
                (count_of(&workers, key), group.autoscaling.map_or(group.count, |bounds| bounds.max));
            if live > most {
                return Err(Error::new(
                    Kind::Failed,
                    format!("{key} has grown to {live} workers meanwhile, and may have only {most}"),
                    "pause the autoscaler, and run the command again",
                ));
            }
        }
        Ok(())
    }

    /// Drains the workers that a plan stops.
    pub async fn drain_for(&self, plan: &Plan) -> Result<Evicted> {
        let workers = self.workers().await?;
        let stopped = fate::stopped(self.roll.target, plan, &workers);
        if stopped.is_empty() {
            return Ok(Evicted::default());
        }
        let evicted = self.drain(stopped.iter().filter_map(|(worker, _)| worker.address)).await?;
        let replaced = stopped.iter().filter(|(_, fate)| *fate == Fate::Replaced);
        let replaced: Vec<_> = replaced.filter_map(|(worker, _)| worker.address).collect();
        self.steps().delete_nodes(&self.api(), &replaced).await?;
        Ok(evicted)
    }

    pub async fn drain(&self, addresses: impl IntoIterator<Item = Ipv4Addr>) -> Result<Evicted> {
        self.run.lifecycle.step("Draining");
        Ok(self.steps().drain(&self.api(), &Vec::from_iter(addresses)).await?)
    }

    pub async fn end_drains(&self) -> Result<()> {
        let workers = self.workers().await?.into_iter().filter_map(|worker| worker.address);
        let living: Vec<_> = self.hosts.iter().map(|host| host.address).chain(workers).collect();
        Ok(self.steps().end_drains(&self.api(), &living).await?)
    }

    /// The recorded entry, at another stage.
    pub fn entry(&self, stage: &ClusterRecord) -> StackRecord {
        let stage = ClusterRecord { kubernetes: Some(self.run.kubernetes().clone()), ..stage.clone() };
        let recorded = self.run.record.cluster.clone().expect("it has begun");
        StackRecord { inputs: Inputs::Cluster(Box::new(stage)), ..recorded }
    }
}
