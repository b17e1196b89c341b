//! The qemu target. All but the templates' own tests run against a real libvirt.

mod by_hand;
mod crashes;
mod guest;
mod images;
mod libvirt;
mod life_cycle;
mod machines;
mod neighbours;

use crate::testbed::{Engine, test_template};

#[test]
fn the_templates_plan_what_they_should() {
    for engine in [Engine::Terraform, Engine::Tofu, Engine::OldestTerraform, Engine::OldestTofu] {
        test_template(engine, "cluster", "qemu");
    }
}
