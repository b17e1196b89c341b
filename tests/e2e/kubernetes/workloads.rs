//! What pods can do, and what the config says about nodes.

use serde_json::json;

use super::access::address;
use super::{Cluster, wait_patiently};

/// The server runs on the worker and the client on the control plane, so that packets cross nodes.
const PODS: &str = "
apiVersion: v1
kind: Pod
metadata: { name: server, labels: { app: web } }
spec:
  nodeSelector: { tier: web }
  containers:
    - name: main
      image: registry.test/toolbox:1
      command: [sh, -c, 'mkdir /www; echo hello from $HOSTNAME >/www/index.html; exec httpd -f -p 8080 -h /www']
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { selector: { app: web }, ports: [{ port: 80, targetPort: 8080 }] }
---
apiVersion: v1
kind: Pod
metadata: { name: client }
spec:
  nodeSelector: { node-role.kubernetes.io/control-plane: '' }
  tolerations: [{ operator: Exists }]
  containers: [{ name: main, image: 'registry.test/toolbox:1', command: [sleep, inf] }]
";

/// A web server of the testbed, beside the nodes.
pub const STAND_IN: &str = "192.0.2.80";

pub fn customise(site: &Cluster) {
    let group = r##"labels: { tier: web }, taints: ["batch=yes:PreferNoSchedule"], cloudInit: ["#!/bin/sh\necho group >/etc/from-group"]"##;
    site.edit("role: worker,", &format!("role: worker, {group},"));
    let everywhere = r##"cloudInit: ["#cloud-config\nruncmd: ['echo ${unset:-all} >/etc/from-all']"]"##;
    site.edit("kubernetes:\n", &format!("kubernetes:\n  {everywhere}\n"));
}

pub fn nodes_are_customised(site: &Cluster) {
    let worker = site.worker();
    for name in site.cloud.running() {
        let (node, is_worker) = (site.get(&format!("node {name}")), name == worker);
        let taint = match is_worker {
            true => json!({ "key": "batch", "value": "yes", "effect": "PreferNoSchedule" }),
            false => json!({ "key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule" }),
        };
        assert_eq!(node["spec"]["taints"], json!([taint]), "{name}");
        assert_eq!(node["metadata"]["labels"]["tier"].as_str(), is_worker.then_some("web"), "{name}");
        assert_eq!(site.cloud.read(&name, "/etc/from-all"), "all\n", "{name}");
        assert_eq!(
            site.cloud.read(&name, "/etc/from-group"),
            if is_worker { "group\n" } else { "" },
            "{name}"
        );

        let flags = site.cloud.run(&name, "cat /var/lib/kubelet/kubeadm-flags.env");
        flags.says(&format!("--node-ip={}", address(&name)));

        let filter = format!("Filter.1.Name=private-ip-address Filter.1.Value.1={}", address(&name));
        let instance = site.cloud.api.call("ec2", &format!("DescribeInstances {filter}"));
        let (zone, id) = (instance.one("placement/availabilityZone"), instance.one("item/instanceId"));
        assert_eq!(node["spec"]["providerID"], format!("aws:///{zone}/{id}"));
    }
    for name in [worker, site.cloud.names("control-plane").remove(0)] {
        site.cloud.run(&name, "cloud-init status && cloud-init schema --system").says("Valid schema");
    }
}

pub fn dns_is_up(site: &Cluster) {
    assert!(
        site.get("deployment coredns --namespace kube-system")["status"]["readyReplicas"].as_u64() > Some(0)
    );
}

pub fn start(site: &Cluster) {
    site.apply(PODS);
}

pub fn a_pod_answers_through_its_service(site: &Cluster) {
    site.kubectl("wait pod/server pod/client --for condition=Ready --timeout 5m");
    // kube-proxy hears of the pod a moment later.
    wait_patiently("the Service answers", || {
        let fetch = "exec client -- wget -qO- -T 3 http://web.default.svc.cluster.local";
        site.try_kubectl(fetch).stdout == "hello from server\n"
    });
}

/// No packet goes to the real address: the same rule is tried on a stand-in.
pub fn pods_are_kept_from_the_metadata_service(site: &Cluster) {
    let rules = |node: &str| site.cloud.run(node, "iptables -t mangle -S FORWARD").stdout;
    let (worker, url) = (site.worker(), format!("http://{STAND_IN}/"));
    let fetch = format!("exec server -- wget -qO- -T 3 {url}");
    site.kubectl(&fetch);

    site.cloud.run(&worker, &format!("cctl-node guard {STAND_IN}"));
    site.try_kubectl(&fetch).says("timed out");
    site.cloud.run(&worker, &format!("curl --fail --silent --max-time 20 {url}"));

    let tried = rules(&worker).lines().find(|rule| rule.contains(STAND_IN)).unwrap().to_owned();
    for node in site.cloud.running() {
        assert!(rules(&node).contains(&tried.replace(STAND_IN, "169.254.169.254")), "{node}");
    }
}
