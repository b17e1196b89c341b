//! The controller of VolumeSnapshots. Each default disk driver has the sidecar that takes them.

use cctl_catalog::Release;
use cctl_config::Config;
use serde_json::{Value, json};

use crate::addon::Edit::Container;
use crate::addon::{self, DefaultAddon, Recipe, flag, image};

const NAME: &str = "snapshot-controller";

pub(crate) fn controller(release: &Release) -> Recipe {
    // A release's manifest names the image of the release before.
    let own = vec![Container(NAME, vec![image(release, NAME), flag("--v=2")])];
    Recipe::new(release).edit("Deployment", NAME, [addon::on_control_plane_without_identity(), own].concat())
}

/// The controller, and a default class if the disk driver is cctl's.
pub(crate) fn with_class(release: &Release, config: &Config, driver: &str, parameters: Value) -> Recipe {
    let class = json!({
        "apiVersion": "snapshot.storage.k8s.io/v1",
        "kind": "VolumeSnapshotClass",
        "metadata": { "name": "default", "annotations": { "snapshot.storage.kubernetes.io/is-default-class": "true" } },
        "driver": driver,
        "parameters": parameters,
        "deletionPolicy": "Delete",
    });
    let has_driver = DefaultAddon::DiskDriver.in_catalog(config).is_some();
    Recipe { added: Vec::from_iter(has_driver.then_some(class)), ..controller(release) }
}
