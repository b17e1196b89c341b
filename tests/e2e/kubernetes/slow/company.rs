//! A bare guest becomes a cluster behind a real proxy, from a mirror with a login and a private CA.

use std::fs;

use cctl_lifecycle::Code;
use serde_json::json;

use super::{admission, cloud_registry, mirrors};
use crate::kubernetes::{Cluster, site, wait_patiently, workloads};
use crate::testbed::{Engine, Guest};

const MIRRORS: &str = "mirrors:
    packages: http://outside.test/debian
    binaries: https://outside.test
    images: { registry.k8s.io: 'https://outside.test', registry.test: 'https://outside.test' }
    logins: { outside.test: { username: robot, passwordEnv: FOR_THE_MIRROR } }
    addons: { 'https://': copies/ }";

const WITH_LOGIN: &str = "http://nodes:password-of-the-proxy@proxy.test:3128";
const WITHOUT_LOGIN: &str = "http://proxy.test:3129";
const PASSWORDS: [&str; 3] = ["password-of-the-proxy", "first-of-the-mirror", "second-of-the-mirror"];

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_cluster_comes_up_behind_a_proxy_that_can_change() {
    let mut site = site(Engine::Tofu, Guest::InCompany, &[MIRRORS]);
    let ca = json!(company_file(&site, "ca.crt"));
    site.append(&format!("network: {{ proxy: {{ url: '{WITH_LOGIN}' }}, caCertificates: {ca} }}"));
    workloads::customise(&site);
    mirrors::copy_stand_ins(&site);
    site.expect(2, "create --yes").has_error(Code::InvalidInput).says("FOR_THE_MIRROR");
    site.assert_nothing_is_left();

    set_password(&mut site, PASSWORDS[1]);
    run(&site, "create --yes");
    site.ok("kubeconfig --merge --use");
    let before = site.cloud.running();
    assert_eq!(site.ready_nodes(), before);
    let proxied = company_file(&site, "3128.log");
    assert!(proxied.contains("/containerd_") && proxied.contains("CONNECT outside.test:443"), "{proxied}");
    assert!(company_file(&site, "registry.log").contains(" 401 "));
    workloads::start(&site);
    workloads::a_pod_answers_through_its_service(&site);
    no_password_is_where_it_need_not_be(&site);
    add_ons_have(&site, WITH_LOGIN);

    site.edit(WITH_LOGIN, WITHOUT_LOGIN);
    set_password(&mut site, PASSWORDS[2]);
    site.ok("upgrade check").says("network.proxy").says("kubernetes.mirrors.logins");
    run(&site, "upgrade apply --yes");
    assert_eq!(site.cloud.running(), before);
    all_use_the_second_proxy_and_password(&site);
    site.environment.remove("FOR_THE_MIRROR");
    site.ok("upgrade check --exit-code").says("cannot show a changed password");

    admission::the_api_server_checks_each_kubelet(&site);
    admission::a_self_signed_kubelet_is_refused_until_it_renews(&site);
    admission::no_node_gets_a_certificate_for_anothers_address(&site);
    cloud_registry::a_pull_has_the_nodes_login(&site);
    admission::a_late_worker_joins(&site);
}

fn company_file(site: &Cluster, name: &str) -> String {
    fs::read_to_string(site.cloud.company_file(name)).unwrap()
}

fn set_password(site: &mut Cluster, password: &str) {
    fs::write(site.cloud.company_file("login"), format!("robot:{password}")).unwrap();
    site.environment.insert("FOR_THE_MIRROR", password.to_owned());
}

#[track_caller]
fn run(site: &Cluster, arguments: &str) {
    let outcome = site.start(arguments).roll_until("Waiting for DNS and the add-ons").expect(0);
    assert!(PASSWORDS.iter().all(|password| !outcome.text().contains(password)), "{}", outcome.text());
}

fn no_password_is_where_it_need_not_be(site: &Cluster) {
    let objects = site.kubectl("get pods,daemonsets,configmaps --all-namespaces --output yaml");
    assert!(PASSWORDS.iter().all(|password| !objects.contains(password)));
    let files =
        site.files("cctl-data").into_values().map(|content| String::from_utf8_lossy(&content).into_owned());
    let stored: String = files.collect();
    let user_data = site.cloud.run(&site.worker(), "cat /var/lib/cloud/instance/user-data.txt.i").stdout;
    for text in [stored, user_data] {
        assert!(text.contains(PASSWORDS[0]) && !text.contains(PASSWORDS[1]));
    }
    let token = site.join_token(&site.worker());
    site.with_token(&token, "get secret cctl-outbound --namespace kube-system").says("Forbidden");
}

/// This one has admitted the nodes, so it reaches the API past the proxy.
fn add_ons_have(site: &Cluster, url: &str) {
    let show = "exec daemonset/aws-cloud-controller-manager --namespace kube-system -- cat /proc/self/environ /etc/cctl-ca/ca.crt";
    let ca = company_file(site, "ca.crt");
    wait_patiently("the cloud controller has the proxy and the CA", || {
        let shown = site.try_kubectl(show).stdout;
        shown.contains(&format!("HTTPS_PROXY={url}")) && shown.contains(ca.trim())
    });
}

fn all_use_the_second_proxy_and_password(site: &Cluster) {
    let has_proxy = |node: &str, program: &str| {
        let environment = site.cloud.run(node, &format!("cat /proc/$(pgrep -ox {program})/environ"));
        environment.says(&format!("HTTPS_PROXY={WITHOUT_LOGIN}"));
    };
    for node in site.cloud.running() {
        has_proxy(&node, "containerd");
        has_proxy(&node, "kubelet");
        site.cloud.run(&node, "apt-config dump").says(WITHOUT_LOGIN);
    }
    has_proxy(&site.cloud.names("control-plane")[0], "kube-apiserver");
    add_ons_have(site, WITHOUT_LOGIN);

    site.kubectl(
        "run pulled --image registry.test/toolbox:1 --image-pull-policy Always --command -- sleep inf",
    );
    site.kubectl("wait pod/pulled --for condition=Ready --timeout 3m");
    site.kubectl("exec pulled -- true");
    let proxied = company_file(site, "3129.log");
    assert!(proxied.contains("CONNECT outside.test:443"), "{proxied}");
    assert!(!proxied.contains(":6443") && !proxied.contains(":10250"), "{proxied}");
}
