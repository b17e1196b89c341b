//! The way to a cluster's nodes, as the record and the state have them at one moment.

use std::time::Duration;

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_engine::State;
use cctl_kubernetes::{Api, Bootstrap, Host, Pace, Ssh, Status};

use super::set_up::outputs;
use crate::run::Run;
use crate::{ClusterRecord, Event, Lifecycle, Result, StackRecord};

pub(crate) struct Contact<'a> {
    pub entry: StackRecord,
    pub state: State,
    pub outputs: ClusterOutputs,
    pub ssh: Ssh,
    lifecycle: &'a Lifecycle,
    observer: Box<dyn Fn(Status) + Sync + 'a>,
    time_limit: Duration,
}

impl<'a> Run<'a> {
    pub async fn contact(&self, time_limit: Duration) -> Result<Contact<'a>> {
        let (lifecycle, entry) = (self.lifecycle, self.record.cluster.clone().expect("the run has begun"));
        let state = self.state(Stack::Cluster).await?;
        let outputs = outputs(&state)?;
        let cluster = entry.inputs.cluster().expect("it is the cluster's entry");
        let ssh = lifecycle.ssh(cluster, &outputs, &self.engine.secrets)?;
        let frontend = &lifecycle.frontend;
        let observer = Box::new(|status: Status| frontend.event(Event::Node(status)));
        Ok(Contact { entry, state, outputs, ssh, lifecycle, observer, time_limit })
    }
}

impl Contact<'_> {
    pub fn cluster(&self) -> &ClusterRecord {
        self.entry.inputs.cluster().expect("it is the cluster's entry")
    }

    /// The time limit starts now.
    pub fn bootstrap(&self) -> Bootstrap<'_> {
        let ClusterRecord { config, kubernetes, .. } = self.cluster();
        let credentials = &kubernetes.as_ref().expect("only Kubernetes is contacted").credentials;
        let pace = Pace { time_limit: self.time_limit, stop: &self.lifecycle.stop, observer: &self.observer };
        Bootstrap::new(&self.ssh, config, credentials, self.outputs.node_files.clone(), pace)
    }

    pub fn api(&self, through: &[Host]) -> Api<'_> {
        Api::new(&self.ssh, through.to_vec())
    }
}
