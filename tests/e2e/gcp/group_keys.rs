//! A node group's own keys.

use serde_json::json;

use super::site;
use crate::group_keys::{
    an_empty_gpu_group_is_described_to_the_autoscaler, keys_are_created_attached_changed_and_removed,
};
use crate::testbed::{Cloud, Engine};

#[test]
#[ignore = "slow: tests/run.sh --target gcp"]
fn they_are_created_changed_and_removed() {
    let mut site = site(Engine::Tofu);
    let google = site.cloud.clone();
    let network = google.insert("global/networks", json!({ "name": "theirs" }));
    for (name, range) in [("nodes", "172.20.0.0/20"), ("batch", "172.21.0.0/20")] {
        google.insert(
            "regions/europe-west1/subnetworks",
            json!({ "name": name, "network": network, "ipCidrRange": range }),
        );
    }
    site.reset_baseline();
    site.edit("nodeGroups:", "network: { existing: { id: theirs, subnets: [nodes] } }\nnodeGroups:");
    let (types, iops) = (["c3d-standard-4", "c3-highmem-4"], ["4000", "5000"]);
    let (names, roles) = (["first", "second"], ["roles/storage.objectViewer", "roles/pubsub.viewer"]);
    let keys = [0, 1].map(|at| {
        format!(
            "spot: true, instanceTypes: [c3-standard-4, {}], diskType: hyperdisk-balanced, diskIops: {}, \
             diskThroughput: 250, subnets: [batch], securityGroups: [{name}], policies: [{}], tags: {{ team: {name} }}",
            types[at],
            iops[at],
            roles[at],
            name = names[at]
        )
    });
    let of_group = |kind: &str, key: &str| {
        let ending = format!(".workers:{key}");
        google
            .all(kind)
            .into_iter()
            .find(|one| one["description"].as_str().unwrap().ends_with(&ending))
            .unwrap()
    };
    let look = |at: usize| {
        let group = of_group("/instanceGroupManagers/", "batch");
        let listed = group["instanceFlexibilityPolicy"]["instanceSelections"]["any"]["machineTypes"]
            .as_array()
            .unwrap();
        assert!(listed.len() == 2 && listed.contains(&json!(types[at])), "{group}");

        let template = of_group("/instanceTemplates/", "batch")["properties"].take();
        assert_eq!(template["disks"][0]["initializeParams"]["provisionedIops"], iops[at]);
        assert!(template["networkInterfaces"][0]["subnetwork"].as_str().unwrap().ends_with("/batch"));
        assert!(template["tags"]["items"].as_array().unwrap().contains(&json!(names[at])), "{template}");
        assert_eq!(template["labels"]["team"], names[at]);

        let (account, inventory) =
            (template["serviceAccounts"][0]["email"].as_str().unwrap(), google.inventory());
        let has = |role: &str| {
            inventory.ids("binding").iter().any(|one| one.contains(account) && one.contains(role))
        };
        assert_eq!(
            [has("roles/artifactregistry.reader"), has(roles[at]), has(roles[1 - at])],
            [true, true, false]
        );
    };

    let runner = keys_are_created_attached_changed_and_removed(&site, [&keys[0], &keys[1]], look);

    an_empty_gpu_group_is_described_to_the_autoscaler(&runner, "g2-standard-4", || {
        let metadata = of_group("/instanceTemplates/", "gpu")["properties"]["metadata"]["items"].take();
        metadata.as_array().unwrap().iter().find(|item| item["key"] == "kube-env").unwrap()["value"]
            .to_string()
    });
}
