//! A guest with no Kubernetes on it gets everything from mirrors, the default add-ons included.

use std::fs;

use crate::kubernetes::{Cluster, site, workloads};
use crate::testbed::{Engine, Guest, Nodes, stand_ins};

const MIRRORS: &str = "mirrors:
    packages: http://mirror.test/debian
    binaries: http://mirror.test/misspelt
    images: { registry.k8s.io: 'http://mirror.test', registry.test: 'http://mirror.test' }
    addons: { 'https://': copies/ }";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_bare_guest_is_installed_from_mirrors_after_a_wrong_one() {
    let site = site(Engine::Terraform, Guest::Bare, &[MIRRORS]);
    site.append("network: { podCidr: 172.20.0.0/16, serviceCidr: 172.21.0.0/20 }");
    workloads::customise(&site);
    site.expect(2, "create --yes").says("kube-flannel.yml");
    site.assert_nothing_is_left();
    copy_stand_ins(&site);

    let failed = site.expect(1, "create --yes");
    failed.says("main-0 could not become a node");
    failed.says("Downloading http://mirror.test/misspelt/release/").says("returned error: 404");
    let instances = site.cloud.running();

    site.edit("mirror.test/misspelt", "mirror.test");
    site.ok("create --yes").says("metrics server is left out");
    site.ok("kubeconfig --merge --use");
    assert_eq!(site.ready_nodes(), instances);
    let served = site.cloud.mirror_log();
    for part in
        ["/containerd_", "/kubelet ", "/kubelet.sha256", "/v2/kube-apiserver/blobs/", "/v2/provider-aws/"]
    {
        assert!(
            served.lines().any(|line| line.contains(part) && line.contains(" 200 ")),
            "{part}:\n{served}"
        );
    }

    the_add_ons_are_fitted_to_the_cluster(&site);
    workloads::start(&site);
    workloads::a_pod_answers_through_its_service(&site);
    assert!(site.get("pod server")["status"]["podIP"].as_str().unwrap().starts_with("172.20."));
    assert!(site.get("service web")["spec"]["clusterIP"].as_str().unwrap().starts_with("172.21."));

    site.ok("upgrade check --exit-code");
    site.ok("terminate --yes");
    site.assert_nothing_is_left();
}

/// Here the pod network's stand-in must make a network, so it gets the testbed's DaemonSet.
pub(super) fn copy_stand_ins(site: &Cluster) {
    let config = cctl_config::parse(site.config().as_bytes(), &cctl_cloud::check).unwrap();
    let mut files = stand_ins::files(&config);
    // Like a mirror that was made for 0.1.0. `create` must go on without it.
    files.retain(|file| file.addon != cctl_config::DefaultAddon::MetricsServer);
    for stand_ins::File { url, text, .. } in &mut files {
        if url.ends_with("kube-flannel.yml") {
            let account = "{ apiVersion: v1, kind: ServiceAccount, metadata: { name: flannel, namespace: kube-flannel } }";
            *text += &format!("---\n{account}\n---\n{}", Nodes::file("pod-network.yaml"));
        }
        let path = site.path(&url.replace("https://", "copies/"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    site.expect(2, "create --dry-run").says("has the checksum");
    let sources = serde_json::json!(stand_ins::sources(&files));
    site.edit("  mirrors:", &format!("  addons: {{ sources: {sources} }}\n  mirrors:"));
}

fn the_add_ons_are_fitted_to_the_cluster(site: &Cluster) {
    let flannel = site.get("configmap kube-flannel-cfg --namespace kube-flannel");
    assert!(flannel["data"]["net-conf.json"].as_str().unwrap().contains("172.20.0.0/16"));

    let admitted = site.kubectl("logs daemonset/aws-cloud-controller-manager --namespace kube-system");
    for name in site.cloud.running() {
        assert!(admitted.contains(&format!("node/{name} untainted")), "{admitted}");
    }

    assert_eq!(site.get("daemonset ebs-csi-controller --namespace kube-system")["status"]["numberReady"], 1);
    let class = site.get("storageclass gp3");
    assert_eq!(class["metadata"]["annotations"]["storageclass.kubernetes.io/is-default-class"], "true");
}
