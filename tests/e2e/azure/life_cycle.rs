//! From creation to the end, in the ways in which clusters differ.

use std::fs;

use serde_json::json;

use super::arm::{REGION, REGION_WITHOUT_ZONES, STOCK_VERSION};
use super::{assert_permissions_are_documented, existing_network, site, the_only};
use crate::testbed::{Engine, Inventory, on_both_engines, scenarios};

fn a_cluster_is_created_changed_and_terminated(engine: Engine) {
    let site = site(engine);
    let first = scenarios::create(&site);
    assert!(first.endpoint.starts_with("203.0.113.") && first.internal_endpoint.starts_with("10.0.0."));
    let node = the_only(&site, "virtualmachines");
    assert_eq!(node["properties"]["storageProfile"]["imageReference"]["version"], STOCK_VERSION);
    let key = &node["properties"]["osProfile"]["linuxConfiguration"]["ssh"]["publicKeys"][0]["keyData"];
    assert!(site.ok("state pull").stdout.contains(key.as_str().unwrap()));

    site.cloud.lock().changes.clear();
    site.append("debug: true\ntags: { team: '${a} & b' }");
    site.edit("count: 2, instanceType: Standard_D2as_v5", "count: 3, instanceType: Standard_D4as_v5");
    let shown = scenarios::change(&site, "count: 1", "count: 3");
    assert!(
        shown.contains("only new ones get this") && shown.contains("0 to replace, 0 to remove"),
        "{shown}"
    );
    let changes = site.cloud.lock().changes.clone();
    assert!(changes.iter().all(|call| call.starts_with("PUT") || call.starts_with("PATCH")), "{changes:#?}");
    let zones: Vec<_> =
        site.cloud.all("virtualmachines").iter().map(|node| node["zones"][0].clone()).collect();
    assert_eq!(zones, ["1", "2", "3"]);
    let workers = the_only(&site, "virtualmachinescalesets");
    assert_eq!((&workers["sku"]["capacity"], &workers["tags"]["team"]), (&json!(3), &json!("${a} & b")));
    site.ok("output endpoint").says(&first.endpoint);

    scenarios::terminate(&site, &Inventory::default());
    assert_permissions_are_documented(&site);
}
on_both_engines!(
    a_cluster_is_created_changed_and_terminated,
    #[ignore = "slow: tests/run.sh --target azure"]
    terraform
);

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn a_private_cluster_leaves_an_existing_network_as_it_was() {
    let mut site = site(Engine::OldestTerraform);
    let network = existing_network(&mut site);
    let before = the_only(&site, "virtualnetworks");
    site.append(&format!(
        "network: {{ existing: {{ id: {network}, subnets: [apps] }}, internalLoadBalancer: true }}"
    ));
    site.edit("    region:", "    confidentialVm: true\n    secureBoot: true\n    region:");
    site.write_config(&site.config().replace("Standard_D2as_v5", "Standard_DC2as_v5"));

    let outputs = scenarios::create(&site);

    assert_eq!(
        (outputs.node_cidr.to_string().as_str(), &outputs.endpoint),
        ("172.20.4.0/22", &outputs.internal_endpoint)
    );
    assert!(site.cloud.all("publicipaddresses").is_empty());
    let node = &the_only(&site, "virtualmachines")["properties"];
    assert_eq!(node["securityProfile"]["securityType"], "ConfidentialVM");
    assert_eq!(node["storageProfile"]["imageReference"]["sku"], "cvm");
    scenarios::terminate(&site, &Inventory::default());
    assert_eq!(the_only(&site, "virtualnetworks"), before);
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn autoscaled_spot_arm64_workers_keep_their_size_in_a_region_without_zones() {
    let site = site(Engine::OldestTofu);
    site.edit(REGION, REGION_WITHOUT_ZONES);
    let workers = "count: 2, instanceType: Standard_D2ps_v5, spot: true, autoscaling: { min: 1, max: 9 }";
    site.edit("count: 2, instanceType: Standard_D2as_v5", workers);
    site.edit("count: 1,", "count: 1, image: /CommunityGalleries/public-1234/Images/node/Versions/1.2.3,");
    scenarios::create(&site);
    let mut workers = the_only(&site, "virtualmachinescalesets");
    let profile = &workers["properties"]["virtualMachineProfile"];
    assert_eq!(profile["priority"], "Spot");
    assert_eq!(profile["storageProfile"]["imageReference"]["sku"], "server-arm64");
    assert_eq!(site.cloud.all("availabilitysets").len(), 1);

    workers["sku"]["capacity"] = 5.into();
    let id = site.cloud.put(workers["id"].as_str().unwrap(), workers.clone());
    scenarios::change(&site, "max: 9", "max: 8");
    assert_eq!(the_only(&site, "virtualmachinescalesets")["sku"]["capacity"], 5);

    site.cloud.lock().store.delete(&id);
    scenarios::terminate(&site, &Inventory::default());
    assert_permissions_are_documented(&site);
}

#[test]
#[ignore = "slow: tests/run.sh --target azure"]
fn a_cluster_from_an_old_variables_file_is_resized_and_taken_along() {
    let site = site(Engine::Terraform);
    let identity = the_only(&site, "userassignedidentities")["id"].to_string();
    let group = |role| {
        format!(
            r#"{{ role = "{role}", initial_count = 1, zones = ["2"], instance_type = "Standard_D2as_v5", disk_size = 30, disk_type = "Premium_LRS" }}"#
        )
    };
    let old = format!(
        r#"name = "old"
        location = "Sweden Central"
        resource_group = "Platform"
        user_assigned_identity = {}
        image_id = "/communityGalleries/public-1234/images/node/versions/1.2.3"
        confidential_vm = false
        secure_boot = true
        create_maa = false
        marketplace_image = null
        node_groups = {{ main = {}, work = {} }}"#,
        identity.replace("resourceGroups", "resourcegroups"),
        group("control-plane"),
        group("worker"),
    );
    fs::write(site.path("old.tfvars"), old).unwrap();
    fs::remove_file(site.path("cctl.yaml")).unwrap();

    site.ok("config generate azure --from-tfvars old.tfvars");
    assert!(site.config().contains("/communityGalleries/public-1234/images/node/versions/1.2.3"));
    scenarios::create(&site);
    assert_eq!(
        the_only(&site, "virtualmachines")["properties"]["securityProfile"]["securityType"],
        "TrustedLaunch"
    );
    assert!(scenarios::change(&site, "diskSize: 30", "diskSize: 64").contains("stops and starts the node"));
    assert_permissions_are_documented(&site);
    scenarios::leave(&site, &Inventory::default());
}
