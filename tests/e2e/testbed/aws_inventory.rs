//! All that moto holds, whatever its tags. It shares no code with cctl's own search.

use super::{Aws, Inventory};

const LIVE: &str = "Filter.1.Name=instance-state-name Filter.1.Value.1=running Filter.1.Value.2=pending Filter.1.Value.3=stopped";

const KINDS: &[(&str, &str, &str, &str)] = &[
    ("address", "ec2", "DescribeAddresses", "addressesSet/item/allocationId"),
    ("classic balancer", "elb", "DescribeLoadBalancers", "member/LoadBalancerName"),
    ("instance", "ec2", "DescribeInstances", "instancesSet/item/instanceId"),
    // moto keeps the interface of a deleted NAT gateway for ever, so only tagged ones count.
    (
        "interface",
        "ec2",
        "DescribeNetworkInterfaces Filter.1.Name=tag-key Filter.1.Value.1=cluster.k8s.amazonaws.com/name",
        "networkInterfaceSet/item/networkInterfaceId",
    ),
    ("internet gateway", "ec2", "DescribeInternetGateways", "item/internetGatewayId"),
    ("launch template", "ec2", "DescribeLaunchTemplates", "item/launchTemplateId"),
    ("load balancer", "elbv2", "DescribeLoadBalancers", "member/LoadBalancerArn"),
    (
        "nat gateway",
        "ec2",
        "DescribeNatGateways Filter.1.Name=state Filter.1.Value.1=available",
        "item/natGatewayId",
    ),
    ("oidc provider", "iam", "ListOpenIDConnectProviders", "member/Arn"),
    ("profile", "iam", "ListInstanceProfiles", "member/InstanceProfileName"),
    ("role", "iam", "ListRoles", "member/RoleName"),
    ("route table", "ec2", "DescribeRouteTables", "routeTableSet/item/routeTableId"),
    (
        "scaling group",
        "autoscaling",
        "DescribeAutoScalingGroups",
        "AutoScalingGroups/member/AutoScalingGroupName",
    ),
    ("security group", "ec2", "DescribeSecurityGroups", "securityGroupInfo/item/groupId"),
    (
        "snapshot",
        "ec2",
        "DescribeSnapshots Filter.1.Name=volume-size Filter.1.Value.1=1",
        "snapshotSet/item/snapshotId",
    ),
    ("subnet", "ec2", "DescribeSubnets", "subnetSet/item/subnetId"),
    ("target group", "elbv2", "DescribeTargetGroups", "member/TargetGroupArn"),
    // moto gives each worker a second root volume, of 8 GiB, and forgets it.
    (
        "volume",
        "ec2",
        "DescribeVolumes Filter.1.Name=size Filter.1.Value.1=1 Filter.1.Value.2=30",
        "volumeSet/item/volumeId",
    ),
    ("vpc", "ec2", "DescribeVpcs", "vpcSet/item/vpcId"),
];

/// Ids by kind. A kind of which there is nothing is absent.
impl Inventory {
    pub fn count(&self, kind: &str) -> usize {
        assert!(KINDS.iter().any(|known| known.0 == kind), "unknown kind {kind}");
        self.ids(kind).len()
    }

    /// Fails unless this is exactly one cluster of this shape.
    #[track_caller]
    pub fn assert_is_cluster(&self, zones: usize, worker_groups: usize, nodes: usize) {
        let expected = [
            ("vpc", 1),
            ("internet gateway", 1),
            ("subnet", 2 * zones),
            ("address", zones),
            ("nat gateway", zones),
            // The VPC's own table and group are among these.
            ("route table", zones + 2),
            ("security group", 4),
            ("load balancer", 1),
            ("target group", 2),
            ("launch template", worker_groups),
            ("scaling group", worker_groups),
            ("instance", nodes),
            ("volume", nodes),
        ];
        assert_eq!(expected.map(|(kind, _)| (kind, self.count(kind))), expected, "{self:#?}");
    }
}

impl Aws {
    pub(super) fn take_inventory(&self) -> Inventory {
        let listed = KINDS.iter().flat_map(|(kind, service, call, path)| {
            let filter = if *kind == "instance" { LIVE } else { "" };
            self.call(service, &format!("{call} {filter}")).all(path).into_iter().map(|id| (*kind, id))
        });
        listed.collect()
    }
}
