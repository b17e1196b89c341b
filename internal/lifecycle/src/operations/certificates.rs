//! Renewing the control plane's certificates, node by node.

use std::time::Duration;

use cctl_cloud::Stack;
use cctl_kubernetes::{Certificate, Certificates, Host, Ssh, persist};
use futures_util::future::join_all;

use crate::run::{Run, Subject};
use crate::{Error, Kind, Lifecycle, Mode, Result};

/// One node's certificates.
pub struct Renewal {
    pub before: Certificates,
    pub after: Certificates,
}

impl Lifecycle {
    /// It stops at the first failure, and is safe to run again.
    pub async fn renew_certificates(&self, time_limit: Duration) -> Result<Vec<Renewal>> {
        // It leaves the state where it is, as a check does.
        let subject = Subject { command: "cctl certificates renew", stack: None, mode: Mode::Check };
        self.locked(subject, async |run| run.renew_certificates(time_limit).await).await
    }

    async fn read_certificates(&self, ssh: &Ssh, host: &Host) -> Result<Certificates> {
        Ok(self.stop.unless_requested(persist(async || Certificates::read(ssh, host).await)).await??)
    }
}

impl Run<'_> {
    async fn renew_certificates(&self, time_limit: Duration) -> Result<Vec<Renewal>> {
        let lifecycle = self.lifecycle;
        let cluster = self.upgradable(Stack::Cluster)?.inputs.cluster().expect("it is the cluster's entry");
        let members = lifecycle.reach_founded(cluster, &self.state(Stack::Cluster).await?)?.members();
        let contact = self.contact(time_limit).await?;
        let ssh = &contact.ssh;

        lifecycle.step("Reading the certificates");
        let (mut nodes, mut unread) = (Vec::new(), None);
        let outcomes = join_all(members.iter().map(|host| lifecycle.read_certificates(ssh, host))).await;
        for (host, outcome) in members.iter().zip(outcomes) {
            match outcome {
                Ok(before) => nodes.push((host.clone(), before)),
                Err(error) => unread = unread.or(Some(error)),
            }
        }
        lifecycle.stop.check()?;
        nodes.iter().try_for_each(|(_, before)| check_authorities(before))?;
        let reached: Vec<_> = nodes.iter().map(|(host, _)| host.clone()).collect();
        let (expired, valid): (Vec<_>, Vec<_>) = nodes
            .iter()
            .partition(|(_, before)| before.first_to_expire().is_some_and(Certificate::has_expired));
        if members.len() == 1 && unread.is_none() {
            lifecycle.notice(
                "the control plane has one node, so the API is down while that restarts. Pods go on running",
            );
        } else if members.len() == 2 && unread.is_none() {
            lifecycle.notice("etcd needs both of its two members, so the API is down while either restarts. Pods go on running");
        }

        let (bootstrap, api) = (contact.bootstrap(), contact.api(&reached));
        // If the API is down, none of these can be healthy before a majority is renewed.
        let is_serving = !expired.is_empty() && lifecycle.stop.unless_requested(api.nodes()).await?.is_ok();
        for (host, _) in &expired {
            lifecycle.step(format!("Renewing the expired certificates of {}", host.name));
            bootstrap.renew_certificates(host).await?;
            if is_serving {
                bootstrap.await_control_plane(&api, std::slice::from_ref(host)).await?;
            }
        }
        // With one member away, a restart of another may cost etcd its majority.
        if let Some(error) = unread {
            let done =
                if expired.is_empty() { "nothing was renewed" } else { "only what had expired was renewed" };
            lifecycle.notice(format!("{done}. If a node is lost, `cctl upgrade apply` replaces it"));
            return Err(error);
        }
        for (host, _) in &valid {
            lifecycle.step("Checking the control plane's health");
            bootstrap.await_control_plane(&api, &reached).await?;
            lifecycle.step(format!("Renewing the certificates of {}", host.name));
            bootstrap.renew_certificates(host).await?;
        }
        lifecycle.step("Checking the control plane's health");
        bootstrap.await_control_plane(&api, &reached).await?;

        let mut renewals = Vec::new();
        for (host, before) in nodes {
            renewals.push(Renewal { before, after: lifecycle.read_certificates(ssh, &host).await? });
        }
        Ok(renewals)
    }
}

fn check_authorities(node: &Certificates) -> Result<()> {
    match node.first_authority_to_expire().filter(|authority| authority.has_expired()) {
        None => Ok(()),
        Some(Certificate { name, expires }) => Err(Error::new(
            Kind::Refused,
            format!("the CA {name} of {} expired at {expires}, so nothing that it signs is valid", node.node),
            "cctl renews no CA: create another cluster",
        )),
    }
}
