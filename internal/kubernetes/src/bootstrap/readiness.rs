//! Waiting until the cluster can be used.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use cctl_cloud::Worker;
use cctl_config::{Addon, Phase};
use futures_util::future::try_join_all;
use serde_json::Value;

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use crate::addons::Workload;
use crate::script::quote;
use crate::{Api, Host, Node, Result};

/// How many workers that have not joined are looked at over SSH at a time. sshd takes ten logins at once.
const WATCHED: usize = 6;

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
        let mut met = BTreeMap::<String, Host>::new();
        self.until(async || {
            let (mut workers, nodes) = (list_workers().await?, api.nodes().await?);
            workers.retain(|worker| sizes.contains_key(&worker.group));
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
                        let host =
                            control_plane.iter().find(|host| host.name == name).or(met.get(&name)).cloned();
                        pending.push(Pending {
                            remark: fault.clone(),
                            host,
                            ..Pending::new(&name, "not ready")
                        });
                    }
                    (None, Some(address), Some(worker)) if outside.len() < WATCHED => {
                        outside.push((name, address, worker))
                    }
                    (None, ..) => pending.push(Pending::new(&name, "not registered")),
                }
            }
            let watch =
                outside.iter().map(|(name, address, worker)| self.watch_worker(name, *address, worker, &met));
            let watched = try_join_all(watch).await?;
            met.extend(watched.iter().filter_map(|item| Some((item.subject.clone(), item.host.clone()?))));
            if let Some(first) = pending.iter_mut().find(|item| item.state == "not ready") {
                first.details = troubled_pods(api).await?;
            }
            Ok(Outcome::unless(watched.into_iter().chain(pending).collect()))
        })
        .await
    }

    /// Waits for DNS, for the add-ons' workloads, and for the account that an ordinary pod runs as.
    pub async fn await_workloads(&self, api: &Api<'_>, addons: &[&Workload]) -> Result<()> {
        let kubeadm = self.config.kubernetes.as_ref().map(|kubernetes| &kubernetes.kubeadm);
        let has_dns = kubeadm.is_some_and(|kubeadm| !kubeadm.skip_phases.contains(&Phase::CoreDns));
        let own = [("ServiceAccount", "default", "default")].into_iter();
        let own = own.chain(has_dns.then_some(("Deployment", "kube-system", "coredns")));
        let addons = addons.iter().map(|workload| (&*workload.kind, &*workload.namespace, &*workload.name));
        let mut wanted: Vec<_> = own.chain(addons).filter(|_| self.has_pod_network()).collect();
        self.until(async || {
            let mut pending = Vec::new();
            for item @ (kind, namespace, name) in wanted.clone() {
                let get = format!(
                    "kubectl get --ignore-not-found -o json -n {} {kind} {}",
                    quote(namespace),
                    quote(name)
                );
                let object = serde_json::from_str(&api.run(&get).await?).unwrap_or_default();
                let subject = format!("{namespace}/{name}");
                match shortfall(&object) {
                    Some(remark) => pending.push(Pending { remark, ..Pending::new(&subject, "starting") }),
                    None => {
                        wanted.retain(|other| *other != item);
                        if kind != "ServiceAccount" {
                            self.report_done(&subject, "running");
                        }
                    }
                }
            }
            if let Some(first) = pending.first_mut() {
                first.details = troubled_pods(api).await?;
            }
            Ok(Outcome::unless(pending))
        })
        .await
    }

    async fn watch_worker(
        &self,
        name: &str,
        address: Ipv4Addr,
        worker: &Worker,
        met: &BTreeMap<String, Host>,
    ) -> Result<Pending> {
        let host = match met.get(name) {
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

    pub(super) fn has_pod_network(&self) -> bool {
        self.config.kubernetes.as_ref().is_some_and(|kubernetes| kubernetes.addons.pod_network != Addon::None)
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

/// What a workload still lacks. One replica serves, and more may have no node to run on.
fn shortfall(object: &Value) -> Option<String> {
    let count = |key: &str| object["status"][key].as_u64().unwrap_or_default();
    let (ready, needed) = match object["kind"].as_str() {
        None => return Some("it does not exist yet".into()),
        Some("ServiceAccount") => return None,
        _ if Some(count("observedGeneration")) < object["metadata"]["generation"].as_u64() => (0, 1),
        Some("DaemonSet") => (count("numberReady"), count("desiredNumberScheduled").min(1)),
        _ => (count("readyReplicas"), 1),
    };
    (ready < needed).then(|| "none of its pods is ready".into())
}

/// Why pods do not run, which is most often why a node or a workload is not ready.
async fn troubled_pods(api: &Api<'_>) -> Result<Vec<String>> {
    let trouble = |pod: &Value| {
        let items = |key: &str| pod["status"][key].as_array().into_iter().flatten();
        let containers = items("initContainerStatuses").chain(items("containerStatuses"));
        let waiting = containers.map(|container| &container["state"]["waiting"]);
        let unplaced = items("conditions").filter(|condition| condition["type"] == "PodScheduled");
        let cause = waiting.chain(unplaced).find(|cause| cause["message"].is_string())?;
        let [namespace, name] =
            ["namespace", "name"].map(|key| pod["metadata"][key].as_str().unwrap_or_default());
        Some(format!("pod {namespace}/{name}: {}: {}", cause["reason"].as_str()?, cause["message"].as_str()?))
    };
    // A pod that was refused has only its owner's event.
    let refusal = |event: &Value| {
        Some(format!("{}: {}", event["involvedObject"]["name"].as_str()?, event["message"].as_str()?))
    };
    let (pods, events) =
        (api.list("pods -A").await?, api.list("events -A --field-selector reason=FailedCreate").await?);
    Ok(events.iter().filter_map(refusal).take(2).chain(pods.iter().filter_map(trouble)).take(6).collect())
}
