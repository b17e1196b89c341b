//! Renewing the control plane's certificates, node by node.

use std::time::Duration;

use cctl_cloud::Stack;
use cctl_config::Role;
use cctl_error::Code;
use cctl_kubernetes::{
    Api, Bootstrap, Certificate, Certificates, Host, Pace, Ssh, Status, TimeLimit, retry_ssh,
};
use futures_util::future::join_all;

use super::Mode;
use super::locked::{Subject, locked};
use crate::exec::Run;
use crate::exec::ssh_access::SshAccess;
use crate::invocation::{Event, Invocation};
use crate::model::{ClusterRecord, Error, Result};

/// How many workers are asked at once. sshd takes ten logins at a time.
const BATCH: usize = 6;

/// One node's certificates.
pub struct Renewal {
    pub before: Certificates,
    pub after: Certificates,
}

/// It stops at the first failure, and is safe to run again.
pub async fn renew_certificates(invocation: &Invocation, time_limit: Duration) -> Result<Vec<Renewal>> {
    // It leaves the state where it is, as a check does.
    let subject = Subject { command: "cctl certificates renew", stack: None, mode: Mode::Check };
    locked(invocation, subject, async |run, _| renew_all(run, time_limit).await).await
}

async fn read_certificates(invocation: &Invocation, ssh: &Ssh, host: &Host) -> Result<Certificates> {
    invocation.unless_stopped(retry_ssh(async || Certificates::read(ssh, host).await)).await
}

async fn renew_all(run: &Run<'_>, time_limit: Duration) -> Result<Vec<Renewal>> {
    let (invocation, cluster) = (run.invocation, run.record().upgradable(Stack::Cluster)?.cluster()?);
    let access = SshAccess::initialized(invocation, cluster, &run.engine.state(Stack::Cluster).await?)?;
    let (ssh, members) = (&access.ssh, access.members());

    invocation.step("Reading the certificates");
    let (mut nodes, mut unread) = (Vec::new(), None);
    let outcomes = join_all(members.iter().map(|host| read_certificates(invocation, ssh, host))).await;
    for (host, outcome) in members.iter().zip(outcomes) {
        match outcome {
            Ok(before) => nodes.push((host.clone(), before)),
            Err(error) => unread = unread.or(Some(error)),
        }
    }
    invocation.stop.check()?;
    nodes.iter().try_for_each(|(_, before)| check_authorities(before))?;
    let reached: Vec<_> = nodes.iter().map(|(host, _)| host.clone()).collect();
    let (expired, valid): (Vec<_>, Vec<_>) =
        nodes.iter().partition(|(_, before)| before.first_to_expire().is_some_and(Certificate::has_expired));
    if members.len() == 1 && unread.is_none() {
        invocation.notice(
            "the control plane has one node, so the API is down while that restarts. Pods go on running",
        );
    } else if members.len() == 2 && unread.is_none() {
        invocation.notice("etcd needs both of its two members, so the API is down while either restarts. Pods go on running");
    }

    let observer = |status: Status| invocation.frontend.event(Event::Node(status));
    let pace = Pace { time_limit: &TimeLimit::new(time_limit), stop: &invocation.stop, observer: &observer };
    let bootstrap = Bootstrap::new(
        ssh,
        &cluster.config,
        &access.record.credentials,
        access.outputs.node_files.clone(),
        access.new_node_settings(cluster),
        pace,
    );
    let api = Api::new(ssh, reached.clone());
    // If the API is down, none of these can be healthy before a majority is renewed.
    let is_serving = !expired.is_empty() && invocation.stop.unless_requested(api.nodes()).await?.is_ok();
    for (host, _) in &expired {
        invocation.step(format!("Renewing the expired certificates of {}", host.name));
        run.records.check_lock().await?;
        bootstrap.renew_certificates(host).await?;
        if is_serving {
            bootstrap.await_control_plane(&api, std::slice::from_ref(host)).await?;
        }
    }
    // With one member away, a restart of another may cost etcd its majority.
    if let Some(error) = unread {
        let done =
            if expired.is_empty() { "nothing was renewed" } else { "only what had expired was renewed" };
        invocation.notice(format!("{done}. If a node is lost, `cctl upgrade apply` replaces it"));
        return Err(error);
    }
    let is_roll_open = access.record.roll.is_open;
    run.records.check_lock().await?;
    bootstrap.pause_upkeep(&api, is_roll_open).await?;
    for (host, _) in &valid {
        invocation.step("Checking the control plane's health");
        bootstrap.await_control_plane(&api, &reached).await?;
        invocation.step(format!("Renewing the certificates of {}", host.name));
        run.records.check_lock().await?;
        bootstrap.renew_certificates(host).await?;
    }
    invocation.step("Checking the control plane's health");
    bootstrap.await_control_plane(&api, &reached).await?;
    run.records.check_lock().await?;
    // A repair would replace the workers that are about to come back.
    renew_workers(invocation, cluster, &bootstrap, &api, !expired.is_empty()).await?;
    bootstrap.resume_upkeep(&api, is_roll_open).await?;

    let mut renewals = Vec::new();
    for (host, before) in nodes {
        renewals.push(Renewal { before, after: read_certificates(invocation, ssh, &host).await? });
    }
    Ok(renewals)
}

/// No kubelet can renew its own while the API is down. Right after that, its Node still seems Ready.
async fn renew_workers(
    invocation: &Invocation,
    cluster: &ClusterRecord,
    bootstrap: &Bootstrap<'_>,
    api: &Api<'_>,
    had_expired: bool,
) -> Result<()> {
    let nodes = bootstrap.nodes(api).await?;
    let suspects = nodes.iter().filter_map(|node| {
        let group = cluster.config.node_groups.get(node.group.as_ref()?)?;
        let is_suspect = group.role == Role::Worker && (had_expired || node.fault.is_some());
        is_suspect.then_some((node.name.as_str(), node.address?))
    });
    for batch in Vec::from_iter(suspects).chunks(BATCH) {
        let renewals =
            batch.iter().map(|(name, address)| bootstrap.renew_expired_worker(api, name, *address));
        for ((name, _), outcome) in batch.iter().zip(join_all(renewals).await) {
            invocation.stop.check()?;
            match outcome.unwrap_or_else(|error| Err(error.to_string())) {
                Ok(true) => invocation
                    .notice(format!("the kubelet of {name} had an expired certificate, and has a new one")),
                Ok(false) => {}
                Err(reason) => invocation
                    .notice(format!("the kubelet of {name} may have an expired certificate: {reason}")),
            }
        }
    }
    Ok(())
}

fn check_authorities(node: &Certificates) -> Result<()> {
    match node.first_authority_to_expire().filter(|authority| authority.has_expired()) {
        None => Ok(()),
        Some(Certificate { name, expires }) => Err(Error::new(
            Code::CaExpired,
            format!("the CA {name} of {} expired at {expires}, so nothing that it signs is valid", node.node),
            "cctl renews no CA: create another cluster",
        )),
    }
}
