//! The machines of a cluster with Kubernetes, on servers that boot none: what they are given to
//! join, and which workers a target lists. Each target runs the same scenario.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use cctl_cloud::NodeCredentials;
use cctl_engine::tfvars::Variables;
use serde::Deserialize;
use serde_json::json;

use crate::testbed::{Aws, Cloud, Engine, Site};
use crate::worker_groups::{Listed, ask};

const KUBERNETES: &str = "kubernetes:
  version: 1.34.3
  addons: { podNetwork: none, cloudController: none, diskDriver: none }";

/// What a test asks of the servers, and not of cctl.
pub trait Machines: Cloud {
    /// A text for each machine, which a new one or a restarted one does not have.
    fn runs(&self) -> BTreeSet<String>;

    /// Each worker's id and address.
    fn workers(&self) -> BTreeSet<(String, String)>;

    /// What a worker that has just started was given, or what its group gives the next one.
    fn user_data(&self, worker: &str) -> String;

    fn stop(&self, worker: &str);

    /// What else must hold for a new cluster, where no test of the templates shows it.
    fn check(&self) {}
}

pub fn decoded(text: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

/// Gives the site Kubernetes, and an `ssh` that reaches nothing.
pub fn add_kubernetes(site: &Site<impl Cloud>) {
    site.append(KUBERNETES);
    let ssh = Path::new(&site.environment["PATH"]).join("ssh");
    // The site may have a link to the real one, which must not be written through.
    if ssh.is_symlink() {
        fs::remove_file(&ssh).unwrap();
    }
    let mut file = File::options().write(true).create_new(true).mode(0o755).open(ssh).unwrap();
    file.write_all(b"#!/bin/sh\necho 'ssh: Connection refused' >&2\nexit 255\n").unwrap();
}

/// The site's config must have the group `workers`, with one node.
pub fn new_user_data_reaches_only_new_workers<M: Machines>(site: &Site<M>) {
    let (cloud, mut shown) = (&site.cloud, String::new());
    let mut run = |command: &str| {
        let outcome = site.expect(1, &format!("{command} --yes --timeout 10s"));
        shown += &outcome.says("waiting for SSH").text();
        shown += &site.ok("state pull").stdout;
        let pending = site.ok("upgrade check -o json").json();
        assert_eq!(pending["plan"]["changes"], json!([]), "{command}");
        credentials(site)
    };
    add_kubernetes(site);

    let first = run("create");
    let (machines, workers) = (cloud.runs(), cloud.workers());
    assert_eq!((machines.len(), listed(site)), (2, workers.clone()));
    cloud.check();
    let (worker, _) = workers.first().unwrap();
    assert!(cloud.user_data(worker).contains(&first.join_token));

    // What is adopted comes without the marks of what is sensitive.
    for file in ["terraform.tfstate", "terraform.tfstate.backup"] {
        let _ = fs::remove_file(site.path("cctl-data/cluster").join(file));
    }
    assert_eq!(run("create"), first);
    assert_eq!(cloud.runs(), machines);

    site.edit("role: worker, count: 1,", "role: worker, count: 3, labels: { tier: later },");
    let second = run("upgrade apply --rotate-join-token");
    let (grown, all) = (cloud.runs(), cloud.workers());
    assert!(grown.len() == 4 && grown.is_superset(&machines), "{machines:?} became {grown:?}");
    assert_eq!(listed(site), all);
    let later = all.difference(&workers).next().map(|(id, _)| id).unwrap();
    let given = cloud.user_data(later);
    assert!(given.contains(&second.join_token) && given.contains("tier=later"), "{given}");
    assert!(!given.contains(&first.join_token));

    cloud.stop(later);
    assert_eq!(listed(site), all.iter().filter(|(id, _)| id != later).cloned().collect());
    assert!(ask(site, "").iter().any(|worker| worker.id == *later && !worker.is_up));

    shown += &site.ok("terminate --yes").text();
    site.assert_nothing_is_left();
    for secret in [first.join_token, second.join_token, first.control_plane_proof, first.worker_proof] {
        // In base64 it reads in one of three ways, by where it starts.
        let encoded = (0..3).map(|start| BASE64_STANDARD.encode(&secret[start..start + 18]));
        for form in encoded.chain([secret.clone()]) {
            assert_eq!(shown.lines().find(|line| line.contains(&form)), None, "{secret}");
        }
    }
}

fn credentials(site: &Site<impl Cloud>) -> NodeCredentials {
    #[derive(Deserialize, serde::Serialize)]
    struct Written {
        node_credentials: NodeCredentials,
    }
    let file = fs::read(site.path("cctl-data/cluster/terraform.tfvars")).unwrap();
    Variables::parse(&file).unwrap().read::<Written>().unwrap().0.node_credentials
}

/// The id and the address of each worker that the target lists as up.
fn listed(site: &Site<impl Cloud>) -> BTreeSet<(String, String)> {
    let workers = ask(site, "");
    let is_in_group = |worker: &Listed| {
        worker.group == "workers" && worker.slot.as_ref().is_none_or(|slot| slot.starts_with("workers-"))
    };
    assert!(workers.iter().all(is_in_group), "{workers:?}");
    workers.into_iter().filter(|worker| worker.is_up).map(|worker| (worker.id, worker.address)).collect()
}

const INSTANCES: &str = "DescribeInstances Filter.1.Name=instance-state-name Filter.1.Value.1=running";

impl Machines for Aws {
    fn runs(&self) -> BTreeSet<String> {
        let changes = self.take_changes();
        assert!(!changes.iter().any(|change| change.contains("StopInstances")), "{changes:?}");
        self.call("ec2", INSTANCES).all("instancesSet/item/instanceId").into_iter().collect()
    }

    fn check(&self) {
        // The cloud controller needs the cluster's tag on each node, and a single security group.
        let instances = self.call("ec2", INSTANCES);
        let tags = instances.all("instancesSet/item/tagSet/item/key");
        assert_eq!(tags.iter().filter(|key| key.starts_with("kubernetes.io/cluster/demo-")).count(), 2);
        let groups = ["control-plane", "worker"].map(|role| {
            let filter = format!("Filter.1.Name=tag:cctl:role Filter.1.Value.1={role}");
            let node = self.call("ec2", &format!("DescribeInstances {filter}"));
            let [only] = node.all("instancesSet/item/groupSet/item/groupId").try_into().unwrap();
            only
        });

        let passes = |from: &str, to: &str, protocol: &str, port: i32| {
            let call = format!("DescribeSecurityGroupRules Filter.1.Name=group-id Filter.1.Value.1={to}");
            self.call("ec2", &call).all("securityGroupRuleId").iter().any(|id| {
                let rule =
                    self.call("ec2", &format!("DescribeSecurityGroupRules SecurityGroupRuleId.1={id}"));
                let bound = |name| rule.one(name).parse::<i32>().unwrap();
                rule.all("referencedGroupInfo/groupId") == [from]
                    && (rule.one("ipProtocol") == "-1"
                        || rule.one("ipProtocol") == protocol
                            && (bound("fromPort")..=bound("toPort")).contains(&port))
            })
        };
        for (from, to) in groups.iter().flat_map(|from| groups.iter().map(move |to| (from, to))) {
            assert!(passes(from, to, "udp", 8472) && passes(from, to, "tcp", 10250), "VXLAN and the kubelet");
            assert!(passes(from, to, "tcp", 4240) && passes(from, to, "icmp", -1), "Cilium's health checks");
            assert_eq!(passes(from, to, "tcp", 22), (from, to) != (&groups[1], &groups[0]), "SSH");
        }
    }

    fn workers(&self) -> BTreeSet<(String, String)> {
        let ids = self.call("autoscaling", "DescribeAutoScalingGroups").all("Instances/member/InstanceId");
        let address = |id: &str| {
            let instance = self.call("ec2", &format!("DescribeInstances InstanceId.1={id}"));
            instance.one("instancesSet/item/privateIpAddress")
        };
        ids.into_iter().map(|id| (id.clone(), address(&id))).collect()
    }

    fn user_data(&self, _: &str) -> String {
        let groups = self.call("autoscaling", "DescribeAutoScalingGroups");
        let [id, version] = ["LaunchTemplateId", "Version"]
            .map(|field| groups.one(&format!("AutoScalingGroups/member/LaunchTemplate/{field}")));
        let call =
            format!("DescribeLaunchTemplateVersions LaunchTemplateId={id} LaunchTemplateVersion.1={version}");
        decoded(&self.call("ec2", &call).one("userData"))
    }

    fn stop(&self, worker: &str) {
        self.call("ec2", &format!("StopInstances InstanceId.1={worker}"));
    }
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn on_aws() {
    new_user_data_reaches_only_new_workers(&Site::new(Engine::Tofu));
}
