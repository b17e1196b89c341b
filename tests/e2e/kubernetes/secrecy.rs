//! Where keys and Secrets are not, and what the join token cannot do.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::{Cluster, wait_patiently};

/// A text, and how it reads inside base64 at each of the three offsets.
fn spellings(text: &str) -> Vec<String> {
    let encoded =
        |offset: usize| BASE64_STANDARD.encode(&text.as_bytes()[offset..][..(text.len() - offset) / 3 * 3]);
    (0..3).map(encoded).chain([text.to_owned()]).collect()
}

pub fn no_private_key_has_stayed_behind(site: &Cluster, member: &str) {
    let pki = |file: &str| site.cloud.read(member, &format!("/etc/kubernetes/pki/{file}"));
    let (authority, encryption) = (pki("ca.key"), pki("encryption.yaml"));
    let parts = ["PRIVATE KEY", authority.lines().nth(2).unwrap(), encryption.split('"').nth(1).unwrap()];
    let signs: Vec<_> = parts.into_iter().flat_map(spellings).collect();
    let holds_key = |content: &str| signs.iter().any(|sign| content.contains(sign));
    assert!(holds_key(&encryption) && holds_key(&BASE64_STANDARD.encode(format!("a{authority}"))));

    let files = site.files("..").into_iter();
    let mut places: Vec<_> = files
        .map(|(path, content)| (path.display().to_string(), String::from_utf8_lossy(&content).into_owned()))
        .collect();
    for key in site.cloud.api.stored_keys() {
        places.push((format!("s3:{key}"), site.cloud.api.s3("GET", &key, "").unwrap()));
    }
    for node in site.cloud.running() {
        // As cloud-init has unpacked it.
        let user_data = site.cloud.run(&node, "cat /var/lib/cloud/instance/user-data.txt.i");
        places.push((format!("user-data of {node}"), user_data.says("cctl-node").stdout.clone()));
    }
    for expected in ["cluster/terraform.tfvars", "s3:demo/cluster.tfstate", "s3:demo/record.tfstate"] {
        assert!(places.iter().any(|(name, _)| name.ends_with(expected)), "{expected} was not looked at");
    }
    places.retain(|(_, content)| holds_key(content));
    assert_eq!(places.iter().map(|(name, _)| name).collect::<Vec<_>>(), [""; 0]);
}

/// `timeout` exits with 124 when a security group drops the packets.
pub fn workers_reach_neither_etcd_nor_ssh(site: &Cluster, member: &str) {
    let address = super::access::address(member);
    let connect = format!(
        "for port in 10250 2379 22; do timeout 2 bash -c \": </dev/tcp/{address}/$port\" && echo open || echo $?; done"
    );
    assert_eq!(site.cloud.run(&site.worker(), &connect).stdout, "open\n124\n124\n");
}

/// A ConfigMap shows that etcd's files can be read this way.
pub fn secrets_are_encrypted(site: &Cluster, member: &str) {
    site.kubectl("create secret generic hidden --from-literal key=planted-in-a-secret");
    site.kubectl("create configmap plain --from-literal key=planted-in-a-configmap");
    let search = "grep -rhaoE 'planted-in-a-(secret|configmap)' /var/lib/etcd | sort -u";
    wait_patiently("this member has both", || !site.cloud.run(member, search).stdout.is_empty());
    assert_eq!(site.cloud.run(member, search).stdout, "planted-in-a-configmap\n");
}

pub fn the_join_token_reads_no_secret(site: &Cluster) {
    let token = site.join_token(&site.worker());
    let user = format!("system:bootstrap:{}", &token[..6]);
    for forbidden in ["get secrets --namespace kube-system", "get secret hidden", "delete pod server"] {
        site.with_token(&token, forbidden).says("Forbidden").says(&user);
    }
}

/// A node's certificate would get the Secrets of the pods that land there, under any name.
pub fn the_join_token_cannot_pass_for_a_node(site: &Cluster, member: &str) {
    let (worker, token) = (site.worker(), site.join_token(&site.worker()));
    for name in [member, &worker, "not-yet-a-node"] {
        let make = format!(
            "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout /run/test.key \
             -subj /O=system:nodes/CN=system:node:{name}"
        );
        let request = json!({
            "apiVersion": "certificates.k8s.io/v1",
            "kind": "CertificateSigningRequest",
            "metadata": { "name": name },
            "spec": {
                "request": BASE64_STANDARD.encode(site.cloud.run(&worker, &make).stdout),
                "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                "usages": ["digital signature", "client auth"],
            },
        });
        std::fs::write(site.path("../request.json"), request.to_string()).unwrap();
        site.with_token(&token, "create --validate=false --filename ../request.json").says("created");

        let conditions = || site.get(&format!("csr {name}"))["status"]["conditions"].take();
        wait_patiently("the request is judged", || conditions().is_array());
        let types: Vec<_> = conditions().as_array().unwrap().iter().map(|it| it["type"].clone()).collect();
        assert_eq!(types, ["Denied"], "{name}");
    }
}
