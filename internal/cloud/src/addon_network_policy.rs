//! The default enforcer of NetworkPolicies, which is the same on every target.

use cctl_catalog::Release;
use serde_json::json;

use crate::addon::{ENFORCER, ENFORCER_ANNOTATION, Edit, Recipe, flag, image};

const PRIORITY: &str = "cctl-policy-enforcer";

pub(crate) fn recipe(release: &Release) -> Recipe {
    // The highest that is not reserved for Kubernetes. The classes that are would evict pods from a full node.
    let priority = json!({
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": { "name": PRIORITY },
        "value": 1_000_000_000,
        "preemptionPolicy": "Never",
    });
    // A release's manifest may name the image of the release before. By default the metrics take the
    // port 9080 on all of the node's addresses.
    let container = vec![image(release, ENFORCER), flag("--metrics-bind-address=127.0.0.1:19080")];
    Recipe { added: vec![priority], ..Recipe::new(release) }.edit(
        "DaemonSet",
        ENFORCER,
        [
            Edit::OnEveryNode,
            Edit::Set("/metadata/annotations", json!({ ENFORCER_ANNOTATION: "true" })),
            Edit::Set("/spec/template/spec/priorityClassName", PRIORITY.into()),
            Edit::Container(ENFORCER, container),
        ],
    )
}
