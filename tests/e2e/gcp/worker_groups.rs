//! What an upgrade asks of the worker groups.

use super::site;
use crate::testbed::Engine;
use crate::worker_groups::a_scaling_group_loses_only_the_chosen_workers;

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn a_group_loses_only_the_chosen_workers() {
    let site = site(Engine::Terraform);
    // This one is regional, and the autoscaled one zonal.
    site.edit("worker, count: 1,", "worker, count: 2, zones: [europe-west1-b, europe-west1-c],");
    a_scaling_group_loses_only_the_chosen_workers(&site, "n2d-standard-2", |_| None);
}
