//! What needs no OpenStack.

use std::fs;

use super::OLD_VARIABLES;
use crate::testbed::{Engine, Nowhere, SECRET_KEY, Site, on_both_engines, test_template};

on_both_engines!(the_templates_variants_hold);
fn the_templates_variants_hold(engine: Engine) {
    test_template(engine, "cluster", "openstack");
}

#[test]
fn an_old_files_password_is_reported_and_written_nowhere() {
    let site = Site::with(Nowhere.into(), Engine::Terraform, "");
    fs::remove_file(site.path("cctl.yaml")).unwrap();
    let text = OLD_VARIABLES.replace("PASSWORD", SECRET_KEY).replace("IMAGE", "https://images.example/a.raw");
    fs::write(site.path("../old.tfvars"), text.replace("_default ", "")).unwrap();

    let generated = site.ok("config generate openstack --from-tfvars ../old.tfvars");

    for key in ["openstack_password", "openstack_username", "openstack_user_domain_name"] {
        generated.says(&format!("`{key}`, since credentials come from clouds.yaml"));
    }
    site.edit("control_plane", "main");
    site.ok("export exported").says("floating_ip_pool_id");
    let written: Vec<_> = site.files("").into_values().map(|file| String::from_utf8(file).unwrap()).collect();
    assert!(written.iter().any(|file| file.contains("image_url = \"https://images.example/a.raw\"")));
    assert!(written.iter().all(|file| !file.contains(SECRET_KEY)));
}
