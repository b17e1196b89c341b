//! The way to a cluster's nodes over SSH. None of this takes the lock or needs the cloud's credentials.

use std::time::Duration;

use cctl_cloud::ClusterOutputs;
use cctl_engine::State;
use cctl_error::{Code, Hint};
use cctl_kubernetes::{Api, Host, MirrorLogins, NewNodeSettings, Route, Ssh};
use tokio::time::timeout;

use crate::invocation::Invocation;
use crate::model::{ClusterRecord, Error, KubernetesRecord, Result};

/// How long one question to a cluster that does not answer may take.
const ONE_QUESTION: Duration = Duration::from_secs(60);

pub(crate) struct SshAccess {
    pub ssh: Ssh,
    pub record: KubernetesRecord,
    pub outputs: ClusterOutputs,
    /// The control-plane nodes whose host keys are known.
    pub hosts: Vec<Host>,
    node_range: String,
    mirror_logins: MirrorLogins,
}

impl SshAccess {
    pub fn new(invocation: &Invocation, cluster: &ClusterRecord, state: &State) -> Result<Self> {
        let secrets = &invocation.session.secrets;
        let record = cluster.kubernetes.clone().ok_or_else(|| {
            let hint =
                Hint::cli("its image decides how nodes are reached. `cctl output` has their addresses");
            Error::new(Code::InvalidArguments, "this cluster was created without `kubernetes`", hint)
        })?;
        record.check_verified()?;
        let outputs = outputs(state)?;
        // A custom endpoint may have no DNS record yet.
        let route =
            route(invocation, cluster, outputs.api_server_cert_sans.first().unwrap_or(&outputs.endpoint));
        let (ssh, hosts) = (Ssh::new(&route, secrets)?, record.hosts(&outputs));
        cctl_kubernetes::conceal(&record.credentials, secrets);
        if record.is_initialized() && !hosts.is_empty() || hosts.len() == outputs.control_plane_nodes.len() {
            ssh.expect_at_endpoint(&hosts)?;
        }
        let mirror_logins = MirrorLogins::read(&cluster.config, &invocation.workspace.path(""), secrets);
        Ok(Self { node_range: outputs.node_cidr.to_string(), ssh, record, outputs, hosts, mirror_logins })
    }

    /// Fails unless `kubeadm init` has run.
    pub fn initialized(invocation: &Invocation, cluster: &ClusterRecord, state: &State) -> Result<Self> {
        let access = Self::new(invocation, cluster, state)?;
        let hint = Hint::cli("finish the cluster with `cctl create`");
        match access.record.is_initialized() {
            true => Ok(access),
            false => Err(Error::new(Code::StackIncomplete, "Kubernetes does not run yet", hint)),
        }
    }

    pub fn api(&self) -> Api<'_> {
        Api::new(&self.ssh, self.hosts.clone())
    }

    pub fn new_node_settings<'a>(&'a self, cluster: &'a ClusterRecord) -> NewNodeSettings<'a> {
        NewNodeSettings {
            accepted: cluster.settings().map(|settings| &settings.accepted),
            control_plane_id: cluster
                .pins
                .group_ids
                .get(cluster.config.control_plane().0)
                .map(String::as_str),
            node_range: &self.node_range,
            mirror_logins: &self.mirror_logins,
        }
    }

    pub fn members(&self) -> Vec<Host> {
        self.hosts.iter().filter(|host| self.record.is_member(&host.name)).cloned().collect()
    }
}

pub(crate) fn route(invocation: &Invocation, cluster: &ClusterRecord, endpoint: &str) -> Route {
    // How this machine gets there is no matter of record.
    let today = invocation.config.as_ref().unwrap_or(&cluster.config);
    let mut public_keys: Vec<_> = cluster.public_keys().map(str::to_owned).collect();
    let admitted = cluster.settings().map(|settings| &settings.accepted.host.ssh_keys);
    // While the keys change, some nodes may admit only old ones, and others only new ones.
    let is_changing = admitted.is_some_and(|keys| *keys != public_keys.iter().cloned().collect());
    let old_keys: Vec<_> =
        admitted.into_iter().flatten().filter(|key| !public_keys.contains(key)).cloned().collect();
    public_keys.extend(old_keys);
    let made = Some(invocation.workspace.ssh_key_file()).filter(|path| path.exists());
    let only_key = made.clone().filter(|_| cluster.made_key.is_some() && !is_changing);
    Route {
        endpoint: endpoint.to_owned(),
        jump_host: today.ssh.jump_host.clone(),
        key_file: invocation.ssh_key_file.clone().or(only_key),
        extra_key_file: made.filter(|_| is_changing),
        public_keys,
    }
}

/// Asks the API once, and does not wait long for a cluster that does not answer.
pub(crate) async fn ask_once<T>(
    invocation: &Invocation,
    question: impl Future<Output = cctl_kubernetes::Result<T>>,
) -> Result<T> {
    let answer = invocation.stop.unless_requested(timeout(ONE_QUESTION, question)).await?;
    Ok(answer.map_err(|_| cctl_kubernetes::Error::ApiDown("none answered in time".into()))??)
}

fn outputs(state: &State) -> Result<ClusterOutputs> {
    ClusterOutputs::read(state).ok_or_else(|| {
        let hint = Hint::cli("finish it with `cctl create`");
        Error::new(Code::StackIncomplete, "the cluster's machines are not all there yet", hint)
    })
}
