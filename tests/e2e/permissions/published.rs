//! The calls of the cloud controller and the EBS disk driver, with the tags that they put on what they make.
//!
//! The actions are those of `docs/prerequisites.md` in cloud-provider-aws v1.36.1, and of
//! `docs/AmazonEBSCSIDriverPolicyV2.json` in aws-ebs-csi-driver v1.64.0. The few that the controller's
//! source calls beyond its policy are here too.

use super::policy::Call;

type Tags = Vec<(String, String)>;

/// A cluster, as IAM sees it.
pub struct Cluster {
    /// With its uid.
    pub name: String,
    pub vpc: String,
    /// One of its control plane.
    pub instance: String,
}

fn ec2(resource: &str) -> String {
    format!("arn:aws:ec2:eu-central-1:123456789012:{resource}")
}

fn balancing(resource: &str) -> String {
    format!("arn:aws:elasticloadbalancing:eu-central-1:123456789012:{resource}")
}

/// `actions` are apart by spaces.
fn calls(service: &str, actions: &str, resource: &str) -> Vec<Call> {
    actions.split_whitespace().map(|action| Call::new(&format!("{service}:{action}"), resource)).collect()
}

fn with(calls: Vec<Call>, key: &str, value: &str) -> Vec<Call> {
    calls.into_iter().map(|call| call.with(key, value)).collect()
}

/// On a resource that has these tags.
fn on(calls: Vec<Call>, tags: &Tags) -> Vec<Call> {
    tags.iter().fold(calls, |calls, (key, value)| with(calls, &format!("aws:ResourceTag/{key}"), value))
}

/// With these tags in the request.
fn setting(calls: Vec<Call>, tags: &Tags) -> Vec<Call> {
    tags.iter().fold(calls, |calls, (key, value)| {
        with(with(calls, &format!("aws:RequestTag/{key}"), value), "aws:TagKeys", key)
    })
}

fn tag(key: &str, value: &str) -> Tags {
    vec![(key.to_owned(), value.to_owned())]
}

const KEY: &str = "arn:aws:kms:eu-central-1:123456789012:key/1";

impl Cluster {
    /// The call as this cluster's control plane makes it.
    pub fn makes(&self, call: &Call) -> Call {
        call.clone()
            .with("aws:RequestedRegion", "eu-central-1")
            .with("aws:Ec2InstanceSourceVpc", &self.vpc)
            .with("ec2:SourceInstanceARN", &ec2(&format!("instance/{}", self.instance)))
    }

    fn tags(&self, others: &[(&str, &str)]) -> Tags {
        let own = tag(&format!("kubernetes.io/cluster/{}", self.name), "owned");
        own.into_iter().chain(others.iter().flat_map(|(key, value)| tag(key, value))).collect()
    }

    fn template_tags(&self) -> Tags {
        self.tags(&[("cctl:uid", self.name.rsplit('-').next().unwrap())])
    }

    pub fn volume_tags(&self) -> Tags {
        self.tags(&[("ebs.csi.aws.com/cluster", "true"), ("KubernetesCluster", &self.name)])
    }

    fn snapshot_tags(&self) -> Tags {
        self.tags(&[
            ("ebs.csi.aws.com/cluster", "true"),
            ("Name", &format!("{}-dynamic-snapshot-1", self.name)),
        ])
    }

    fn service_tags(&self) -> Tags {
        self.tags(&[("kubernetes.io/service-name", "default/web")])
    }

    /// Those that read, or make something new.
    pub fn calls_on_nothing(&self) -> Vec<Call> {
        let reads = "DescribeAvailabilityZones DescribeInstanceTopology DescribeInstanceTypes DescribeInstances \
            DescribeRegions DescribeRouteTables DescribeSecurityGroups DescribeSnapshots DescribeSubnets \
            DescribeVolumeStatus DescribeVolumes DescribeVolumesModifications DescribeVpcs";
        let balancer_reads = "DescribeListeners DescribeLoadBalancerAttributes DescribeLoadBalancerPolicies \
            DescribeLoadBalancers DescribeTargetGroupAttributes DescribeTargetGroups DescribeTargetHealth";
        let mut all = [
            calls("ec2", reads, "*"),
            calls("elasticloadbalancing", balancer_reads, "*"),
            calls("autoscaling", "DescribeAutoScalingGroups", "*"),
            on(
                calls("ec2", "CreateSecurityGroup", &ec2(&format!("vpc/{}", self.vpc))),
                &self.template_tags(),
            ),
        ]
        .concat();
        for (action, kind, tags) in [
            ("CreateSecurityGroup", "security-group/*", self.tags(&[])),
            ("CreateVolume", "volume/*", self.volume_tags()),
            ("CopyVolumes", "volume/*", self.volume_tags()),
            ("CreateSnapshot", "snapshot/*", self.snapshot_tags()),
        ] {
            let tagging = with(calls("ec2", "CreateTags", &ec2(kind)), "ec2:CreateAction", action);
            all.extend(setting([calls("ec2", action, &ec2(kind)), tagging].concat(), &tags));
        }
        for (action, kind) in
            [("CreateLoadBalancer", "loadbalancer/a1"), ("CreateTargetGroup", "targetgroup/k8s/*")]
        {
            let [making, tagging] =
                [action, "AddTags"].map(|own| calls("elasticloadbalancing", own, &balancing(kind)));
            let tagging = with(tagging, "elasticloadbalancing:CreateAction", action);
            all.extend(setting([making, tagging].concat(), &self.service_tags()));
        }
        let service = "elasticloadbalancing.amazonaws.com";
        let role = format!(
            "arn:aws:iam::123456789012:role/aws-service-role/{service}/AWSServiceRoleForElasticLoadBalancing"
        );
        all.extend(with(calls("iam", "CreateServiceLinkedRole", &role), "iam:AWSServiceName", service));
        let grant = with(calls("kms", "CreateGrant", KEY), "kms:GrantIsForAWSResource", "true");
        let keys =
            [calls("kms", "Decrypt DescribeKey GenerateDataKeyWithoutPlaintext ReEncryptFrom", KEY), grant];
        all.extend(with(keys.concat(), "kms:ViaService", "ec2.eu-central-1.amazonaws.com"));
        all
    }

    pub fn calls_on_volumes(&self) -> Vec<Call> {
        let volume = ec2("volume/vol-1");
        let uses = calls(
            "ec2",
            "AttachVolume CopyVolumes CreateSnapshot DeleteVolume DetachVolume ModifyVolume",
            &volume,
        );
        let retags = setting(calls("ec2", "CreateTags DeleteTags", &volume), &tag("team", "data"));
        on([uses, retags].concat(), &self.volume_tags())
    }

    /// On its snapshots, nodes, security groups and load balancers.
    pub fn calls_on_the_rest(&self) -> Vec<Call> {
        let snapshots = "CreateVolume DeleteSnapshot EnableFastSnapshotRestores LockSnapshot";
        let groups =
            "AuthorizeSecurityGroupIngress CreateTags DeleteSecurityGroup RevokeSecurityGroupIngress";
        let groups = with(
            calls("ec2", groups, &ec2("security-group/sg-1")),
            "ec2:Vpc",
            &ec2(&format!("vpc/{}", self.vpc)),
        );
        let balancers = "AddTags ApplySecurityGroupsToLoadBalancer AttachLoadBalancerToSubnets ConfigureHealthCheck \
            CreateListener CreateLoadBalancerListeners CreateLoadBalancerPolicy DeleteLoadBalancer \
            DeleteLoadBalancerListeners DeregisterInstancesFromLoadBalancer DetachLoadBalancerFromSubnets \
            ModifyLoadBalancerAttributes RegisterInstancesWithLoadBalancer SetLoadBalancerPoliciesForBackendServer \
            SetLoadBalancerPoliciesOfListener";
        let targets = "DeleteTargetGroup DeregisterTargets ModifyTargetGroup ModifyTargetGroupAttributes RegisterTargets";
        let services = [
            calls("elasticloadbalancing", balancers, &balancing("loadbalancer/a1")),
            calls("elasticloadbalancing", "DeleteListener ModifyListener", &balancing("listener/net/a1/1/1")),
            calls("elasticloadbalancing", targets, &balancing("targetgroup/k8s/1")),
        ];
        [
            on(calls("ec2", snapshots, &ec2("snapshot/snap-1")), &self.snapshot_tags()),
            on(calls("ec2", "AttachVolume DetachVolume", &ec2("instance/i-1")), &self.template_tags()),
            on(groups, &self.template_tags()),
            on(services.concat(), &self.service_tags()),
        ]
        .concat()
    }

    /// Those with which the cluster autoscaler 1.34 changes a group.
    pub fn calls_on_scaling_groups(&self, has_autoscaling: bool) -> Vec<Call> {
        let group =
            "arn:aws:autoscaling:eu-central-1:123456789012:autoScalingGroup:1:autoScalingGroupName/workers";
        let mut tags = self.template_tags();
        if has_autoscaling {
            tags.extend(tag("k8s.io/cluster-autoscaler/enabled", "true"));
        }
        on(calls("autoscaling", "SetDesiredCapacity TerminateInstanceInAutoScalingGroup", group), &tags)
    }

    /// Those that the role must not have even for its own cluster.
    pub fn withheld_calls(&self) -> Vec<Call> {
        let (volume, own) = (ec2("volume/vol-1"), self.template_tags());
        let retag = |key| {
            on(setting(calls("ec2", "CreateTags DeleteTags", &volume), &tag(key, "a")), &self.volume_tags())
        };
        [
            // The controller's policy has these for routes, which cctl turns off, and for code that it has dropped.
            on(calls("ec2", "CreateRoute DeleteRoute", &ec2("route-table/rtb-1")), &own),
            on(calls("ec2", "ModifyInstanceAttribute", &ec2("instance/i-1")), &own),
            calls("autoscaling", "DescribeLaunchConfigurations DescribeTags", "*"),
            // A node's root disk, and the API's load balancer.
            on(
                setting(
                    calls("ec2", "AttachVolume CreateSnapshot DetachVolume", &volume),
                    &self.snapshot_tags(),
                ),
                &own,
            ),
            on(
                calls("elasticloadbalancing", "DeleteLoadBalancer", &balancing("loadbalancer/net/api/1")),
                &own,
            ),
            // The tags that say whose a volume is.
            on(calls("ec2", "DeleteTags", &volume), &self.volume_tags()),
            retag("KubernetesCluster"),
            retag("kubernetes.io/cluster/other-ffffffff"),
            calls("kms", "CreateGrant Decrypt", KEY),
        ]
        .concat()
    }
}

/// Those of the kubelet's credential provider for ECR.
pub fn image_pulls() -> Vec<Call> {
    let repository = "arn:aws:ecr:eu-west-1:123456789012:repository/app";
    let pulls = calls("ecr", "BatchCheckLayerAvailability BatchGetImage GetDownloadUrlForLayer", repository);
    [calls("ecr", "GetAuthorizationToken", "*"), pulls].concat()
}
