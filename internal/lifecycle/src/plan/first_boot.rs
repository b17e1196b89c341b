//! `cloudInit`, a worker's zone and a scaling group's launch settings take effect only on a new machine, so a
//! change of them rolls the nodes.
//!
//! Running workers have revisions that may cover none of them. A group's revision covers them only from their
//! first change on, so that a newer cctl replaces no node.

use cctl_cloud::NodeId;
use cctl_config::Role;

use crate::model::ClusterRecord;

/// Marks the nodes that started with other values than the goal has. `earlier` has its groups under the goal's keys.
pub(crate) fn mark_outdated(goal: &mut ClusterRecord, earlier: &ClusterRecord) {
    let ClusterRecord { config, pins, kubernetes, .. } = goal;
    let Some(kubernetes) = kubernetes.as_mut().filter(|kubernetes| kubernetes.is_initialized()) else {
        return;
    };
    let has_other_launch_settings =
        config.provider.launch_settings() != earlier.config.provider.launch_settings();
    for (key, group) in &config.node_groups {
        let Some(old) = earlier.config.node_groups.get(key) else { continue };
        let has_other_texts = config.cloud_init(group) != earlier.config.cloud_init(old);
        if group.role == Role::ControlPlane {
            let known = kubernetes.nodes.iter().filter(|_| has_other_texts);
            kubernetes
                .roll
                .outdated_machines
                .extend(known.map(|(id, node)| (id.clone(), node.host_key.clone())));
            kubernetes.roll.outdated_machines.retain(|id, _| pins.nodes.contains_key(id));
            continue;
        }
        // Where the zones are held, the engine replaces the whole group.
        let loses_zone = !group.zones.is_empty()
            && pins.held_zones(key).is_none()
            && earlier.pins.zones(&earlier.config, old).iter().any(|zone| !group.zones.contains(zone));
        if has_other_texts || loses_zone || has_other_launch_settings {
            pins.revision_zones.insert(key.clone(), group.zones.clone());
        }
    }
}

/// The control-plane nodes that need a new machine for the goal's `cloudInit`, or at the user's request.
pub(crate) fn outdated_control_plane(goal: &ClusterRecord) -> impl Iterator<Item = String> {
    let outdated = goal.kubernetes.iter().flat_map(|kubernetes| kubernetes.roll.outdated_machines.keys());
    outdated.filter(|id| goal.pins.nodes.contains_key(*id)).map(NodeId::to_string)
}
