//! From an applied plan to a working cluster, with each step on record before the next.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_config::{Addon, Role};
use cctl_engine::{State, files};
use cctl_kubernetes::{Api, Bootstrap, Host, Marks, Pace, Snapshot, Ssh, Status, addons};

use super::changes::Intent;
use super::record::{KnownNode, KubernetesRecord, Stage, authority_file};
use crate::run::Run;
use crate::{ClusterRecord, Diff, Error, Event, Kind, Result, StackRecord, ssh_key};

impl Run<'_> {
    /// Finds out, before anything is changed, all that could stop the set-up and can be known by then.
    pub async fn prepare_kubernetes(
        &self,
        intent: &mut Intent,
        entry: &mut StackRecord,
        diff: &Diff,
        state: &State,
    ) -> Result<()> {
        let (lifecycle, Some(cluster)) = (self.lifecycle, entry.inputs.cluster()) else { return Ok(()) };
        if cluster.kubernetes.is_none() || !diff.concerns_nodes() {
            return Ok(());
        }
        Ssh::find_program()?;
        ssh_key::check_named(lifecycle.ssh_key_file.as_deref(), cluster)?;
        if !intent.due_addons.is_empty() {
            lifecycle.step("Fetching the add-ons");
            let (target, root) = (lifecycle.target(&entry.identity.target)?, lifecycle.workspace.path(""));
            let fetch = addons::fetch(target, &cluster.config, &root, &intent.due_addons);
            intent.fetched = Some(lifecycle.stop.unless_requested(fetch).await??);
        }
        // Without a pod network, no run waits for a node to be ready.
        let awaits_readiness =
            cluster.config.kubernetes.iter().any(|kubernetes| kubernetes.addons.pod_network != Addon::None);
        let record = entry.kubernetes_mut().expect("checked above");
        if record.is_settled && awaits_readiness {
            record.excused = self.unready_nodes(diff, state).await?;
        }
        record.is_settled = false;
        diff.new_machines().for_each(|node| record.forget(node));
        Ok(())
    }

    /// Those that are not ready now, unless the plan may be what mends them.
    async fn unready_nodes(&self, diff: &Diff, state: &State) -> Result<BTreeSet<Ipv4Addr>> {
        use cctl_kubernetes::Error::{ApiDown, Unreachable};
        let recorded = self.record.cluster.as_ref().and_then(|entry| entry.inputs.cluster());
        let mut nodes = match self.lifecycle.look_at_cluster(recorded.expect("it was set up"), state).await {
            Err(Error::Kubernetes(Unreachable { .. } | ApiDown(_))) => Vec::new(),
            other => other?,
        };
        nodes.retain(|node| {
            node.fault.is_some() && !node.group.as_ref().is_some_and(|group| diff.starts_machines_of(group))
        });
        for node in &nodes {
            self.lifecycle
                .notice(format!("{} is not ready now, so this run does not wait for it", node.name));
        }
        Ok(nodes.iter().filter_map(|node| node.address).collect())
    }

    /// Returns the record of the settled cluster.
    pub async fn set_up_kubernetes(
        &mut self,
        intent: &Intent,
        time_limit: Duration,
        restore: Option<&Snapshot>,
    ) -> Result<KubernetesRecord> {
        let (lifecycle, entry) = (self.lifecycle, self.record.cluster.clone().expect("the run has begun"));
        let cluster = entry.inputs.cluster().expect("it is the cluster's entry");
        let (state, config, secrets) =
            (self.state(Stack::Cluster).await?, &cluster.config, self.engine.secrets.clone());
        let (outputs, KubernetesRecord { credentials, marks, excused, .. }) =
            (outputs(&state)?, self.kubernetes().clone());
        let ssh = lifecycle.ssh(cluster, &outputs, &secrets)?;
        let observer = |status: Status| lifecycle.frontend.event(Event::Node(status));
        let pace = Pace { time_limit, stop: &lifecycle.stop, observer: &observer };
        let bootstrap = Bootstrap::new(&ssh, config, &credentials, outputs.node_files.clone(), pace);

        let hosts = self.meet(&bootstrap, &outputs).await?;
        ssh.expect_at_endpoint(&hosts)?;
        match restore {
            Some(snapshot) => self.restore_control_plane(&bootstrap, &hosts, snapshot).await?,
            None => self.found(&bootstrap, &hosts).await?,
        }
        let api = Api::new(&ssh, hosts.clone());
        lifecycle.step("Applying the join token and the add-ons");
        bootstrap.admit(&api).await?;
        let place = lifecycle.place(Stack::Cluster, &entry.identity)?;
        let mut rendered = Vec::new();
        if let Some(fetched) = &intent.fetched {
            let inputs = cluster.inputs(&entry.identity, &place);
            rendered = lifecycle
                .stop
                .unless_requested(fetched.render(self.cloud(), &inputs, &state, &secrets))
                .await??;
        }
        for addon in &rendered {
            bootstrap.install(&api, addon).await?;
        }
        let newcomers: Vec<_> =
            hosts.iter().filter(|host| !self.kubernetes().nodes[&host.name].has_joined).collect();
        if !newcomers.is_empty() {
            lifecycle.step("Joining the control plane");
        }
        for host in newcomers {
            bootstrap.join(&api, host, &hosts).await?;
            self.note(|record| record.mark_joined(host)).await?;
        }

        lifecycle.step("Waiting for the nodes");
        bootstrap.mark(&api, &marks).await?;
        let workers = async || self.cloud().workers(&entry.identity, &state).await;
        bootstrap.await_nodes(&api, &hosts, workers, &least_sizes(cluster), &excused).await?;
        // A node that was joining meanwhile may have had the old ones.
        bootstrap.mark(&api, &marks).await?;
        lifecycle.step("Waiting for DNS and the add-ons");
        bootstrap
            .await_workloads(&api, &rendered.iter().flat_map(|addon| &addon.awaited).collect::<Vec<_>>())
            .await?;
        let mut record =
            KubernetesRecord { marks: Marks::of(config), is_settled: true, ..self.kubernetes().clone() };
        record.addons.retain(|name, _| intent.wanted_addons.contains(name));
        record.addons.extend(rendered.into_iter().map(|addon| (addon.name, addon.revision)));
        Ok(record)
    }

    /// All control-plane nodes, with the host keys of new ones put on record.
    async fn meet(&mut self, bootstrap: &Bootstrap<'_>, outputs: &ClusterOutputs) -> Result<Vec<Host>> {
        let record = self.kubernetes();
        let strangers =
            outputs.control_plane_nodes.iter().filter(|(name, _)| !record.nodes.contains_key(*name));
        let strangers: Vec<_> =
            strangers.filter_map(|(name, node)| Some((name.clone(), node.address.parse().ok()?))).collect();
        if !strangers.is_empty() {
            self.lifecycle.step("Reaching the control plane");
            let met = bootstrap.meet(&strangers).await?.into_iter();
            let known = met.map(|host| (host.name, KnownNode { host_key: host.key, has_joined: false }));
            self.note(|record| record.nodes.extend(known)).await?;
        }
        Ok(self.kubernetes().hosts(outputs))
    }

    async fn found(&mut self, bootstrap: &Bootstrap<'_>, hosts: &[Host]) -> Result<()> {
        let workspace = &self.lifecycle.workspace;
        if self.kubernetes().stage == Stage::New {
            self.lifecycle.step("Installing Kubernetes");
            let lost = || {
                let message = "the CA's key was only on a node that has been replaced";
                Error::new(Kind::Failed, message, "run this command again, which makes a new CA")
            };
            let authority = self.kubernetes().authority(workspace)?.ok_or_else(lost)?;
            let founder = bootstrap.choose_founder(hosts, &authority).await?;
            self.note(|record| record.stage = Stage::Founding(founder.name.clone())).await?;
        }
        if let Stage::Founding(name) = &self.kubernetes().stage {
            self.lifecycle.step("Starting the control plane");
            let founder =
                hosts.iter().find(|host| host.name == *name).expect("a node that is forgotten is no founder");
            bootstrap.found(founder, &self.kubernetes().ca_certificate).await?;
            self.note(|record| {
                record.stage = Stage::Founded;
                record.mark_joined(founder);
            })
            .await?;
        }
        Ok(files::remove(&authority_file(workspace))?)
    }

    pub(crate) fn kubernetes(&self) -> &KubernetesRecord {
        self.record.kubernetes().expect("only a cluster with Kubernetes is set up")
    }

    pub(crate) async fn note(&mut self, change: impl FnOnce(&mut KubernetesRecord)) -> Result<()> {
        let mut entry = self.record.cluster.clone();
        entry.as_mut().and_then(StackRecord::kubernetes_mut).map(change);
        self.save(Stack::Cluster, entry).await
    }
}

impl KubernetesRecord {
    pub(super) fn mark_joined(&mut self, host: &Host) {
        self.nodes.entry(host.name.clone()).and_modify(|node| node.has_joined = true);
    }
}

pub(super) fn outputs(state: &State) -> Result<ClusterOutputs> {
    let missing = || {
        Error::new(
            Kind::Failed,
            "the cluster's machines are not all there yet",
            "finish it with `cctl create`",
        )
    };
    ClusterOutputs::read(state).ok_or_else(missing)
}

/// The fewest workers that each group must have.
fn least_sizes(cluster: &ClusterRecord) -> BTreeMap<String, u32> {
    let workers = cluster.config.node_groups.iter().filter(|(_, group)| group.role == Role::Worker);
    workers
        .map(|(key, group)| {
            let bounds = group.autoscaling.filter(|_| cluster.started_groups.contains(key));
            (key.clone(), bounds.map_or(group.count, |bounds| bounds.min))
        })
        .collect()
}
