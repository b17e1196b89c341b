//! A hardened cluster whose settings and SSH keys change in place, and that survives bad ones.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use cctl_lifecycle::Code;
use serde_json::json;

use super::cis::{self, kubelet_configuration};
use super::issuer::{self, Issuer};
use super::service;
use crate::kubernetes::access::address;
use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site, wait_patiently};
use crate::testbed::{Engine, Guest, Outcome, Running};

const ETCD: &str = "      etcd: {";
const BAD_FLAG: &str = "      apiServer: { extraArgs: [{ name: no-such-flag, value: x }] }\n      etcd: {";
const MANIFEST: &str = "/etc/kubernetes/manifests/kube-apiserver.yaml";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn change_in_place_while_the_api_answers() {
    let mut site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.edit("control-plane, count: 1", "control-plane, count: 3");
    site.append(&format!("ssh: {{ publicKeys: [{}] }}", new_key(&site, "old")));
    use_key(&mut site, "old");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    let before = site.cloud.running();

    cis::passes_except(&site, &[]);
    cis::the_audit_log_has_requests_and_no_secret(&site);
    let node = site.get(&format!("node {}", site.worker()));
    assert_ne!(node["status"]["allocatable"]["cpu"], node["status"]["capacity"]["cpu"]);

    service::api_answers_throughout(&site, || {
        single_sign_on_and_max_pods(&site);
        a_bad_flag_is_rejected(&site);
        a_node_returns_without_cctl(&site);
    });
    a_bad_kube_proxy_is_rejected(&site);
    a_removed_key_is_refused(&mut site);
    assert_eq!(site.cloud.running(), before);

    a_late_worker_gets_it_all(&site);
    the_endpoint_and_the_mirrors_change(&site);
    site.ok("upgrade check --exit-code");
}

fn apply(site: &Cluster) -> Outcome {
    site.start("upgrade apply --yes").roll_until("Waiting for DNS and the add-ons").expect(0)
}

fn apply_in_vain(site: &Cluster) -> Outcome {
    site.start("upgrade apply --yes").roll_until(&format!("code: {}", Code::SettingsRejected)).expect(1)
}

/// Returns the public half.
fn new_key(site: &Cluster, name: &str) -> String {
    let mut make = Command::new("ssh-keygen");
    make.args(["-q", "-t", "ed25519", "-N", "", "-C", name, "-f"]).arg(site.path(&format!("../{name}")));
    Running::start(make).expect(0);
    public_key(site, name)
}

fn public_key(site: &Cluster, name: &str) -> String {
    fs::read_to_string(site.path(&format!("../{name}.pub"))).unwrap().trim().to_owned()
}

fn use_key(site: &mut Cluster, name: &str) {
    site.environment.insert("CCTL_SSH_KEY_FILE", site.path(&format!("../{name}")).display().to_string());
}

fn single_sign_on_and_max_pods(site: &Cluster) {
    site.expect(2, "kubeconfig --oidc").has_error(Code::InvalidArguments);
    let issuer = Issuer::start(site);
    let oidc = json!({ "issuerUrl": issuer::URL, "clientId": "kubernetes", "groupsClaim": "groups", "ca": issuer.certificate });
    site.edit("  kubeadm:", &format!("  oidc: {oidc}\n  kubelet: {{ maxPods: 60 }}\n  kubeadm:"));
    site.edit("role: worker,", "role: worker, kubelet: { maxPods: 70 },");

    let mut without_key = site.command("upgrade check");
    without_key.env_remove("CCTL_SSH_KEY_FILE");
    let check = Running::start(without_key).expect(0);
    check
        .says("in place: the API server restarts")
        .says("in place: the kubelet restarts")
        .says("The API is not interrupted");
    apply(site);

    for node in site.cloud.running() {
        assert_eq!(
            kubelet_configuration(site, &node)["maxPods"],
            if node == site.worker() { 70 } else { 60 }
        );
    }
    // The test plays kubelogin, which kubectl finds as a plugin.
    let log_in_for = |client: &str| {
        let answer = json!({
            "apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": { "token": issuer.token(client) },
        });
        let (plugin, url) = (site.path("../bin/kubectl-oidc_login"), issuer::URL);
        let expected = format!("get-token --oidc-issuer-url={url} --oidc-client-id=kubernetes");
        fs::write(&plugin, format!("#!/bin/sh\n[ \"$1 $2 $3\" = '{expected}' ] && echo '{answer}'\n"))
            .unwrap();
        fs::set_permissions(plugin, fs::Permissions::from_mode(0o755)).unwrap();
    };
    let as_ada = |arguments: &str| site.try_kubectl(&format!("--kubeconfig ../people.yaml {arguments}"));
    site.ok("kubeconfig --oidc --out ../people.yaml");
    site.kubectl("create clusterrolebinding readers --clusterrole view --group oidc:readers");
    log_in_for("kubernetes");
    wait_patiently("Ada may read", || as_ada("get pods").code == Some(0));
    wait_patiently("she has the prefix", || as_ada("auth whoami").stdout.contains("oidc:ada"));
    wait_patiently("and no more rights", || as_ada("get secrets").stderr.contains("Forbidden"));
    log_in_for("another-client");
    as_ada("get pods").says("logged in");
}

fn has_bad_flag(site: &Cluster) -> bool {
    site.cloud
        .names("control-plane")
        .iter()
        .any(|node| site.cloud.read(node, MANIFEST).contains("no-such-flag"))
}

fn a_bad_flag_is_rejected(site: &Cluster) {
    site.edit(ETCD, BAD_FLAG);
    apply_in_vain(site).says("main-0").says("unknown flag: --no-such-flag").says("has its old ones again");

    assert!(!has_bad_flag(site));
    assert!(!site.kubectl("get configmaps --namespace kube-system --output yaml").contains("no-such-flag"));
    assert!(!fs::read_to_string(site.path("cctl-data/record.json")).unwrap().contains("no-such-flag"));
    site.edit(BAD_FLAG, ETCD);
    site.ok("upgrade check --exit-code");
}

fn a_node_returns_without_cctl(site: &Cluster) {
    site.edit(ETCD, BAD_FLAG);
    let mut run = site.start("upgrade apply --yes");
    wait_patiently("a node tries the flag", || has_bad_flag(site));
    run.kill_all();

    let is_back = |node: &String| {
        site.cloud.succeeds(
            node,
            "! systemctl -q is-active cctl-settings && curl -fks https://127.0.0.1:6443/readyz",
        )
    };
    wait_patiently("it has returned", || site.cloud.names("control-plane").iter().all(is_back));
    assert!(!has_bad_flag(site));
    site.edit(BAD_FLAG, ETCD);
    apply(site);
}

fn a_bad_kube_proxy_is_rejected(site: &Cluster) {
    let (good, bad) = ("      conntrack:", "      mode: no-such-mode\n      conntrack:");
    site.edit(good, bad);
    apply_in_vain(site).says("daemonset/kube-proxy did not roll out");
    assert!(!site.kubectl("get configmaps --namespace kube-system --output yaml").contains("no-such-mode"));
    site.kubectl("rollout status daemonset kube-proxy --namespace kube-system --timeout 1m");
    site.edit(bad, good);
    site.ok("upgrade check --exit-code");
}

/// Asks the node's own sshd from the node itself, so that the endpoint's answer does not hide it.
fn admits(site: &Cluster, node: &str, name: &str) -> bool {
    let key = fs::read_to_string(site.path(&format!("../{name}"))).unwrap();
    let options = "-o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null";
    let login = format!(
        "umask 077; echo '{key}' >/run/test-key; ssh {options} -i /run/test-key cctl@127.0.0.1 true 2>&1 && echo in || :"
    );
    let said = site.cloud.run(node, &login).stdout;
    assert!(said.ends_with("in\n") || said.contains("Permission denied"), "{node}: {said}");
    said.ends_with("in\n")
}

fn a_removed_key_is_refused(site: &mut Cluster) {
    let (old, new, foreign) = (public_key(site, "old"), new_key(site, "new"), new_key(site, "foreign"));
    let authorize = |site: &Cluster, key: &str| {
        site.cloud.run(&site.worker(), &format!("echo '{key}' >>/home/cctl/.ssh/authorized_keys"));
    };
    authorize(site, &foreign);
    site.edit(&old, &new);

    // This run holds only the key that is to go.
    site.expect(1, "upgrade apply --yes").has_error(Code::SshKeyDenied);
    assert!(admits(site, &site.worker(), "old"));
    use_key(site, "new");
    apply(site);

    // As cloud-init or a guest agent would.
    authorize(site, &old);
    for node in site.cloud.running() {
        assert!(admits(site, &node, "new") && !admits(site, &node, "old"), "{node}");
    }
    assert!(admits(site, &site.worker(), "foreign"));
    site.ok(&format!("ssh {} -- true", address(&site.worker())));
}

fn a_late_worker_gets_it_all(site: &Cluster) {
    let late = site.add_worker();
    wait_patiently("the late worker is ready", || site.ready_nodes().contains(&late));
    assert_eq!(kubelet_configuration(site, &late)["maxPods"], 70);
    assert!(admits(site, &late, "new") && !admits(site, &late, "old"));
    site.edit("count: 1, instanceType", "count: 2, instanceType");
}

fn the_endpoint_and_the_mirrors_change(site: &Cluster) {
    site.append("network: { customEndpoint: api.example.test }");
    site.edit("  kubeadm:", "  mirrors: { images: { other.test: 'http://mirror.test' } }\n  kubeadm:");
    apply(site);
    for node in site.cloud.running() {
        assert!(
            site.cloud.read(&node, "/etc/containerd/certs.d/other.test/hosts.toml").contains("mirror.test")
        );
    }
    let ask = "curl -fsS --cacert /etc/kubernetes/pki/ca.crt --resolve api.example.test:6443:127.0.0.1 https://api.example.test:6443/readyz";
    for node in site.cloud.names("control-plane") {
        wait_patiently("the certificate has the new name", || site.cloud.succeeds(&node, ask));
    }
}
