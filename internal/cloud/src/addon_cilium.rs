//! The values of Cilium's chart, which are the same on every target.

use cctl_catalog::Release;
use cctl_config::Config;
use serde_json::json;

use crate::addon::{OWN_ANNOTATION, Recipe};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// What a new node has until Cilium runs there. On GCP, the operator itself clears the last one.
const STARTING: [&str; 3] = [
    "node.kubernetes.io/not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "node.kubernetes.io/network-unavailable",
];

pub(crate) fn recipe(release: &Release, config: &Config) -> Recipe {
    let taints = config.taints(config.control_plane().1);
    let own = taints.iter().map(|taint| taint.key.as_str()).filter(|key| *key != CONTROL_PLANE);
    let tolerated = [CONTROL_PLANE].into_iter().chain(STARTING).chain(own);
    let tolerations: Vec<_> = tolerated.map(|key| json!({ "key": key, "operator": "Exists" })).collect();
    let values = json!({
        "annotations": { OWN_ANNOTATION: "true" },
        "image": { "useDigest": false },
        "rollOutCiliumPods": true,
        // Each node has its part of `network.podCidr`, and the firewalls see only the nodes' addresses.
        "ipam": { "mode": "kubernetes" },
        "routingMode": "tunnel",
        "tunnelProtocol": "vxlan",
        // The nodes close the metadata service in iptables' FORWARD chain. eBPF host routing would skip
        // that chain, and so would the proxy, which connects from the node's own network.
        "kubeProxyReplacement": false,
        "bpf": { "hostLegacyRouting": true, "masquerade": false },
        "l7Proxy": false,
        "envoy": { "enabled": false },
        // The chart would make certificates for it that nothing renews.
        "hubble": { "enabled": false },
        "operator": {
            "image": { "useDigest": false },
            "rollOutPods": true,
            // A second one would wait for a second node, and Helm for both.
            "replicas": 1,
            // It may change any Node, so no worker gets its token.
            "nodeSelector": { CONTROL_PLANE: "" },
            "tolerations": tolerations,
        },
    });
    Recipe { chart_values: Some(values), ..Recipe::new(release) }
}
