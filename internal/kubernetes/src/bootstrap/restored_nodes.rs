//! A snapshot's Nodes are those of its time. These steps fit them to the machines of today.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use cctl_cloud::{GROUP_LABEL, Worker};
use serde_json::{Value, json};

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use crate::machine::{Machine, Phase};
use crate::nodes::UNINITIALISED;
use crate::script::{emit, quote};
use crate::{Api, Error, Host, Node, Result, reset, retry_ssh};

impl Bootstrap<'_> {
    /// Deletes the Nodes of machines that are gone or were reset, and their pods. Those that others have
    /// joined stay. It must come before a second control-plane node joins.
    pub async fn remove_stale_nodes(
        &self,
        api: &Api<'_>,
        first: &Host,
        list_workers: impl AsyncFn() -> cctl_cloud::Result<Vec<Worker>>,
    ) -> Result<()> {
        self.until(async || {
            let (nodes, workers) = (api.nodes().await?, list_workers().await?);
            let Some(own) = Node::at(&nodes, first.address) else {
                return Ok(Outcome::Waiting(vec![Pending::new(&first.name, "not registered")]));
            };
            for node in nodes.iter().filter(|node| node.group.is_some() && node.name != own.name) {
                let name = quote(&node.name);
                // A worker may have the address that a control-plane node had.
                let is_worker = !node.labels.contains_key("node-role.kubernetes.io/control-plane");
                match workers.iter().find(|worker| is_worker && worker.address.is_some() && worker.address == node.address) {
                    Some(worker) if node.group.as_ref() == Some(&worker.group) => {}
                    // The group has been renamed since.
                    Some(Worker { group, .. }) => {
                        api.run(&format!("kubectl label node {name} --overwrite {GROUP_LABEL}={}", quote(group))).await?;
                    }
                    // kubeadm would look for etcd where a stale pod says that it is.
                    None => {
                        let pods = format!("pods -A --force --wait=false --field-selector spec.nodeName={name}");
                        api.run(&format!("kubectl delete {pods}\nkubectl delete node --wait=false --ignore-not-found {name}")).await?;
                        self.report_done(&node.name, "removed from the restored data");
                    }
                }
            }
            self.adopt(api, first, &own.name).await.map(Outcome::Done)
        })
        .await
    }

    /// A new machine with an old name has taken over a Node whose provider's id cannot be changed.
    pub(super) async fn adopt(&self, api: &Api<'_>, first: &Host, name: &str) -> Result<()> {
        let flags = self.ssh.run(first, "cat /var/lib/kubelet/kubeadm-flags.env").await?;
        let node = api.run(&format!("kubectl get node {} -o json", quote(name))).await?;
        if let Some(node) = for_machine(serde_json::from_str(&node).unwrap_or_default(), &flags) {
            api.run(&format!("{} | kubectl replace --force -f -", emit(&node.to_string()))).await?;
        }
        Ok(())
    }

    /// Has the workers that joined after the snapshot join again, and waits to hear from the others: until
    /// then, their Nodes say what they did at the time of the snapshot.
    pub async fn recall_workers(
        &self,
        api: &Api<'_>,
        list_workers: impl AsyncFn() -> cctl_cloud::Result<Vec<Worker>>,
    ) -> Result<()> {
        let (workers, nodes) = self.retry(async || Ok((list_workers().await?, api.nodes().await?))).await?;
        let addressed = workers
            .iter()
            .filter(|worker| worker.is_up)
            .filter_map(|worker| Some((&worker.group, worker.address?)));
        for (group, address) in addressed.filter(|(_, address)| Node::at(&nodes, *address).is_none()) {
            let name = format!("{group} {address}");
            self.retry(async || self.rejoin(api, &name, address).await).await?;
        }

        // The snapshot may be from the middle of a drain.
        self.end_drains(api, &nodes.iter().filter_map(|node| node.address).collect::<Vec<_>>()).await?;

        let mut first_seen = BTreeMap::new();
        self.until(async || {
            let (leases, mut silent) = (api.list::<Value>("leases -n kube-node-lease").await?, Vec::new());
            for node in api.nodes().await?.into_iter().filter(|node| node.fault.is_none()) {
                let lease = leases.iter().find(|lease| lease["metadata"]["name"] == node.name);
                let renewed = lease.map(|lease| lease["spec"]["renewTime"].clone());
                if *first_seen.entry(node.name.clone()).or_insert_with(|| renewed.clone()) == renewed {
                    silent.push(Pending::new(&node.name, "not heard from yet"));
                } else {
                    self.report_done(&node.name, "reports to the restored control plane");
                }
            }
            Ok(Outcome::unless(silent))
        })
        .await
    }

    /// A kubelet registers only when it starts, and its pods are not in the data anyway.
    async fn rejoin(&self, api: &Api<'_>, name: &str, address: Ipv4Addr) -> Result<()> {
        let host =
            match retry_ssh(async || self.ssh.introduce(name, address, &self.credentials.worker_proof).await)
                .await
            {
                // It may still be starting. If it is not, the wait for the nodes says so.
                Err(Error::Unreachable { .. } | Error::Denied(_)) => return Ok(()),
                other => other?,
            };
        // In this order, since it may be joining just now.
        let has_joined = Machine { ssh: self.ssh, host: &host }.look().await?.phase == Phase::Joined;
        if has_joined && Node::at(&api.nodes().await?, address).is_none() {
            self.ssh.run(&host, &reset::start_anew(&self.kubeadm()?)).await?;
            self.report_done(name, "reset, since it joined after the snapshot");
        }
        Ok(())
    }
}

/// The Node as a kubelet with these flags would register it, unless it is so already. It keeps its pods' range.
fn for_machine(mut node: Value, flags: &str) -> Option<Value> {
    let flag = |name: &str| flags.split([' ', '"']).find_map(|word| word.strip_prefix(name));
    let (own, stored) = (flag("--provider-id="), node["spec"]["providerID"].as_str()?);
    let has_controller = flag("--cloud-provider=").is_some();
    if own.map_or(!has_controller, |own| own == stored) {
        return None;
    }
    node["spec"]["providerID"] = own.into();
    if has_controller {
        let mut taints = node["spec"]["taints"].as_array().cloned().unwrap_or_default();
        taints.retain(|taint| taint["key"] != UNINITIALISED);
        taints.push(json!({ "key": UNINITIALISED, "value": "true", "effect": "NoSchedule" }));
        node["spec"]["taints"] = taints.into();
    }
    node["metadata"]
        .as_object_mut()?
        .retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    Some(node)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_node_is_made_anew_only_if_its_id_may_be_another_machines() {
        let node = json!({ "metadata": { "name": "a", "uid": "1" }, "spec": { "providerID": "old", "podCIDR": "10.0.1.0/24" } });
        let made = |flags: &str| for_machine(node.clone(), &format!("KUBELET_KUBEADM_ARGS=\"{flags}\"\n"));
        assert_eq!(made("--cloud-provider=external --provider-id=old"), None);
        assert_eq!(made("--node-ip=10.0.0.1"), None);
        let expected =
            json!({ "metadata": { "name": "a" }, "spec": { "providerID": "new", "podCIDR": "10.0.1.0/24" } });
        assert_eq!(made("--provider-id=new"), Some(expected));
        let spec = made("--cloud-provider=external").unwrap()["spec"].take();
        assert_eq!((&spec["providerID"], &spec["taints"][0]["key"]), (&Value::Null, &UNINITIALISED.into()));
    }
}
