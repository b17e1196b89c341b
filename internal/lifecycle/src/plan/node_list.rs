//! Joining the cloud's machines with Kubernetes' Nodes, by their addresses.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use cctl_cloud::{Hardware, NodeId, NodeOutputs, Worker};
use cctl_config::Role;
use jiff::Timestamp;
use serde::Serialize;

use crate::model::{ClusterRecord, ClusterView, NodeView};

/// A machine, its Node, or both.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeRow {
    /// The Node's name, or else `GROUP-INDEX` or the machine's id.
    pub name: String,
    pub group: Option<String>,
    /// `GROUP-INDEX`, which the workers of a scaling group lack.
    pub slot: Option<NodeId>,
    /// The cloud's id.
    pub machine: Option<String>,
    pub address: Option<Ipv4Addr>,
    pub zone: Option<String>,
    pub version: Option<String>,
    /// When the Node registered.
    pub created: Option<Timestamp>,
    pub status: NodeStatus,
    pub cordoned: bool,
    /// Whether the recorded config would start another node, or an unfinished roll has yet to replace it.
    pub outdated: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum NodeStatus {
    Ready,
    NotReady,
    NotJoined,
    Stopped,
    /// A Node of one of cctl's groups, whose machine is gone.
    NoMachine,
    /// The API did not answer.
    #[default]
    Unknown,
}

impl NodeRow {
    pub(crate) fn is_called(&self, name: &str) -> bool {
        [Some(self.name.as_str()), self.slot.as_deref(), self.machine.as_deref()].contains(&Some(name))
            || self.address.is_some_and(|address| address.to_string() == name)
    }

    fn complete(&mut self, node: &NodeView, cluster: &ClusterRecord) {
        self.name.clone_from(&node.name);
        self.zone = node.zone.clone().or(self.zone.take());
        (self.version, self.created) = (Some(node.version.clone()), Some(node.created));
        self.cordoned = node.is_cordoned;
        if self.status == NodeStatus::NotJoined {
            self.status = if node.is_ready { NodeStatus::Ready } else { NodeStatus::NotReady };
        }
        let group = self.group.as_ref().and_then(|key| cluster.config.node_groups.get_key_value(key));
        self.outdated |= group.is_some_and(|(key, group)| {
            cluster.version() != Some(&node.version)
                || group.role == Role::Worker && node.revision != Some(cluster.worker_revision(key))
        });
    }
}

/// The control plane comes first, and then each group. `workers` and `view` are `None` if they could not be read.
pub(crate) fn join(
    cluster: &ClusterRecord,
    control_plane: &BTreeMap<NodeId, NodeOutputs>,
    workers: Option<&[Worker]>,
    view: Option<&ClusterView>,
) -> Vec<NodeRow> {
    let status = if view.is_some() { NodeStatus::NotJoined } else { NodeStatus::Unknown };
    let (key, _) = cluster.config.control_plane();
    let mut rows = Vec::from_iter(control_plane.iter().map(|(node, machine)| {
        let node = NodeId::new(key, node.index());
        NodeRow {
            name: node.to_string(),
            group: Some(key.clone()),
            machine: Some(machine.id.clone()),
            address: machine.address.parse().ok(),
            zone: machine.zone.clone(),
            status,
            outdated: needs_new_machine(cluster, &node),
            slot: Some(node),
            ..NodeRow::default()
        }
    }));
    rows.extend(workers.unwrap_or_default().iter().map(|worker| NodeRow {
        name: worker.slot.as_deref().unwrap_or(&worker.id).to_owned(),
        group: Some(worker.group.clone()),
        slot: worker.slot.clone(),
        machine: Some(worker.id.clone()),
        address: worker.address,
        status: if worker.is_up { status } else { NodeStatus::Stopped },
        outdated: cluster.kubernetes.iter().any(|record| record.roll.retired.has_worker(worker)),
        ..NodeRow::default()
    }));
    for (address, node) in view.iter().flat_map(|view| &view.nodes) {
        let index = rows.iter().position(|row| row.address == Some(*address)).unwrap_or_else(|| {
            let status =
                if workers.is_some() && node.group.is_some() { NodeStatus::NoMachine } else { status };
            rows.push(NodeRow {
                group: node.group.clone(),
                address: Some(*address),
                status,
                ..NodeRow::default()
            });
            rows.len() - 1
        });
        rows[index].complete(node, cluster);
    }
    rows.sort_by_key(|row| {
        (row.group.as_ref() != Some(key), row.group.clone(), row.slot.clone(), row.name.clone())
    });
    rows
}

fn needs_new_machine(ClusterRecord { config, pins, kubernetes, .. }: &ClusterRecord, node: &NodeId) -> bool {
    let is_marked = kubernetes.iter().any(|record| record.roll.outdated_machines.contains_key(node));
    let wanted = (&pins.image(config).id, &Hardware::of(config.control_plane().1));
    is_marked || pins.nodes.get(node).is_none_or(|own| (&own.image, &own.hardware) != wanted)
}

#[cfg(test)]
mod tests {
    use cctl_cloud::{Image, Pins, Survey};
    use serde_json::json;

    use super::NodeStatus::*;
    use super::*;

    #[test]
    fn each_machine_and_each_node_has_one_row() {
        let text =
            "{ version: v1, name: a, provider: { aws: { region: r } }, kubernetes: { version: 1.34.3 },
            nodeGroups: { main: { role: control-plane, count: 1 }, apps: { role: worker, count: 1 } } }";
        let config = cctl_config::parse(text.as_bytes(), &|_| Vec::new()).unwrap();
        let images = config.node_groups.keys().map(|key| (key.clone(), Image::new("i", None))).collect();
        let pins = Pins::new(&config, Survey::new(&config, images), None);
        let cluster: ClusterRecord =
            serde_json::from_value(json!({ "config": config, "pins": pins, "startedGroups": [] })).unwrap();
        let at = |last| Ipv4Addr::new(10, 0, 0, last);
        let machine =
            NodeOutputs { group: "main".into(), id: "i-1".into(), zone: None, address: at(1).to_string() };
        let control_plane = [(NodeId::new("main", 0), machine)].into();
        let workers = [2, 3, 4].map(|last| Worker {
            group: "apps".into(),
            id: format!("i-{last}"),
            address: Some(at(last)),
            slot: None,
            is_up: true,
        });
        let current = cluster.worker_revision("apps");
        let nodes = [(1, "main", ""), (2, "apps", &current), (3, "apps", "older"), (5, "apps", &current)];
        let nodes = nodes.map(|(last, group, revision)| {
            let node = NodeView {
                name: format!("n-{last}"),
                group: Some(group.into()),
                zone: None,
                version: "1.34.3".into(),
                revision: Some(revision.into()),
                taints: [].into(),
                is_ready: last < 3,
                is_cordoned: false,
                is_held: false,
                created: Timestamp::UNIX_EPOCH,
            };
            (at(last), node)
        });
        let view = ClusterView { nodes: nodes.into(), volumes: Vec::new() };
        let listed = |workers, view| {
            let rows = join(&cluster, &control_plane, workers, view).into_iter();
            Vec::from_iter(rows.map(|row| (row.name, row.status, row.outdated)))
        };
        let row = |name: &str, status, outdated| (name.to_owned(), status, outdated);

        assert_eq!(
            listed(Some(&workers[..]), Some(&view)),
            [
                row("n-1", Ready, false),
                row("i-4", NotJoined, false),
                row("n-2", Ready, false),
                row("n-3", NotReady, true),
                row("n-5", NoMachine, false)
            ]
        );
        assert_eq!(listed(None, Some(&view))[3], row("n-5", NotReady, false));
        assert_eq!(
            listed(Some(&workers[..1]), None),
            [row("main-0", Unknown, false), row("i-2", Unknown, false)]
        );
    }
}
