//! The openstack target, against OpenStack's real services. Only `offline` runs without them.

mod access;
mod addon_logins;
mod api_record;
mod designate;
mod group_keys;
mod joining;
mod kills;
mod life_cycle;
mod offline;
mod preflight;
mod project;
mod relay;
mod surprises;
mod worker_groups;

use project::Project;

use crate::testbed::{Engine, Inventory, Nodes, Site};

const CONFIG: &str = "\
version: v1
name: demo
provider:
  openstack:
    region: RegionOne
    image: IMAGE
nodeGroups:
  main: { role: control-plane, count: 1, instanceType: m1.small, diskSize: 8 }
  workers: { role: worker, count: 1, instanceType: flavor-2, diskSize: 9 }
";

/// A variables file with only the names that Constellation had.
const OLD_VARIABLES: &str = r#"
name = "old"
node_groups = {
  control_plane_default = { role = "control-plane", initial_count = 1, zone = "nova", flavor_id = "flavor-1", state_disk_size = 8, state_disk_type = "__DEFAULT__" }
  worker_default        = { role = "worker", initial_count = 1, zone = "", flavor_id = "flavor-1", state_disk_size = 8, state_disk_type = "" }
}
floating_ip_pool_id        = "POOL"
image_url                  = "IMAGE"
direct_download            = true
openstack_user_domain_name = "Default"
openstack_username         = "USER"
openstack_password         = "PASSWORD"
debug                      = false
custom_endpoint            = ""
internal_load_balancer     = false
"#;

/// The smallest cluster in a project of its own, with an image to upload.
fn site(engine: Engine) -> Site<Project> {
    let project = Project::new();
    Site::with(project.clone(), engine, &CONFIG.replace("IMAGE", &project.image_url))
}

/// The same cluster, whose servers boot.
pub fn site_with_nodes(engine: Engine) -> Site<Nodes<Project>> {
    let folder = std::env::var("CCTL_OPENSTACK").expect("run this test with tests/run.sh --openstack-nodes");
    let plain = site(engine);
    let arguments = [&folder, "--cloud", "openstack", "--project", &plain.cloud.id];
    Site::with(Nodes::watch(plain.cloud.clone(), &arguments), engine, &plain.config())
}

/// Fails unless this is exactly one public cluster with a load balancer and an uploaded image.
#[track_caller]
fn assert_is_cluster(inventory: &Inventory, control_plane: usize, workers: usize) {
    let nodes = control_plane + workers;
    let expected = [
        ("networks", 1),
        ("subnets", 1),
        ("routers", 1),
        ("security_groups", 2),
        // Those of the router and of the load balancer are among them.
        ("ports", nodes + 2),
        ("floatingips", 1),
        ("loadbalancers", 1),
        ("listeners", 2),
        ("pools", 2),
        ("healthmonitors", 2),
        ("images", 1),
        ("server_groups", 1),
        ("volumes", nodes),
        ("servers", nodes),
    ];
    let count = |kind| inventory.0.get(kind).map_or(0, |ids| ids.len());
    assert_eq!(expected.map(|(kind, _)| (kind, count(kind))), expected, "{inventory:#?}");
}
