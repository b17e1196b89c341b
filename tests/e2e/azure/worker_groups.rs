//! What an upgrade asks of the worker groups.

use super::site;
use crate::testbed::Engine;
use crate::worker_groups::a_scaling_group_loses_only_the_chosen_workers;

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn a_group_loses_only_the_chosen_workers() {
    let site = site(Engine::Terraform);
    a_scaling_group_loses_only_the_chosen_workers(&site, "Standard_D2as_v5", |_| None);
}
