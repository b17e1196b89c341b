//! A node group's own keys, on servers that boot no node. Each target runs the same scenarios.

use std::collections::BTreeMap;

use crate::joining::add_kubernetes;
use crate::permissions::aws_user::{CLUSTER, GROUP_POLICIES, with_only};
use crate::production::{Network, make_network};
use crate::testbed::{Cloud, Engine, Site, scenarios, test_template};
use crate::workload_identity::aws::create_policy;
use crate::workload_identity::{apply, lose_state};

/// Takes a group `batch` from its first keys to its second, and removes the cluster. `look` checks the cloud after
/// each, and gets 0 or 1. The config must end with its groups, and is as it was afterwards. Returns the workspace
/// that has been rebuilt on the way.
pub fn keys_are_created_attached_changed_and_removed<C: Cloud>(
    site: &Site<C>,
    keys: [&str; 2],
    look: impl Fn(usize),
) -> Site<C> {
    let config = site.config();
    site.append(&format!("  batch: {{ role: worker, count: 2, {} }}", keys[0]));
    site.ok("create --dry-run").says("nodeGroups.batch.securityGroups");
    scenarios::create(site);
    look(0);

    let runner = scenarios::attach(site);
    scenarios::change(&runner, keys[0], keys[1]);
    look(1);

    lose_state(&runner);
    runner.ok("terminate --yes");
    runner.assert_nothing_is_left();
    runner.write_config(&config);
    runner
}

/// `template` gives what the cloud tells the autoscaler of the group `gpu`, as one text.
pub fn an_empty_gpu_group_is_described_to_the_autoscaler(
    site: &Site<impl Cloud>,
    instance_type: &str,
    template: impl Fn() -> String,
) {
    let keys = "autoscaling: { min: 0, max: 2 }, labels: { team: vision }";
    site.append(&format!("  gpu: {{ role: worker, count: 0, instanceType: {instance_type}, {keys} }}"));
    add_kubernetes(site);
    apply(site, "create");
    for part in ["gpu.present", "present:NoSchedule", "vision"] {
        assert!(template().contains(part), "{part} is not in {}", template());
    }

    site.edit("{ team: vision }", "{}");
    apply(site, "upgrade apply");
    assert!(template().contains("gpu.present") && !template().contains("vision"), "{}", template());

    site.ok("terminate --yes");
    site.assert_nothing_is_left();
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn the_roles_on_aws_have_room_for_the_autoscaler() {
    test_template(Engine::Terraform, "iam", "aws");
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn on_aws() {
    let mut site = Site::new(Engine::Tofu);
    let (aws, Network { vpc, private: [own, others], .. }) = (site.cloud.clone(), make_network(&mut site));
    let firewalls = ["first", "second"].map(|name| {
        aws.call("ec2", &format!("CreateSecurityGroup GroupName={name} GroupDescription={name} VpcId={vpc}"))
            .one("groupId")
    });
    let policies = ["first", "second"].map(|name| create_policy(&aws, name));
    site.reset_baseline();
    let network =
        format!("network: {{ existing: {{ id: {vpc}, subnets: [{own}] }}, internalLoadBalancer: true }}");
    site.edit("nodeGroups:", &format!("{network}\nnodeGroups:"));
    let (types, iops, tags) = (["m6a.large", "m5.large"], ["4000", "5000"], ["team: a, old: b", "team: c"]);
    let keys = [0, 1].map(|at| {
        format!(
            "spot: true, instanceTypes: [m6i.large, {}], onDemandBase: 1, diskIops: {}, diskThroughput: 250, \
             subnets: [{others}], securityGroups: [{}], policies: ['{}'], tags: {{ {} }}",
            types[at],
            iops[at],
            firewalls[..=at].join(", "),
            policies[at],
            tags[at]
        )
    });
    let group = |key: &str| {
        let filter =
            format!("Filters.member.1.Name=tag:cctl:node-group Filters.member.1.Values.member.1={key}");
        aws.call("autoscaling", &format!("DescribeAutoScalingGroups {filter}"))
    };
    let tags_of = |key: &str| {
        let described = group(key);
        BTreeMap::from_iter(
            described.all("Tags/member/Key").into_iter().zip(described.all("Tags/member/Value")),
        )
    };
    let look = |at: usize| {
        let (batch, tags) = (group("batch"), tags_of("batch"));
        assert_eq!(batch.all("Overrides/member/InstanceType"), ["m6i.large", types[at]]);
        assert_eq!(
            [batch.one("OnDemandBaseCapacity"), batch.one("SpotAllocationStrategy")],
            ["1", "price-capacity-optimized"]
        );
        assert_eq!(batch.one("VPCZoneIdentifier"), others);
        assert_eq!((tags["team"].as_str(), tags.contains_key("old")), [("a", true), ("c", false)][at]);

        let name = batch.one("AutoScalingGroupName");
        let template = aws.call(
            "ec2",
            &format!(
                "DescribeLaunchTemplateVersions LaunchTemplateName={name} LaunchTemplateVersion.1=$Latest"
            ),
        );
        assert_eq!([template.one("ebs/iops"), template.one("ebs/throughput")], [iops[at], "250"]);
        let groups = template.all("securityGroupIdSet/item");
        assert!(groups.len() == 2 + at && groups.contains(&firewalls[at]), "{groups:?}");
        assert_eq!(template.one("iamInstanceProfile/name"), name);
        let attached = aws.call("iam", &format!("ListAttachedRolePolicies RoleName={name}")).all("PolicyArn");
        assert_eq!(attached, [policies[at].as_str()]);
    };

    let mut runner = None;
    with_only(&site, &[CLUSTER, &[GROUP_POLICIES]].concat(), || {
        runner = Some(keys_are_created_attached_changed_and_removed(&site, [&keys[0], &keys[1]], look));
    });

    aws.calm();
    an_empty_gpu_group_is_described_to_the_autoscaler(&runner.unwrap(), "g4dn.xlarge", || {
        format!("{:?}", tags_of("gpu"))
    });
}
