//! The changes that the provider plans in place, and that a VM or a scale set cannot take.
//!
//! They are judged by the machines themselves, since the record may be ahead of those after a failed run.

use std::collections::BTreeMap;

use cctl_config::NodeGroup;
use futures_util::future::try_join3;

use super::answers::{Machine, ScaleSet};
use super::api::Api;
use super::kind;
use super::profile::settings;
use super::sizes::{self, SCSI};
use super::variables::disk_type;
use crate::Result;
use crate::preflight::{Code, Finding, Input, Running};

/// What a VM has, or what a scale set gives to its new ones.
struct Model {
    image: String,
    disk_size: Option<u64>,
    disk_controller: Option<String>,
}

/// By the name of the VM or the scale set.
type Models = BTreeMap<String, Model>;

/// Whether a size has a disk controller.
type HasController<'a> = &'a dyn Fn(&str, &str) -> bool;

impl From<Machine> for Model {
    fn from(machine: Machine) -> Self {
        let storage = machine.storage_profile;
        Self {
            image: storage.image_reference.into_name(),
            disk_size: storage.os_disk.and_then(|disk| disk.size),
            disk_controller: storage.disk_controller_type,
        }
    }
}

pub(super) async fn check(api: &Api, input: &Input<'_>) -> Result<Vec<Finding>> {
    let Some(running) = input.running else { return Ok(Vec::new()) };
    let names = input.instance_types();
    let (sizes, machines, sets) =
        try_join3(sizes::named(api, &names), api.all(kind::MACHINE), api.all(kind::SCALE_SET)).await?;
    let (start, mut models) = (running.identity.full_name(), Models::new());
    for machine in machines.iter().filter(|machine| machine.name.starts_with(&start)) {
        models.insert(machine.name.clone(), machine.properties::<Machine>()?.into());
    }
    for set in sets.iter().filter(|set| set.name.starts_with(&start)) {
        models.insert(set.name.clone(), set.properties::<ScaleSet>()?.virtual_machine_profile.into());
    }
    let has_controller = |size: &str, controller: &str| {
        sizes.get(size).is_none_or(|size| size.has_disk_controller(controller))
    };
    Ok(judge(input, running, &models, &has_controller))
}

fn judge(input: &Input, running: Running, models: &Models, has_controller: HasController) -> Vec<Finding> {
    let security = |config| (settings(config).confidential_vm, settings(config).secure_boot);
    if security(input.config) != security(running.config) {
        // Every machine is replaced.
        return Vec::new();
    }
    let mut findings = Vec::from_iter(judge_control_plane(input, running, models, has_controller));
    for (key, group) in input.config.worker_groups() {
        let name = format!("{}-worker-{}", running.identity.full_name(), input.pins.group_ids[key]);
        if let Some(model) = models.get(&name).filter(|_| keeps_scale_set(input, running, key, group)) {
            findings.extend(judge_worker_size(key, group, model, has_controller));
            findings.extend(judge_worker_disk(key, group, model, &input.pins.images[key].id));
        }
    }
    findings
}

/// The provider deallocates a VM before Azure refuses its new size, and then leaves it off.
fn judge_control_plane(
    input: &Input,
    running: Running,
    models: &Models,
    has_controller: HasController,
) -> Option<Finding> {
    let (key, group) = input.config.control_plane();
    let start = format!("{}-control-plane-{}", running.identity.full_name(), input.pins.group_ids[key]);
    let (mut flags, mut lacking) = (Vec::new(), None);
    for (node, old) in &running.pins.nodes {
        let old_disk = NodeGroup { disk_type: old.hardware.disk_type.clone(), ..group.clone() };
        let is_kept = !input.replaces(node, old) && disk_type(&old_disk) == disk_type(group);
        let Some(model) = models.get(&format!("{start}-{}", node.index())).filter(|_| is_kept) else {
            continue;
        };
        let controller = model.disk_controller.as_deref().unwrap_or(SCSI);
        if !has_controller(&group.instance_type, controller) {
            flags.push(format!("--replace {node}"));
            lacking = Some(controller);
        }
    }
    Some(Finding::refused(
        Code::InstanceType,
        format!("nodeGroups.{key}.instanceType"),
        format!("{} has no {} controller, which the nodes boot from", group.instance_type, lacking?),
        format!("choose a size that has one, or give the nodes new machines with `{}`", flags.join(" ")),
    ))
}

fn keeps_scale_set(input: &Input, running: Running, key: &str, group: &NodeGroup) -> bool {
    let Some(old) = running.config.node_groups.get(key) else { return false };
    let [before, after] = [running.pins, input.pins].map(|pins| pins.held_zones(key).unwrap_or_default());
    let keeps_zones = before.iter().all(|zone| after.contains(zone));
    let keeps_key = running.config.provider.disk_key() == input.config.provider.disk_key();
    keeps_zones && keeps_key && old.spot == group.spot && disk_type(old) == disk_type(group)
}

/// The provider has no means to change a scale set's controller.
fn judge_worker_size(
    key: &str,
    group: &NodeGroup,
    model: &Model,
    has_controller: HasController,
) -> Option<Finding> {
    let size = &group.instance_type;
    let controller = model.disk_controller.as_deref().filter(|own| !has_controller(size, own))?;
    Some(Finding::refused(
        Code::InstanceType,
        format!("nodeGroups.{key}.instanceType"),
        format!("{size} has no {controller} controller, which the scale set's nodes boot from"),
        "choose a size that has one, or put a group with another name in this one's place",
    ))
}

/// With a new image the provider sends the disk's old size. The new workers would keep that for good.
fn judge_worker_disk(key: &str, group: &NodeGroup, model: &Model, image: &str) -> Option<Finding> {
    let changes_image = !model.image.eq_ignore_ascii_case(image);
    let current = model.disk_size.filter(|size| changes_image && *size != u64::from(group.disk_size))?;
    Some(Finding::refused(
        Code::DiskSize,
        format!("nodeGroups.{key}.diskSize"),
        format!("together with a new image, the scale set would keep its disks of {current} GiB"),
        "change the two in separate runs: a larger disk before the image, and a smaller one after it",
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preflight::fixtures::Cluster;

    const APPLIED: &str = "{ version: v1, name: demo, provider: { azure: { region: r } }, nodeGroups: {
        cp: { role: control-plane, count: 3, instanceType: cp_v5, diskSize: 32 },
        w: { role: worker, count: 1, instanceType: w_v5, diskSize: 32 } } }";

    /// The refusals' keys and hints. A size that ends in `_v6` has only NVMe, and any other only SCSI.
    fn refusals(recorded: &str, wanted: &str, replace: &[String]) -> Vec<(String, String)> {
        let (recorded, wanted) = (Cluster::parse(recorded), Cluster::parse(wanted));
        let [cp, w] = ["cp", "w"].map(|key| &recorded.pins.group_ids[key]);
        let names = (0..3).map(|index| format!("control-plane-{cp}-{index}")).chain([format!("worker-{w}")]);
        let model =
            || Model { image: "STOCK".into(), disk_size: Some(32), disk_controller: Some(SCSI.into()) };
        let models = names.map(|name| (format!("demo-0a1b2c3d-{name}"), model())).collect();
        let input = Input { replace, ..wanted.upgrade_from(&recorded) };
        let has_controller = |size: &str, controller: &str| size.ends_with("_v6") != (controller == SCSI);
        let findings = judge(&input, input.running.unwrap(), &models, &has_controller);
        findings.into_iter().map(|finding| (finding.key.unwrap(), finding.hint.unwrap())).collect()
    }

    #[test]
    fn only_a_machine_that_stays_is_held_to_its_controller_and_its_disk() {
        for (old, new, expected) in [
            ("cp_v5", "larger_v5", None),
            ("cp_v5", "cp_v6", Some("cp.instanceType")),
            ("cp_v5", "cp_v6, image: other", None),
            ("cp_v5", "cp_v6, diskType: StandardSSD_LRS", None),
            ("cp_v5", "cp_v6, diskType: Premium_LRS", Some("cp.instanceType")),
            ("w_v5", "w_v6", Some("w.instanceType")),
            ("w_v5", "w_v6, spot: true", None),
            ("w_v5", "w_v5, image: other", None),
            ("w_v5, diskSize: 32", "w_v5, diskSize: 64", None),
            ("w_v5, diskSize: 32", "w_v5, diskSize: 64, image: other", Some("w.diskSize")),
            ("w_v5, diskSize: 32", "w_v5, diskSize: 64, image: other, diskType: Premium_ZRS", None),
        ] {
            let keys = refusals(APPLIED, &APPLIED.replace(old, new), &[]).into_iter().map(|(key, _)| key);
            let expected = expected.map(|key| format!("nodeGroups.{key}"));
            assert_eq!(Vec::from_iter(keys), Vec::from_iter(expected), "{new}");
        }
    }

    #[test]
    fn the_hint_names_the_nodes_that_are_still_to_be_replaced() {
        let refused = refusals(APPLIED, &APPLIED.replace("cp_v5", "cp_v6"), &["cp-1".into()]);
        assert!(refused[0].1.ends_with("`--replace cp-0 --replace cp-2`"), "{refused:?}");
    }

    #[test]
    fn a_size_that_was_recorded_and_never_applied_can_be_taken_back() {
        assert!(refusals(&APPLIED.replace("_v5", "_v6"), APPLIED, &[]).is_empty());
    }
}
