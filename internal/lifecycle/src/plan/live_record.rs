//! The record of a cluster as it runs, for a workspace that has lost its own.
//!
//! The config may have been edited since it was last applied. Wherever the cloud or the nodes show the applied
//! value, the record gets that, so the next upgrade sees the edit and rolls it as usual.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{Hardware, Image, LiveCluster, LiveNodes, NodeCredentials, Pins, REVISION_LABEL, Survey};
use cctl_config::{Config, NatGateways, Network, NodeGroup, Role};
use cctl_kubernetes::settings::GENERATION;
use cctl_kubernetes::{LiveKubernetes, Node, Proofs, UserData};

use super::limits::numbers;
use crate::model::{ClusterRecord, InitStage, KnownNode, KubernetesRecord, SettingsRecord};

/// The machines of each group, by its key, in the order of their indices.
fn groups(live: &LiveCluster) -> BTreeMap<&str, Vec<&LiveNodes>> {
    let mut by_id = BTreeMap::<_, Vec<_>>::new();
    live.nodes.iter().for_each(|nodes| by_id.entry(&nodes.group_id).or_default().push(nodes));
    by_id.values_mut().for_each(|group| group.sort_by_key(|nodes| nodes.index));
    by_id.into_values().map(|group| (group[0].group.as_str(), group)).collect()
}

/// The config that the machines were made from.
pub(crate) fn applied_config(config: &Config, live: &LiveCluster, has_scaling_groups: bool) -> Config {
    let mut node_groups: BTreeMap<_, _> = groups(live)
        .into_iter()
        .map(|(key, nodes)| (key.to_owned(), applied_group(config, key, &nodes)))
        .collect();
    let has_control_plane = node_groups.values().any(|group| group.role == Role::ControlPlane);
    for (key, group) in &config.node_groups {
        let is_unseen = match group.role {
            Role::ControlPlane => !has_control_plane,
            Role::Worker => group.count == 0 && !has_scaling_groups,
        };
        if is_unseen {
            node_groups.entry(key.clone()).or_insert_with(|| group.clone());
        }
    }
    let provider = live.provider.clone().unwrap_or(config.provider.clone());
    let network = applied_network(&config.network, live);
    let mut applied = Config { node_groups, network, provider, ..config.clone() };
    applied
        .decide_gpus(|key| live.nodes.iter().any(|nodes| nodes.group == key && nodes.is_set_up_for_gpus()));
    applied
}

/// In a network with one zone, the gateways do not tell.
fn applied_network(network: &Network, live: &LiveCluster) -> Network {
    let nat_gateways = match live.nat_zones.len() {
        1 if live.network_zones.len() > 1 => Some(NatGateways::Single),
        2.. if network.has_single_nat_gateway() => None,
        _ => network.nat_gateways,
    };
    Network { nat_gateways, ..network.clone() }
}

fn applied_group(config: &Config, key: &str, nodes: &[&LiveNodes]) -> NodeGroup {
    let (first, control_plane) = (nodes[0], config.control_plane().1);
    let renamed = config.renames().get(key).map(|new| &config.node_groups[*new]);
    let mut group = match (config.node_groups.get(key).filter(|group| group.role == first.role), first.role) {
        (Some(group), _) => group.clone(),
        (None, Role::ControlPlane) => NodeGroup { renamed_from: None, ..control_plane.clone() },
        (None, Role::Worker) if let Some(group) = renamed => {
            NodeGroup { renamed_from: None, ..group.clone() }
        }
        (None, Role::Worker) => NodeGroup {
            instance_type: control_plane.instance_type.clone(),
            ..NodeGroup::new(Role::Worker, 0)
        },
    };
    if let Some(bounds) = &mut group.autoscaling {
        // A lower bound would have the cloud end workers that nobody has drained.
        bounds.max = bounds.max.max(first.count.unwrap_or_default());
    } else {
        let after_last = nodes.last().and_then(|last| last.index).map(|index| index + 1);
        group.count = first.count.or(after_last).unwrap_or(group.count);
    }
    Hardware {
        instance_type: group.instance_type,
        vcpus: group.vcpus,
        memory: group.memory,
        disk_size: group.disk_size,
        disk_type: group.disk_type,
    } = hardware(first, &group);
    // The cloud shows only the first of several types. If that differs, the config's list was never applied.
    if group.instance_types.first().is_some_and(|first| *first == group.instance_type) {
        group.instance_type.clear();
    } else {
        group.instance_types.clear();
    }
    if group.gpu.is_some_and(|gpu| gpu != first.is_set_up_for_gpus())
        && (first.user_data.is_some() || first.index.is_none())
    {
        group.gpu = Some(first.is_set_up_for_gpus());
    }
    let zones: BTreeSet<_> = nodes.iter().flat_map(|nodes| &nodes.zones).collect();
    let configured = BTreeSet::from_iter(&group.zones);
    // Single machines may be fewer than their group's zones.
    let fits = if first.index.is_some() { zones.is_subset(&configured) } else { zones == configured };
    if !configured.is_empty() && !fits {
        group.zones = zones.into_iter().cloned().collect();
    }
    let named = group.image.as_deref().or(config.provider.image());
    if let Some(image) = image(nodes).filter(|image| named.is_some() && image.named.as_deref() != named) {
        group.image = Some(image.id.clone());
    }
    group
}

fn hardware(nodes: &LiveNodes, group: &NodeGroup) -> Hardware {
    Hardware {
        instance_type: nodes.instance_type.clone().unwrap_or(group.types()[0].clone()),
        vcpus: nodes.vcpus.or(group.vcpus),
        memory: nodes.memory.or(group.memory),
        disk_size: nodes.disk_size.unwrap_or(group.disk_size),
        disk_type: group.disk_type.clone(),
    }
}

/// A roll changes a group's machines from the first on, so the last has the oldest image.
fn image<'a>(nodes: &[&'a LiveNodes]) -> Option<&'a Image> {
    nodes.iter().rev().find_map(|nodes| nodes.image.as_ref())
}

/// Pins that need no look-up. Those of a cluster that can only be removed need be no better.
pub(crate) fn bare_pins(applied: &Config, live: &LiveCluster) -> Pins {
    let groups = groups(live);
    let any = live
        .nodes
        .iter()
        .find_map(|nodes| nodes.image.clone())
        .unwrap_or_else(|| Image::new("unknown", None));
    let image =
        |key: &String| groups.get(key.as_str()).and_then(|nodes| image(nodes)).unwrap_or(&any).clone();
    let mut survey =
        Survey::new(applied, applied.node_groups.keys().map(|key| (key.clone(), image(key))).collect());
    if let Some(addresses) = live.addresses.clone() {
        (survey.cidr, survey.facts) = addresses;
    }
    Pins::new(applied, survey, None)
}

/// Puts what the machines have in the place of what a new cluster would get.
pub(crate) fn pins(applied: &Config, live: &LiveCluster, mut pins: Pins) -> Pins {
    let mut in_use = Vec::new();
    for (key, nodes) in groups(live) {
        pins.group_ids.insert(key.to_owned(), nodes[0].group_id.clone());
        pins.images.extend(image(&nodes).map(|image| (key.to_owned(), image.clone())));
        if pins.held_zones(key).is_some() {
            pins.hold_zones(key, &nodes[0].zones);
        }
        for machine in nodes.iter().filter(|machine| machine.role == Role::ControlPlane) {
            let Some(node) = machine.node().and_then(|node| pins.nodes.get_mut(&node)) else { continue };
            node.zone = machine.zones.first().cloned();
            node.hardware = hardware(machine, &applied.node_groups[key]);
            machine.image.iter().for_each(|image| node.image.clone_from(&image.id));
            in_use.extend(node.zone.clone());
        }
    }
    let (most, mut seen) = (pins.default_zones.len(), BTreeSet::new());
    let preferred = in_use.into_iter().chain(pins.default_zones);
    pins.default_zones = preferred.filter(|zone| seen.insert(zone.clone())).take(most).collect();
    pins.network_zones.clone_from(&live.network_zones);
    if let Some(zone) = live.nat_zones.first().filter(|_| applied.network.has_single_nat_gateway()) {
        pins.set_nat_zone(zone);
    }
    pins
}

/// The user-data of a node of each role, where the cloud shows it.
pub(crate) struct BootFacts {
    control_plane: Option<UserData>,
    worker: Option<UserData>,
}

impl BootFacts {
    pub fn of(live: &LiveCluster) -> Self {
        let of_role = |role| {
            live.nodes
                .iter()
                .filter(|nodes| nodes.role == role)
                .find_map(|nodes| UserData::parse(nodes.user_data.as_ref()?))
        };
        Self { control_plane: of_role(Role::ControlPlane), worker: of_role(Role::Worker) }
    }

    /// A worker group's user-data follows the config, and a control-plane node keeps its first.
    fn newest(&self) -> Option<&UserData> {
        self.worker.as_ref().or(self.control_plane.as_ref())
    }

    pub fn public_keys(&self) -> Option<&[String]> {
        Some(&self.newest()?.public_keys)
    }

    /// `None` where the cloud does not show it.
    pub fn has_kubernetes(&self) -> Option<bool> {
        Some(self.newest()?.proof().is_some())
    }

    pub fn proofs(&self) -> Proofs<'_> {
        let [control_plane, worker] =
            [&self.control_plane, &self.worker].map(|user_data| user_data.as_ref()?.proof());
        Proofs { control_plane, worker }
    }

    /// `fresh` gives the workers' proof of a cluster that has none.
    pub fn credentials(&self, fresh: &NodeCredentials) -> Option<NodeCredentials> {
        let ((join_token, ca_hash), proofs) = (self.newest()?.join_settings()?, self.proofs());
        let worker_proof = proofs.worker.unwrap_or(&fresh.worker_proof).to_owned();
        Some(NodeCredentials {
            ca_hash,
            join_token,
            control_plane_proof: proofs.control_plane?.to_owned(),
            worker_proof,
        })
    }
}

/// Completes a record from the nodes. Whatever they differ in is left for the next upgrade to roll.
pub(crate) fn add_kubernetes(cluster: &mut ClusterRecord, live: &LiveKubernetes) {
    let mut record = running(&cluster.config, live.ca_certificate.clone(), live.credentials.clone());
    let mut versions = BTreeSet::new();
    for host in &live.hosts {
        let node = Node::at(&live.nodes, host.address);
        let known = KnownNode { host_key: host.key.clone(), has_joined: node.is_some() };
        record.nodes.extend(cctl_cloud::NodeId::parse(&host.name).map(|id| (id, known)));
        versions.extend(node.map(|node| (numbers(&node.version), &node.version)));
    }
    if let Some(((_, oldest), (_, newest))) = versions.first().zip(versions.last()) {
        cluster.set_version(newest);
        if oldest != newest {
            (cluster.worker_version, record.roll.old_version) =
                (Some((*oldest).clone()), Some((*oldest).clone()));
        }
    }
    for (key, group) in cluster.config.clone().worker_groups() {
        let workers = live.nodes.iter().filter(|node| node.group.as_ref() == Some(key));
        let labels: Vec<_> = workers.filter_map(|worker| worker.label(REVISION_LABEL)).collect();
        // Only the labels tell whether the group's revision covers `cloudInit` and the zones.
        cluster.pins.revision_zones.insert(key.clone(), group.zones.clone());
        if !labels.contains(&cluster.worker_revision(key).as_str()) {
            cluster.pins.revision_zones.remove(key);
        }
        if labels.iter().any(|own| *own != cluster.worker_revision(key)) {
            record.roll.outdated.insert(key.clone());
        }
    }
    for (key, settings) in &mut record.labels_and_taints {
        live.nodes
            .iter()
            .filter(|node| node.group.as_ref() == Some(key))
            .for_each(|node| settings.retain_those_of(node));
    }
    let (pins, wanted) = (&cluster.pins, Hardware::of(cluster.config.control_plane().1));
    let is_uniform = pins
        .nodes
        .values()
        .all(|node| node.hardware == wanted && node.image == pins.image(&cluster.config).id);
    record.roll.is_open =
        !is_uniform || record.roll.old_version.is_some() || !record.roll.outdated.is_empty();
    record.is_settled = !record.roll.is_open && record.members().count() == pins.nodes.len();
    if let Some(settings) = &live.settings {
        settings.components.write_into(&mut cluster.config, &cluster.pins.group_ids);
    }
    let settings = live.settings.clone().map(SettingsRecord::new);
    let mirror_logins =
        live.settings.as_ref().and_then(|settings| settings.host.outbound.mirror_logins.clone());
    cluster.kubernetes = Some(KubernetesRecord {
        addons: live.addons.clone(),
        inventory: live.inventory.clone(),
        settings,
        mirror_logins,
        backups: live.backups.clone(),
        ..record
    });
}

/// The same without a login, when only user-data tells anything.
pub(crate) fn assume_kubernetes(cluster: &mut ClusterRecord, boot: &BootFacts, credentials: NodeCredentials) {
    boot.worker.iter().filter_map(UserData::version).for_each(|version| cluster.set_version(version));
    let settings = cluster.configured_settings(GENERATION).map(SettingsRecord::new);
    cluster.kubernetes = Some(KubernetesRecord {
        settings: settings.filter(|_| boot.newest().is_none_or(UserData::takes_settings)),
        is_unverified: true,
        ..running(&cluster.config, String::new(), credentials)
    });
}

fn running(config: &Config, ca_certificate: String, credentials: NodeCredentials) -> KubernetesRecord {
    KubernetesRecord {
        stage: InitStage::Initialized,
        is_settled: true,
        ..KubernetesRecord::new(config, ca_certificate, credentials)
    }
}
