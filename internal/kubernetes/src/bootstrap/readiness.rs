//! Waiting until each machine is a node.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use cctl_cloud::Worker;
use futures_util::future::try_join_all;

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use super::workloads::troubled_pods;
use crate::{Api, Host, Node, Result};

/// How many workers that have not joined are looked at over SSH at a time. sshd takes ten logins at once.
const WATCHED: usize = 6;

const NOT_READY: &str = "not ready";

impl Bootstrap<'_> {
    /// Waits for every machine to be a node: a ready one, if there is a pod network.
    ///
    /// `sizes` has the fewest workers of each group. The nodes at `excused` were not ready before.
    pub async fn await_nodes(
        &self,
        api: &Api<'_>,
        control_plane: &[Host],
        list_workers: impl AsyncFn() -> cctl_cloud::Result<Vec<Worker>>,
        sizes: &BTreeMap<String, u32>,
        excused: &BTreeSet<Ipv4Addr>,
    ) -> Result<()> {
        let mut verified = BTreeMap::<String, Host>::new();
        self.until(async || {
            let (mut workers, nodes) = (list_workers().await?, api.nodes().await?);
            let is_excused =
                |worker: &Worker| worker.address.is_some_and(|address| excused.contains(&address));
            workers
                .retain(|worker| (worker.is_up || is_excused(worker)) && sizes.contains_key(&worker.group));
            let (mut pending, mut outside) = (short_groups(&workers, sizes), Vec::new());
            let own = control_plane.iter().map(|host| (host.name.clone(), Some(host.address), None));
            for (name, address, worker) in
                own.chain(workers.iter().map(|worker| (title(worker), worker.address, Some(worker))))
            {
                let node = address.and_then(|address| Node::at(&nodes, address));
                match (node, address, worker) {
                    _ if address.is_some_and(|address| excused.contains(&address)) => {}
                    (Some(_), ..) if !self.has_pod_network() => self.report_done(&name, "joined"),
                    (Some(Node { fault: None, .. }), ..) => self.report_done(&name, "ready"),
                    (Some(Node { fault: Some(fault), .. }), ..) => {
                        let host = control_plane
                            .iter()
                            .find(|host| host.name == name)
                            .or(verified.get(&name))
                            .cloned();
                        pending.push(Pending {
                            remark: fault.clone(),
                            host,
                            ..Pending::new(&name, NOT_READY)
                        });
                    }
                    (None, Some(address), Some(worker)) if outside.len() < WATCHED => {
                        outside.push((name, address, worker))
                    }
                    (None, ..) => pending.push(Pending::new(&name, "not registered")),
                }
            }
            let watch = outside
                .iter()
                .map(|(name, address, worker)| self.watch_worker(name, *address, worker, &verified));
            let watched = try_join_all(watch).await?;
            verified
                .extend(watched.iter().filter_map(|item| Some((item.subject.clone(), item.host.clone()?))));
            if let Some(first) = pending.iter_mut().find(|item| item.state == NOT_READY) {
                first.details = troubled_pods(api).await?;
            }
            Ok(Outcome::unless(watched.into_iter().chain(pending).collect()))
        })
        .await
    }

    async fn watch_worker(
        &self,
        name: &str,
        address: Ipv4Addr,
        worker: &Worker,
        verified: &BTreeMap<String, Host>,
    ) -> Result<Pending> {
        let host = match verified.get(name) {
            Some(host) => host.clone(),
            None => match self.ssh.introduce(name, address, &self.credentials.worker_proof).await {
                Ok(host) => host,
                // A worker joins by itself. One from before a new SSH key is only not looked at.
                Err(crate::Error::Denied(remark)) => {
                    return Ok(Pending { remark, ..Pending::new(name, "waiting for SSH") });
                }
                Err(error) => return Pending::unless_reached(name, error),
            },
        };
        Ok(self.watch(&host, &worker.group).await?.1)
    }

    pub fn has_pod_network(&self) -> bool {
        self.config.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.addons.has_pod_network())
    }
}

fn short_groups(workers: &[Worker], sizes: &BTreeMap<String, u32>) -> Vec<Pending> {
    let short = |(group, size): (&String, &u32)| {
        let count = workers.iter().filter(|worker| worker.group == *group).count();
        (count < *size as usize).then(|| Pending {
            remark: format!("{count} of {size} run"),
            ..Pending::new(group, "waiting for machines")
        })
    };
    sizes.iter().filter_map(short).collect()
}

fn title(worker: &Worker) -> String {
    match worker.address {
        Some(address) => format!("{} {address}", worker.group),
        None => format!("{} {}", worker.group, worker.id),
    }
}
