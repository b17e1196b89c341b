//! Creating, upgrading and terminating the cluster.

use std::collections::BTreeSet;

use cctl_cloud::{NodeIdentities, Pins, Stack, Target};
use cctl_config::Config;
use cctl_engine::{Address, State};

use crate::converge::Goal;
use crate::run::{Run, Subject};
use crate::ssh_key::{self, NewKey};
use crate::{
    Converged, CreateOptions, Error, Inputs, Kind, Lifecycle, Mode, Operation, Question, Removed, Result,
    StackRecord,
};

const STACK: Stack = Stack::Cluster;

impl Lifecycle {
    /// Creates the cluster, or resumes its creation. `None` if it exists already.
    pub async fn create(&self, options: &CreateOptions) -> Result<Option<Converged>> {
        let config = self.required_config()?;
        let subject = Subject { command: "cctl create", stack: Some(STACK), mode: options.mode };
        self.locked(subject, async |run| {
            if run.is_created(STACK) {
                return Ok(None);
            }
            let goal =
                run.cluster_goal(config, Operation::Create, options.mode, &options.allow_destroy).await?;
            run.create(goal, options.rollback_on_failure).await.map(Some)
        })
        .await
    }

    pub async fn upgrade(&self, mode: Mode, allow_destroy: &[Address]) -> Result<Converged> {
        let config = self.required_config()?;
        let command = if mode == Mode::Check { "cctl upgrade check" } else { "cctl upgrade apply" };
        self.locked(Subject { command, stack: Some(STACK), mode }, async |run| {
            run.upgradable(STACK)?;
            let goal = run.cluster_goal(config, Operation::Upgrade, mode, allow_destroy).await?;
            run.converge(goal).await
        })
        .await
    }

    /// Removes the cluster and, on request, the volumes that it and earlier ones kept.
    pub async fn terminate(&self, delete_volumes: bool) -> Result<Vec<Removed>> {
        let wanted = self.required_config()?.deletion_protection;
        let protected = || {
            Error::refused(
                "this cluster has deletion protection",
                "set `deletionProtection: false` in cctl.yaml first",
            )
        };
        if wanted == Some(true) {
            return Err(protected());
        }
        let subject = Subject { command: "cctl terminate", stack: Some(STACK), mode: Mode::Apply };
        self.locked(subject, async |run| {
            let (earlier, state, mut removed) =
                (run.record.kept_volumes.clone(), run.state(STACK).await?, Vec::new());
            match run.record.cluster.clone() {
                None => run.check_unused(STACK, &state)?,
                // A runner's copy of the config may be older than the protection.
                Some(entry)
                    if wanted.is_none()
                        && run.store.location.remote.is_some()
                        && entry.inputs.is_protected() =>
                {
                    return Err(protected());
                }
                Some(entry) => {
                    let removals = run.survey(STACK, &entry.identity, &state, delete_volumes).await?;
                    self.confirm(Question::Remove(&removals)).await?;
                    removed.push(run.tear_down(entry, &removals).await?);
                }
            }
            for identity in earlier {
                if !delete_volumes {
                    self.notice(format!(
                        "the volumes of {} were kept. `cctl terminate --delete-volumes` deletes them",
                        identity.full_name()
                    ));
                    continue;
                }
                run.connect_to(&identity).await?;
                let removals = run.survey(STACK, &identity, &State::default(), true).await?;
                self.confirm(Question::Remove(&removals)).await?;
                removed.push(run.remove_all(None, &removals).await?);
                run.record.kept_volumes.retain(|kept| *kept != identity);
                run.save(STACK, None).await?;
            }
            Ok(removed)
        })
        .await
    }
}

impl Run<'_> {
    async fn cluster_goal<'a>(
        &mut self,
        config: &Config,
        operation: Operation,
        mode: Mode,
        allow_destroy: &'a [Address],
    ) -> Result<Goal<'a>> {
        let target = self.lifecycle.target(config.provider.name())?;
        let (region, recorded) = (target.region(config), self.record.cluster.clone());
        let node_identities = self.node_identities(target, config).await?;
        self.connect(target, region).await?;

        let (pins, mut made_key) = match recorded.as_ref().map(|entry| &entry.inputs) {
            Some(Inputs::Cluster { config: applied, pins, made_key, .. }) => {
                if applied.ssh != config.ssh {
                    self.lifecycle.notice(
                        "running nodes keep the SSH keys that they started with; only new nodes get these",
                    );
                }
                let still_hold =
                    (&applied.provider, &applied.node_groups) == (&config.provider, &config.node_groups);
                let pins = if still_hold {
                    Pins::clone(pins)
                } else {
                    self.ask_cloud(self.cloud().pin(config, Some(pins))).await?
                };
                (pins, made_key.clone())
            }
            _ => (self.ask_cloud(self.cloud().pin(config, None)).await?, None),
        };
        for idle in pins.network_zones.difference(&pins.zones_in_use(config)) {
            self.lifecycle.notice(format!("no group uses {idle} any more. Its network stays, and is billed, until the cluster is terminated"));
        }
        let mut new_key = None;
        if !config.ssh.public_keys.is_empty() {
            made_key = None;
        } else if made_key.is_none() {
            made_key = Some(new_key.insert(NewKey::find_or_make(&self.lifecycle.workspace)?).public());
            if config.state.is_some() {
                let path = ssh_key::path(&self.lifecycle.workspace);
                self.lifecycle.notice(format!("the nodes' SSH key will be only in {}. On a runner that is thrown away, set `ssh.publicKeys`", path.display()));
            }
        }

        let mut started_groups: BTreeSet<_> = config
            .node_groups
            .iter()
            .filter(|(_, group)| group.autoscaling.is_some())
            .map(|(key, _)| key.clone())
            .collect();
        if !started_groups.is_empty() {
            let existing = target.node_groups(&self.state(STACK).await?);
            started_groups.retain(|key| existing.contains_key(key));
        }
        let inputs = Inputs::Cluster {
            started_groups,
            config: Box::new(config.clone()),
            pins: Box::new(pins),
            node_identities,
            made_key,
        };
        let entry = match recorded {
            Some(recorded) => StackRecord { inputs, ..recorded },
            None => StackRecord::new(target, &config.name, self.cloud().account(), region, inputs),
        };
        Ok(Goal { operation, mode, entry, new_key, allow_destroy })
    }

    /// Those that the config names, or else those that `iam create` made.
    async fn node_identities(&mut self, target: &dyn Target, config: &Config) -> Result<NodeIdentities> {
        if let Some(named) = target.named_identities(config) {
            return Ok(named);
        }
        let (name, region) = (target.name(), target.region(config));
        let missing = || {
            let hint = format!(
                "run `cctl iam create {name} --region {region} --prefix {}`, or name existing ones in cctl.yaml",
                config.name
            );
            Error::new(Kind::Usage, "the nodes have no identities to run as", hint)
        };
        let iam = self
            .record
            .iam
            .as_ref()
            .filter(|_| self.is_created(Stack::Iam))
            .ok_or_else(missing)?
            .identity
            .clone();
        if (iam.target.as_str(), iam.region.as_str()) != (name, region) {
            return Err(Error::refused(
                format!(
                    "the identities were made for {} {}, and cctl.yaml says {name} {region}",
                    iam.target, iam.region
                ),
                "correct the region, or run `cctl iam destroy` and `cctl iam create` again",
            ));
        }
        self.connect_to(&iam).await?;
        let incomplete =
            || Error::new(Kind::Failed, "the IAM state lacks its outputs", "run `cctl iam upgrade apply`");
        target.made_identities(&self.state(Stack::Iam).await?).ok_or_else(incomplete)
    }
}
