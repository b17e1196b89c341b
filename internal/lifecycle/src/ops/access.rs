//! `cctl kubeconfig` and `cctl ssh`. Neither takes the lock or needs the cloud's credentials.

use std::net::Ipv4Addr;
use std::time::Duration;

use cctl_cloud::{ClusterOutputs, Stack};
use cctl_error::{Code, Hint};
use cctl_kubernetes::kubeconfig::{Credential, SingleSignOn};
use cctl_kubernetes::{Host, Signed, Ssh, retry_ssh};
use jiff::Timestamp;

use super::stack;
use crate::exec::ssh_access::SshAccess;
use crate::invocation::Invocation;
use crate::model::{Error, Result};

/// A login that has not started yet.
pub struct Session {
    pub command: tokio::process::Command,
    /// It holds the files that the command reads.
    _ssh: Ssh,
}

/// A short-lived client certificate.
pub async fn credential(
    invocation: &Invocation,
    user: &str,
    groups: &[String],
    lifetime: Duration,
) -> Result<Credential> {
    let status = stack(invocation, Stack::Cluster).await?;
    let SshAccess { ssh, outputs, hosts, .. } =
        SshAccess::initialized(invocation, status.entry.cluster()?, &status.state)?;
    invocation.step("Having a control-plane node sign a certificate");
    let expires = Timestamp::now() + lifetime;
    let sign = cctl_kubernetes::sign(&ssh, &hosts, user, groups, lifetime);
    let Signed { ca, certificate, key } = invocation.unless_stopped(sign).await?;
    let server = format!("https://{}:6443", outputs.endpoint);
    Ok(Credential { cluster: outputs.name, server, ca, certificate, key, user: user.to_owned(), expires })
}

/// A login through the cluster's issuer. The record has all that it takes, so it needs no SSH key.
pub async fn single_sign_on(invocation: &Invocation) -> Result<SingleSignOn> {
    let status = stack(invocation, Stack::Cluster).await?;
    let cluster = status.entry.cluster()?;
    let oidc = cluster.settings().and_then(|settings| settings.accepted.components.oidc.clone());
    let (Some(oidc), Some(record), Some(outputs)) =
        (oidc, &cluster.kubernetes, ClusterOutputs::read(&status.state))
    else {
        let hint = Hint::cli("set `kubernetes.oidc` in cctl.yaml, and run `cctl upgrade apply`");
        return Err(Error::new(Code::InvalidArguments, "this cluster has no single sign-on", hint));
    };
    record.check_verified()?;
    let server = format!("https://{}:6443", outputs.endpoint);
    Ok(SingleSignOn { cluster: outputs.name, server, ca: record.ca_certificate.clone(), oidc })
}

/// A login to a node, named as in Kubernetes, as `GROUP-INDEX` of the control plane, or by its address.
pub async fn session(
    invocation: &Invocation,
    node: &str,
    remote: &[String],
    has_terminal: bool,
) -> Result<Session> {
    let status = stack(invocation, Stack::Cluster).await?;
    let access = SshAccess::new(invocation, status.entry.cluster()?, &status.state)?;
    invocation.step(format!("Reaching {node}"));
    let host = invocation.unless_stopped(log_in(&access, node)).await?;
    Ok(Session { command: access.ssh.session(&host, remote, has_terminal)?, _ssh: access.ssh })
}

pub(super) async fn log_in(access: &SshAccess, name: &str) -> Result<Host> {
    let control_plane = &access.outputs.control_plane_nodes;
    let own = control_plane.iter().find(|(key, node)| ***key == *name || node.id == name);
    let address = match own.map_or(name, |(_, node)| &node.address).parse() {
        Ok(address) => address,
        Err(_) => address_of(access, name).await?,
    };
    let is_control_plane = control_plane.values().any(|node| node.address == address.to_string());
    let credentials = &access.record.credentials;
    let secret = if is_control_plane { &credentials.control_plane_proof } else { &credentials.worker_proof };
    let host = match access.hosts.iter().find(|host| host.address == address) {
        Some(host) => host.clone(),
        None => retry_ssh(async || access.ssh.introduce(name, address, secret).await).await?,
    };
    // The session takes this login over.
    retry_ssh(async || access.ssh.run(&host, ":").await).await?;
    Ok(host)
}

async fn address_of(access: &SshAccess, name: &str) -> Result<Ipv4Addr> {
    let nodes = if access.record.is_initialized() { access.api().nodes().await? } else { Vec::new() };
    nodes.iter().find(|node| node.name == name).and_then(|node| node.address).ok_or_else(|| {
        let ids = access.outputs.control_plane_nodes.keys().map(|node| &**node);
        let names: Vec<&str> = ids.chain(nodes.iter().map(|node| node.name.as_str())).take(12).collect();
        let hint = format!("give its address, or a name such as: {}", names.join(", "));
        Error::new(Code::InvalidArguments, format!("there is no node {name:?}"), hint)
    })
}
