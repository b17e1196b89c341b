//! A control plane that fails to start, grows, fails to join, loses a node and shrinks, and keeps its data throughout.

use std::fs;

use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site};
use crate::testbed::{Engine, Guest};

/// Has the second member's first join fail once etcd counts on its vote, as a late timeout does.
const LATE_FAILURE: &str = r#"  cloudInit:
    - |
      #cloud-config
      write_files:
        - path: /usr/local/sbin/kubeadm
          permissions: "0755"
          content: |
            #!/bin/sh
            /usr/local/bin/kubeadm "$@" || exit
            [ "$1" = join ] && [ ! -e /failed ] && ! grep -q 'initial-cluster=.*,.*,' /etc/kubernetes/manifests/etcd.yaml || exit 0
            echo "error: a late failure" | tee /failed
            exit 1
  kubeadm:"#;

const BAD_PATCH: &str =
    "patches:\n      - { target: etcd, type: json, patch: '[{ op: remove, path: /nowhere }]' }";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn keeps_its_data_through_failed_attempts_and_a_replacement() {
    let site = site(Engine::Terraform, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.edit("worker, count: 1", "worker, count: 0");
    // From the start, since a later change of `cloudInit` would replace the first node.
    site.edit("  kubeadm:", LATE_FAILURE);
    site.edit("patches:", BAD_PATCH);
    site.expect(1, "create --yes").says("main-0: kubeadm init failed").says("/nowhere");
    site.edit(BAD_PATCH, "patches:");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    site.kubectl("create configmap from-the-start");
    let [first] = site.cloud.running().try_into().unwrap();
    assert!(site.get(&format!("node {first}"))["spec"]["taints"].is_null());
    through_a_jump_host(&site, &first);

    site.edit("control-plane, count: 1", "control-plane, count: 3");
    site.expect(1, "upgrade apply --yes").says("main-1: kubeadm join failed").says("a late failure");
    site.edit("role: control-plane", "labels: { later: yes }, role: control-plane");
    site.ok("upgrade apply --yes");
    assert_eq!(site.get(&format!("node {first}"))["metadata"]["labels"]["later"], "yes");

    let lose = |node: &str| {
        let id = site.ok("output -o json").json()["outputs"]["control_plane_nodes"][node]["id"].take();
        site.cloud.api.call("ec2", &format!("TerminateInstances InstanceId.1={}", id.as_str().unwrap()));
    };
    lose("main-0");
    site.ok("upgrade apply --yes");
    assert_eq!(site.ready_nodes(), site.cloud.running());
    site.ok("status").says("3 of 3 nodes ready");
    assert_eq!(site.founders(), [""; 0]);
    site.get("configmap from-the-start");
    assert_eq!(site.etcd_members(), 3);

    site.edit("count: 3", "count: 1");
    site.expect(4, "upgrade apply --yes").says("nodeGroups.main.count");
    let permits =
        ["main-1", "main-2"].map(|node| format!("--allow-destroy aws_instance.control_plane[\"{node}\"]"));
    site.ok(&format!("upgrade apply --yes {}", permits.join(" ")));
    let [last] = site.cloud.running().try_into().unwrap();
    assert_eq!((site.node_names(), site.etcd_members()), (vec![last], 1));
    site.kubectl("delete configmap from-the-start");

    lose("main-0");
    site.expect(4, "upgrade apply --yes").says("would not have a majority").says("cctl etcd restore");
}

/// The endpoint itself serves as one, under a name and with a key that only the user's own config has.
fn through_a_jump_host(site: &Cluster, node: &str) {
    let (before, endpoint) = (site.config(), site.ok("output endpoint").stdout);
    let key = site.path("cctl-data/secrets/id_ed25519");
    let configure = |port: u16| {
        let host = format!("Host bastion\nHostName {endpoint}Port {port}\nIdentityFile {}\n", key.display());
        fs::create_dir_all(site.path("../.ssh")).unwrap();
        fs::write(
            site.path("../.ssh/config"),
            host + "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\n",
        )
        .unwrap();
    };
    site.append("ssh: { jumpHost: cctl@bastion }");
    configure(23);
    site.expect(1, "ssh main-0 -- hostname").says("at the jump host").says("port 23");
    configure(22);
    assert_eq!(site.ok("ssh main-0 -- hostname").stdout.trim(), node);
    site.write_config(&before);
}
