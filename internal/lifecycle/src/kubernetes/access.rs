//! Reaching a cluster that runs. None of this takes the lock or needs the cloud's credentials.

use std::net::Ipv4Addr;
use std::time::Duration;

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_engine::{Secrets, State};
use cctl_kubernetes::kubeconfig::Credential;
use cctl_kubernetes::{Api, Certificates, Host, Node, Route, Signed, Ssh, persist};
use futures_util::future::join_all;
use jiff::Timestamp;
use tokio::time::timeout;

use super::record::KubernetesRecord;
use super::set_up::outputs;
use crate::{ClusterRecord, Error, Kind, Lifecycle, Result, StackRecord, StackStatus};

/// How long a look at a cluster that does not answer may take.
const LOOKING: Duration = Duration::from_secs(60);
/// One dead node delays every look by this much.
const READING: Duration = Duration::from_secs(20);

/// The nodes, or why they cannot be seen.
pub type ClusterView = Result<Vec<Node>>;

/// A login that has not started yet.
pub struct Session {
    pub command: tokio::process::Command,
    /// It holds the files that the command reads.
    _ssh: Ssh,
}

pub(crate) struct Reach<'a> {
    pub ssh: Ssh,
    pub record: &'a KubernetesRecord,
    pub outputs: ClusterOutputs,
    pub control_plane: Vec<Host>,
}

impl Lifecycle {
    /// A short-lived client certificate.
    pub async fn credential(&self, user: &str, groups: &[String], lifetime: Duration) -> Result<Credential> {
        let status = self.stack(Stack::Cluster).await?;
        let Reach { ssh, outputs, control_plane, .. } =
            self.reach_founded(cluster_of(&status), &status.state)?;
        self.step("Having a control-plane node sign a certificate");
        let expires = Timestamp::now() + lifetime;
        let sign = cctl_kubernetes::sign(&ssh, &control_plane, user, groups, lifetime);
        let Signed { ca, certificate, key } = self.stop.unless_requested(sign).await??;
        let server = format!("https://{}:6443", outputs.endpoint);
        Ok(Credential { cluster: outputs.name, server, ca, certificate, key, user: user.to_owned(), expires })
    }

    /// A login to a node, named as in Kubernetes, as `GROUP-INDEX` of the control plane, or by its address.
    pub async fn session(&self, node: &str, remote: &[String], has_terminal: bool) -> Result<Session> {
        let status = self.stack(Stack::Cluster).await?;
        let reach = self.reach(cluster_of(&status), &status.state)?;
        self.step(format!("Reaching {node}"));
        let host = self.stop.unless_requested(reach.find(node)).await??;
        Ok(Session { command: reach.ssh.session(&host, remote, has_terminal)?, _ssh: reach.ssh })
    }

    pub(crate) async fn look_at_cluster(&self, cluster: &ClusterRecord, state: &State) -> ClusterView {
        self.ask_for_nodes(&self.reach_founded(cluster, state)?).await
    }

    /// The nodes, and the certificates of each control-plane node that can be reached, with or without an API.
    pub(crate) async fn examine_cluster(
        &self,
        cluster: &ClusterRecord,
        state: &State,
    ) -> (ClusterView, Vec<Certificates>) {
        let reach = match self.reach_founded(cluster, state) {
            Ok(reach) => reach,
            Err(error) => return (Err(error), Vec::new()),
        };
        let read = async |host| {
            let read = timeout(READING, persist(async || Certificates::read(&reach.ssh, host).await));
            self.stop.unless_requested(read).await.ok()?.ok()?.ok()
        };
        let members = reach.members();
        let (nodes, certificates) =
            tokio::join!(self.ask_for_nodes(&reach), join_all(members.iter().map(read)));
        (nodes, certificates.into_iter().flatten().collect())
    }

    async fn ask_for_nodes(&self, reach: &Reach<'_>) -> ClusterView {
        self.step("Asking Kubernetes for its nodes");
        let api = Api::new(&reach.ssh, reach.control_plane.clone());
        let nodes = self.stop.unless_requested(timeout(LOOKING, api.nodes())).await?;
        Ok(nodes.map_err(|_| cctl_kubernetes::Error::ApiDown("none answered in time".into()))??)
    }

    /// Whatever goes wrong here, the sweep removes the load balancers, though it cannot tidy up
    /// after them as their controller does.
    pub(crate) async fn release_load_balancers(&self, entry: &StackRecord, state: &State) -> Result<()> {
        // Without its outputs, an earlier removal has got past this already.
        let (Some(cluster), Some(_)) = (entry.inputs.cluster(), ClusterOutputs::read(state)) else {
            return Ok(());
        };
        self.step("Having Kubernetes release its load balancers");
        let release = async {
            let Reach { ssh, control_plane, .. } = self.reach(cluster, state)?;
            let deleted = |service: &str| self.frontend.event(crate::Event::Released(service));
            Ok::<_, Error>(Api::new(&ssh, control_plane).release_load_balancers(&deleted).await?)
        };
        if let Err(error) = self.stop.unless_requested(release).await? {
            self.notice(format!(
                "going on without Kubernetes, whose load balancers are found by their mark: {error}"
            ));
        }
        Ok(())
    }

    pub(super) fn ssh(
        &self,
        cluster: &ClusterRecord,
        outputs: &ClusterOutputs,
        secrets: &Secrets,
    ) -> Result<Ssh> {
        // How this machine gets there is no matter of record.
        let today = self.config.as_ref().unwrap_or(&cluster.config);
        let made =
            Some(self.workspace.ssh_key_file()).filter(|path| cluster.made_key.is_some() && path.exists());
        let route = Route {
            // A custom endpoint may have no DNS record yet.
            endpoint: outputs.api_server_cert_sans.first().unwrap_or(&outputs.endpoint).clone(),
            jump_host: today.ssh.jump_host.clone(),
            key_file: self.ssh_key_file.clone().or(made),
            public_keys: cluster.public_keys().map(str::to_owned).collect(),
        };
        let ssh = Ssh::new(&route, secrets)?;
        if let Some(record) = &cluster.kubernetes {
            cctl_kubernetes::conceal(&record.credentials, secrets);
            let known = record.hosts(outputs);
            if record.is_founded() && !known.is_empty() || known.len() == outputs.control_plane_nodes.len() {
                ssh.expect_at_endpoint(&known)?;
            }
        }
        Ok(ssh)
    }

    fn reach<'a>(&self, cluster: &'a ClusterRecord, state: &State) -> Result<Reach<'a>> {
        let record = cluster.kubernetes.as_ref().ok_or_else(|| {
            let hint = "its image decides how nodes are reached. `cctl output` has their addresses";
            Error::new(Kind::Usage, "this cluster was created without `kubernetes`", hint)
        })?;
        let outputs = outputs(state)?;
        let ssh = self.ssh(cluster, &outputs, &Secrets::default())?;
        Ok(Reach { ssh, record, control_plane: record.hosts(&outputs), outputs })
    }

    pub(crate) fn reach_founded<'a>(&self, cluster: &'a ClusterRecord, state: &State) -> Result<Reach<'a>> {
        let early = || {
            Error::new(Kind::Failed, "Kubernetes does not run yet", "finish the cluster with `cctl create`")
        };
        Some(self.reach(cluster, state)?).filter(|reach| reach.record.is_founded()).ok_or_else(early)
    }
}

impl Reach<'_> {
    pub fn members(&self) -> Vec<Host> {
        self.record.members_among(&self.control_plane)
    }

    async fn find(&self, name: &str) -> Result<Host> {
        let control_plane = &self.outputs.control_plane_nodes;
        let own = control_plane.iter().find(|(key, node)| *key == name || node.id == name);
        let address = match own.map_or(name, |(_, node)| &node.address).parse() {
            Ok(address) => address,
            Err(_) => self.address_of(name).await?,
        };
        let is_control_plane = control_plane.values().any(|node| node.address == address.to_string());
        let credentials = &self.record.credentials;
        let secret =
            if is_control_plane { &credentials.control_plane_proof } else { &credentials.worker_proof };
        let host = match self.control_plane.iter().find(|host| host.address == address) {
            Some(host) => host.clone(),
            None => persist(async || self.ssh.introduce(name, address, secret).await).await?,
        };
        // The session takes this login over.
        persist(async || self.ssh.run(&host, ":").await).await?;
        Ok(host)
    }

    async fn address_of(&self, name: &str) -> Result<Ipv4Addr> {
        let nodes = match self.record.is_founded() {
            true => Api::new(&self.ssh, self.control_plane.clone()).nodes().await?,
            false => Vec::new(),
        };
        nodes.iter().find(|node| node.name == name).and_then(|node| node.address).ok_or_else(|| {
            let names = self.outputs.control_plane_nodes.keys().chain(nodes.iter().map(|node| &node.name));
            let names: Vec<_> = names.take(12).map(String::as_str).collect();
            Error::new(
                Kind::Usage,
                format!("there is no node {name:?}"),
                format!("give its address, or a name such as: {}", names.join(", ")),
            )
        })
    }
}

pub(crate) fn cluster_of(status: &StackStatus) -> &ClusterRecord {
    status.entry.inputs.cluster().expect("it is the cluster's entry")
}
