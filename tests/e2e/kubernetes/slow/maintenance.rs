//! `nodes`, the warnings before a minor upgrade, `keys rotate` and `support-bundle`, in one cluster.

use std::fs::File;
use std::io::read_to_string;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use cctl_lifecycle::Code;
use serde_json::{Value, json};

use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site, wait_patiently};
use crate::testbed::{Engine, Guest, Nodes, SECRET_KEY};
use crate::workload_identity::aws::{reach_bucket_tags, read_anonymously};

const OBSTACLES: &str = "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: strict, namespace: kube-system }
spec: { maxUnavailable: 0, selector: { matchLabels: { k8s-app: kube-dns } } }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: dead }
webhooks:
  - { name: dead.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: { service: { namespace: default, name: absent } } }
  - { name: served.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: { service: { namespace: default, name: kubernetes } } }
";

const USERS_OF_KEYS: &str = "
apiVersion: v1
kind: Secret
metadata: { name: stored, annotations: { kubernetes.io/service-account.name: default } }
type: kubernetes.io/service-account-token
---
apiVersion: v1
kind: Secret
metadata: { name: hidden }
stringData: { key: planted-in-a-secret }
---
apiVersion: v1
kind: Pod
metadata: { name: client }
spec: { containers: [{ name: main, image: 'registry.test/toolbox:1', command: [sleep, inf] }] }
";

const EVENT: &str = "
apiVersion: v1
kind: Event
metadata: { name: leak }
involvedObject: { kind: Pod, namespace: default, name: client }
message: the probe said planted-in-a-secret
";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn nodes_are_replaced_keys_are_rotated_and_a_bundle_has_no_secret() {
    let keys = [
        OWN_POD_NETWORK,
        "serviceAccounts: [{ namespace: default, name: uploader }]",
        r##"cloudInit: ["#!/bin/sh\necho planted-in-cloud-init"]"##,
    ];
    let mut site = site(Engine::Tofu, Guest::Prebuilt, &keys);
    let aws = site.cloud.api.clone();
    reach_bucket_tags(&mut site, &aws);
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");

    obstacles_are_named(&site);
    the_workers_are_rolled(&site);
    keys_are_rotated_across_a_join(&site);
    the_bundle_has_no_secret(&site);
}

fn obstacles_are_named(site: &Cluster) {
    site.apply(OBSTACLES);
    wait_patiently("the budget has pods", || {
        site.get("pdb strict --namespace kube-system")["status"]["expectedPods"].as_u64() > Some(0)
    });
    site.edit(&Nodes::version(), "1.35.0");

    let check = site.ok("upgrade check -o json").json();

    let warnings = check["plan"]["warnings"].as_array().unwrap().iter();
    let obstacles = warnings.filter(|one| one["kind"] == "blockingBudget" || one["kind"] == "webhookDown");
    assert_eq!(
        Vec::from_iter(obstacles.map(|one| &one["subject"])),
        ["kube-system/strict", "dead.example.com"],
        "{check}"
    );
    site.expect(4, "nodes roll workers --yes").has_error(Code::EditsPending);
    site.edit("1.35.0", &Nodes::version());
    site.kubectl("delete --filename ../manifest.yaml");
}

fn the_workers_are_rolled(site: &Cluster) {
    let listed = || {
        let nodes = site.ok("nodes list -o json").json()["nodes"].take();
        Value::from_iter(
            nodes
                .as_array()
                .unwrap()
                .iter()
                .map(|node| json!([node["name"], node["status"], node["outdated"]])),
        )
    };
    let (member, old) = (site.cloud.names("control-plane").remove(0), site.worker());
    site.kubectl(&format!("label --overwrite node {old} cctl/revision=older"));
    assert_eq!(listed(), json!([[member, "ready", false], [old, "ready", true]]));

    site.start("nodes roll workers --yes").roll_until("Waiting for the workers of").kill_all();
    site.ok("nodes roll workers --yes").says("goes on with the unfinished roll");

    assert_ne!(site.worker(), old);
    assert_eq!(listed(), json!([[member, "ready", false], [site.worker(), "ready", false]]));
}

fn keys_are_rotated_across_a_join(site: &Cluster) {
    site.apply(USERS_OF_KEYS);
    site.kubectl("wait pod/client --for condition=Ready --timeout 5m");
    let is_accepted = |token: &str| site.with_token(token.trim(), "auth whoami").code == Some(0);
    let in_secret = |name: &str, key: &str| {
        let encoded = site.get(&format!("secret {name}"))["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap()).unwrap()
    };
    let published = || {
        let discovery: Value =
            serde_json::from_str(&site.kubectl("get --raw /.well-known/openid-configuration")).unwrap();
        let url = format!("{}/openid/v1/jwks", discovery["issuer"].as_str().unwrap());
        let keys: Value = serde_json::from_str(&read_anonymously(&site.cloud.api, &url)).unwrap();
        Vec::from_iter(keys["keys"].as_array().unwrap().iter().map(|key| key["kid"].clone()))
    };
    let (old_token, old_keys) = (site.kubectl("create token default --duration 10h"), published());

    site.expect(4, "keys rotate signing").has_error(Code::NotConfirmed).says("The Secret default/stored");
    assert_eq!(site.ok("keys rotate signing --yes -o json").json()["rotation"]["finished"], false);
    assert!(is_accepted(&old_token) && published().len() == 2);
    site.start("keys rotate encryption --yes").roll_until("Encrypting the Secrets").kill_all();
    site.ok("status").says("`cctl keys rotate encryption` finishes it");

    let refused = site.expect(4, "nodes replace main-0 --yes -o json").json();
    let threats = refused["error"]["threats"].as_array().unwrap().iter();
    let permits: String =
        threats.map(|one| format!(" --allow-destroy {}", one["address"].as_str().unwrap())).collect();
    let old_member = site.cloud.names("control-plane");
    site.start(&format!("nodes replace main-0 --yes{permits}"))
        .roll_until("Waiting for DNS and the add-ons")
        .expect(0);
    assert!(site.cloud.names("control-plane") != old_member && is_accepted(&old_token));

    site.ok("keys rotate encryption --yes").says("goes on with the unfinished rotation");
    site.ok("keys rotate signing --now --yes");

    let member = site.cloud.names("control-plane").remove(0);
    let encryption = site.cloud.read(&member, "/etc/kubernetes/pki/encryption.yaml");
    assert!(encryption.contains("key-1") && !encryption.contains("first"));
    assert_eq!(in_secret("hidden", "key"), "planted-in-a-secret");
    assert!(!is_accepted(&old_token) && published().len() == 1 && published() != old_keys);
    wait_patiently("the stored token is renewed", || {
        let token = in_secret("stored", "token");
        !token.is_empty() && is_accepted(&token)
    });
    // By itself, its kubelet would renew the token only after 48 minutes.
    wait_patiently("the pod has a new token", || {
        site.try_kubectl("exec client -- kubectl auth whoami").code == Some(0)
    });
}

fn the_bundle_has_no_secret(site: &Cluster) {
    let (member, worker) = (site.cloud.names("control-plane").remove(0), site.worker());
    let (join_token, token) = (site.join_token(&worker), site.kubectl("create token default"));
    let ca_key = site.cloud.read(&member, "/etc/kubernetes/pki/ca.key");
    let leak = format!(
        "printf '%s\\n' 'leaked {join_token} {SECRET_KEY} {token}' '{ca_key}' >>/var/log/cctl-node.log"
    );
    for node in [&member, &worker] {
        site.cloud.run(node, &leak);
    }
    site.apply(EVENT);
    let secrets = ["planted-in", &join_token[7..], SECRET_KEY, token.trim(), ca_key.lines().nth(1).unwrap()];
    let bundle = |file: &str| {
        site.ok(&format!("support-bundle {file} -o json")).json();
        let mut archive = zip::ZipArchive::new(File::open(site.path(file)).unwrap()).unwrap();
        let text: String = (0..archive.len())
            .map(|index| read_to_string(archive.by_index(index).unwrap()).unwrap())
            .collect();
        assert_eq!(secrets.iter().position(|secret| text.contains(secret)), None, "in {file}");
        assert_eq!(text.matches("\nleaked ").count(), 2, "both nodes' logs are in {file}");
        assert!(text.contains("/kube-system_kube-apiserver-") && text.contains("\"cloudInit\""), "{file}");
        text
    };

    assert!(bundle("up.zip").contains("the probe said (sensitive)"));
    site.expect(4, "support-bundle up.zip").has_error(Code::FileExists);
    site.cloud.run(&member, "systemctl stop kubelet; pkill -KILL -x kube-apiserver");
    assert!(bundle("down.zip").contains("no control-plane node has a ready API server"));
    site.ok("nodes list").says("Unknown").says("not checked:");
}
