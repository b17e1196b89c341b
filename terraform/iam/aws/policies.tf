locals {
  ec2 = "arn:${data.aws_partition.this.partition}:ec2:${var.region}:*"
  kms = "arn:${data.aws_partition.this.partition}:kms:${var.region}:*"
  elb = "arn:${data.aws_partition.this.partition}:elasticloadbalancing:${var.region}:*"

  # IAM fills this in with the VPC of the node that calls, so no cluster need exist yet.
  own_vpc = "${local.ec2}:vpc/$${aws:Ec2InstanceSourceVpc}"

  in_region  = { StringEquals = { "aws:RequestedRegion" = var.region } }
  in_own_vpc = { ArnLike = { "ec2:Vpc" = local.own_vpc } }

  # The driver puts `ebs.csi.aws.com/cluster` on each volume and snapshot that it makes.
  tagged_as_drivers = { StringEquals = { "aws:RequestTag/ebs.csi.aws.com/cluster" = "true" } }
  is_drivers        = { StringEquals = { "aws:ResourceTag/ebs.csi.aws.com/cluster" = "true" } }

  # What follows the region differs between partitions.
  through_ec2 = { StringLike = { "kms:ViaService" = "ec2.${var.region}.*" } }

  cloud_controller = [
    {
      Sid = "Look"
      Action = concat(var.autoscaler ? ["autoscaling:DescribeScalingActivities"] : [], [
        "autoscaling:DescribeAutoScalingGroups", "ec2:DescribeAvailabilityZones", "ec2:DescribeInstanceTopology",
        "ec2:DescribeInstances", "ec2:DescribeRegions", "ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets", "ec2:DescribeVpcs", "elasticloadbalancing:Describe*",
      ])
      Resource  = "*"
      Condition = local.in_region
    },
    {
      Sid      = "MakeSecurityGroupsInOwnVpc"
      Action   = "ec2:CreateSecurityGroup"
      Resource = [local.own_vpc, "${local.ec2}:security-group/*"]
    },
    {
      Sid       = "TagNewSecurityGroups"
      Action    = "ec2:CreateTags"
      Resource  = "${local.ec2}:security-group/*"
      Condition = { StringEquals = { "ec2:CreateAction" = "CreateSecurityGroup" } }
    },
    {
      Sid = "ChangeSecurityGroupsInOwnVpc"
      Action = [
        "ec2:AuthorizeSecurityGroupIngress", "ec2:CreateTags", "ec2:DeleteSecurityGroup", "ec2:RevokeSecurityGroupIngress",
      ]
      Resource  = "${local.ec2}:security-group/*"
      Condition = local.in_own_vpc
    },
    {
      Sid       = "MakeServiceLoadBalancers"
      Action    = ["elasticloadbalancing:CreateLoadBalancer", "elasticloadbalancing:CreateTargetGroup"]
      Resource  = "${local.elb}:*"
      Condition = { Null = { "aws:RequestTag/kubernetes.io/service-name" = "false" } }
    },
    {
      Sid       = "TagNewLoadBalancers"
      Action    = "elasticloadbalancing:AddTags"
      Resource  = "${local.elb}:*"
      Condition = { Null = { "elasticloadbalancing:CreateAction" = "false" } }
    },
    {
      Sid = "ChangeServiceLoadBalancers"
      Action = [
        for action in [
          "AddTags", "ApplySecurityGroupsToLoadBalancer", "AttachLoadBalancerToSubnets", "ConfigureHealthCheck",
          "CreateListener", "CreateLoadBalancerListeners", "CreateLoadBalancerPolicy", "DeleteListener",
          "DeleteLoadBalancer", "DeleteLoadBalancerListeners", "DeleteTargetGroup",
          "DeregisterInstancesFromLoadBalancer", "DeregisterTargets", "DetachLoadBalancerFromSubnets",
          "ModifyListener", "ModifyLoadBalancerAttributes", "ModifyTargetGroup", "ModifyTargetGroupAttributes",
          "RegisterInstancesWithLoadBalancer", "RegisterTargets", "SetLoadBalancerPoliciesForBackendServer",
          "SetLoadBalancerPoliciesOfListener",
        ] : "elasticloadbalancing:${action}"
      ]
      Resource  = "${local.elb}:*"
      Condition = { Null = { "aws:ResourceTag/kubernetes.io/service-name" = "false" } }
    },
    {
      Sid       = "LetLoadBalancingMakeItsRole"
      Action    = "iam:CreateServiceLinkedRole"
      Resource  = "arn:${data.aws_partition.this.partition}:iam::*:role/aws-service-role/elasticloadbalancing.amazonaws.com/*"
      Condition = { StringEquals = { "iam:AWSServiceName" = "elasticloadbalancing.amazonaws.com" } }
    },
  ]

  disk_driver = [
    {
      Sid = "Look"
      Action = [
        "ec2:DescribeAvailabilityZones", "ec2:DescribeInstanceTypes", "ec2:DescribeInstances", "ec2:DescribeSnapshots",
        "ec2:DescribeTags", "ec2:DescribeVolumeStatus", "ec2:DescribeVolumes", "ec2:DescribeVolumesModifications",
      ]
      Resource  = "*"
      Condition = local.in_region
    },
    # These calls also name a source, which only `UseTheDriversDisks` is to admit.
    {
      Sid       = "MakeVolumes"
      Action    = ["ec2:CopyVolumes", "ec2:CreateVolume"]
      Resource  = "${local.ec2}:volume/*"
      Condition = local.tagged_as_drivers
    },
    {
      Sid       = "MakeSnapshots"
      Action    = "ec2:CreateSnapshot"
      Resource  = "${local.ec2}:snapshot/*"
      Condition = local.tagged_as_drivers
    },
    {
      Sid       = "TagNewDisks"
      Action    = "ec2:CreateTags"
      Resource  = ["${local.ec2}:volume/*", "${local.ec2}:snapshot/*"]
      Condition = { StringEquals = { "ec2:CreateAction" = ["CopyVolumes", "CreateSnapshot", "CreateVolume"] } }
    },
    {
      Sid = "UseTheDriversDisks"
      Action = [
        "ec2:AttachVolume", "ec2:CopyVolumes", "ec2:CreateSnapshot", "ec2:CreateVolume", "ec2:DeleteSnapshot",
        "ec2:DeleteVolume", "ec2:DetachVolume", "ec2:EnableFastSnapshotRestores", "ec2:LockSnapshot", "ec2:ModifyVolume",
      ]
      Resource  = ["${local.ec2}:volume/*", "${local.ec2}:snapshot/*"]
      Condition = local.is_drivers
    },
    # Not the tags that say whose a volume is. A call that names no tag would remove all.
    {
      Sid      = "RetagTheDriversVolumes"
      Action   = ["ec2:CreateTags", "ec2:DeleteTags"]
      Resource = "${local.ec2}:volume/*"
      Condition = merge(local.is_drivers, {
        Null = { "aws:TagKeys" = "false" }
        "ForAllValues:StringNotLike" = {
          "aws:TagKeys" = ["KubernetesCluster", "cctl:*", "ebs.csi.aws.com/cluster*", "kubernetes.io/cluster/*"]
        }
      })
    },
    {
      Sid       = "AttachToNodes"
      Action    = ["ec2:AttachVolume", "ec2:DetachVolume"]
      Resource  = "${local.ec2}:instance/*"
      Condition = { Null = { "aws:ResourceTag/cctl:uid" = "false" } }
    },
    # For an account's own key, as its default for EBS or in a StorageClass.
    {
      Sid       = "UseKeysThroughEc2"
      Action    = ["kms:Decrypt", "kms:DescribeKey", "kms:GenerateDataKeyWithoutPlaintext", "kms:ReEncrypt*"]
      Resource  = "${local.kms}:key/*"
      Condition = local.through_ec2
    },
    {
      Sid       = "GrantKeysToVolumes"
      Action    = "kms:CreateGrant"
      Resource  = "${local.kms}:key/*"
      Condition = merge(local.through_ec2, { Bool = { "kms:GrantIsForAWSResource" = "true" } })
    },
  ]

  # A repair may concern any group. One without autoscaling still cannot be resized, since its bounds are equal.
  changes_groups = var.autoscaler || var.auto_repair
  group_tags     = concat(["cctl:uid"], var.auto_repair ? [] : ["k8s.io/cluster-autoscaler/enabled"])

  # For the autoscaler and for repairs. What they read is in the other policies.
  autoscaler = [
    {
      Action    = concat(var.autoscaler ? ["autoscaling:SetDesiredCapacity"] : [], ["autoscaling:TerminateInstanceInAutoScalingGroup"])
      Resource  = "arn:${data.aws_partition.this.partition}:autoscaling:${var.region}:*:autoScalingGroup:*"
      Condition = { Null = { for tag in local.group_tags : "aws:ResourceTag/${tag}" => "false" } }
    },
  ]

  # For a credential provider that the user gives to the kubelet. cctl installs none.
  image_pull = [
    { Sid = "LogIn", Action = "ecr:GetAuthorizationToken", Resource = "*" },
    {
      Sid      = "Pull"
      Action   = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
      Resource = "arn:${data.aws_partition.this.partition}:ecr:*:*:repository/*"
    },
  ]

  # All controllers run on the control plane, so workers may only pull images.
  statements = {
    "control-plane/autoscaler"       = [for statement in local.autoscaler : statement if local.changes_groups]
    "control-plane/cloud-controller" = local.cloud_controller
    "control-plane/disk-driver"      = local.disk_driver
    "control-plane/image-pull"       = local.image_pull
    "control-plane/isolation"        = local.isolation
    "worker/image-pull"              = local.image_pull
  }

  policies = {
    for key, statements in local.statements : key => {
      role = dirname(key)
      name = basename(key)
      document = jsonencode({
        Version = "2012-10-17"

        # A role's policies have 10,240 characters in all, so the statements' names make room for the autoscaler.
        Statement = [
          for statement in statements :
          { for name, value in merge({ Effect = "Allow" }, statement) : name => value if name != "Sid" || !local.changes_groups || dirname(key) == "worker" }
        ]
      })
    } if length(statements) > 0
  }
}
