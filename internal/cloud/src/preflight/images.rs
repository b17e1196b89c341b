//! Images that their publisher has withdrawn since the cluster was pinned to them.
//!
//! An image can disappear while the config stays the same, so this check runs on every run.

use std::collections::BTreeMap;

use cctl_config::Role;
use futures_util::future::join_all;

use super::{Code, Finding, Input, attempt};
use crate::{Cloud, Image, ImageStatus};

pub(super) async fn check(cloud: &dyn Cloud, input: &Input<'_>) -> Vec<Finding> {
    let mut groups_by_image = BTreeMap::<&str, Vec<&str>>::new();
    // Any other image has just been looked up.
    let is_old = |image: &Image| {
        input.running.is_some_and(|running| running.pins.images.values().any(|old| old.id == image.id))
    };
    for (key, image) in input.pins.images.iter().filter(|(_, image)| is_old(image)) {
        groups_by_image.entry(&image.id).or_default().push(key);
    }
    let checks = groups_by_image.iter().map(|(image, groups)| check_image(cloud, input, image, groups));
    join_all(checks.collect::<Vec<_>>()).await.concat()
}

async fn check_image(cloud: &dyn Cloud, input: &Input<'_>, image: &str, groups: &[&str]) -> Vec<Finding> {
    let check = async {
        let growing = groups.iter().copied().find(|group| starts_nodes(input, group));
        let status = cloud.image_status(image).await?;
        Ok(Vec::from_iter(status.map(|status| judge(input, image, &status, groups[0], growing))))
    };
    attempt(Code::Image, &format!("the image {image}"), "reading that image", check).await
}

/// Whether the run is certain to start a machine for this group.
pub(super) fn starts_nodes(input: &Input, key: &str) -> bool {
    let group = &input.config.node_groups[key];
    let Some(running) = input.running.filter(|running| running.config.node_groups.contains_key(key)) else {
        return group.count > 0;
    };
    match group.role {
        Role::Worker => input.starts_workers(key, group),
        Role::ControlPlane => {
            let mut nodes = input.pins.nodes.keys();
            nodes.any(|name| running.pins.nodes.get(name).is_none_or(|old| input.replaces(name, old)))
        }
    }
}

/// `any_group` runs the image. `growing` is a group for which this run starts machines from it.
fn judge(
    input: &Input,
    image: &str,
    status: &ImageStatus,
    any_group: &str,
    growing: Option<&str>,
) -> Finding {
    let (key, hint) = match input.image_key(growing.unwrap_or(any_group)) {
        Some(key) => (key, "set it to a version that is available, and run `cctl upgrade apply`"),
        None => (
            format!("provider.{}.image", input.config.provider.name()),
            "run `cctl upgrade apply --upgrade-images`, which moves the nodes to the newest stock image",
        ),
    };
    match (status, growing) {
        (ImageStatus::Available, _) => {
            Finding::passed(Code::Image, format!("the image {image} is available"))
        }
        (ImageStatus::AvailableUntil(date), _) => {
            let message = format!(
                "the image {image} will be withdrawn on {date}. No node can start from it after that"
            );
            Finding::warning(Code::Image, key, message, hint)
        }
        (ImageStatus::Withdrawn, None) => {
            let message = format!(
                "the image {image} has been withdrawn. Running nodes are not affected, but no node can be \
                 added or replaced, not even by an autoscaler"
            );
            Finding::warning(Code::Image, key, message, hint)
        }
        (ImageStatus::Withdrawn, Some(group)) => {
            let message = format!(
                "the image {image} has been withdrawn, and this run must start nodes of the group `{group}` \
                 from it"
            );
            Finding::refused(Code::Image, key, message, hint)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::preflight::Outcome;
    use crate::preflight::fixtures::Cluster;

    fn cluster(control_plane: &str, workers: &str) -> Cluster {
        let [control_plane, workers] =
            [control_plane, workers].map(|keys| format!("instanceType: a, {keys}"));
        Cluster::new(&control_plane, &workers)
    }

    fn growing(input: &Input) -> Vec<&'static str> {
        ["cp", "workers"].into_iter().filter(|key| starts_nodes(input, key)).collect()
    }

    #[test]
    fn only_growth_and_replacement_start_machines() {
        let running = cluster("count: 3", "count: 2");
        assert_eq!(growing(&running.create()), ["cp", "workers"]);
        let cases: [(_, _, &[&str]); 7] = [
            ("count: 3", "count: 2, labels: { a: b }", &[]),
            ("count: 1", "count: 1", &[]),
            ("count: 3, diskSize: 99", "count: 2", &[]),
            ("count: 5", "count: 2", &["cp"]),
            ("count: 3, zones: [b, c, d]", "count: 2", &["cp"]),
            ("count: 3", "count: 3", &["workers"]),
            ("count: 3", "count: 2, diskSize: 99", &["workers"]),
        ];
        for (control_plane, workers, expected) in cases {
            let wanted = cluster(control_plane, workers);
            assert_eq!(growing(&wanted.upgrade_from(&running)), expected, "{control_plane}; {workers}");
        }
        let replace = ["cp-1".to_owned()];
        assert_eq!(growing(&Input { replace: &replace, ..running.upgrade_from(&running) }), ["cp"]);
    }

    #[test]
    fn a_group_that_may_be_empty_is_not_certain_to_start_machines() {
        let autoscaled = "count: 2, autoscaling: { min: 0, max: 5 }";
        let running = cluster("count: 1", autoscaled);
        let wanted = cluster("count: 1", &format!("{autoscaled}, diskSize: 99"));
        assert_eq!(growing(&wanted.upgrade_from(&running)), [""; 0]);
    }

    #[test]
    fn a_withdrawn_image_is_refused_only_if_machines_must_start_from_it() {
        let cluster = cluster("count: 1", "count: 1, image: own");
        let expiring = ImageStatus::AvailableUntil("2027-05-14".into());
        for (status, growing, expected) in [
            (ImageStatus::Withdrawn, Some("cp"), Outcome::Refused),
            (ImageStatus::Withdrawn, None, Outcome::Warning),
            (expiring, Some("cp"), Outcome::Warning),
        ] {
            let finding = judge(&cluster.create(), "stock", &status, "cp", growing);
            assert_eq!((finding.outcome, finding.key.as_deref()), (expected, Some("provider.aws.image")));
            assert!(finding.hint.unwrap().contains("`cctl upgrade apply --upgrade-images`"));
        }
        assert_eq!(
            judge(&cluster.create(), "stock", &ImageStatus::Available, "cp", Some("cp")).outcome,
            Outcome::Passed
        );

        let named = judge(&cluster.create(), "own", &ImageStatus::Withdrawn, "workers", Some("workers"));
        assert_eq!(named.key.as_deref(), Some("nodeGroups.workers.image"));
        assert!(!named.hint.unwrap().contains("--upgrade-images"));
    }
}
