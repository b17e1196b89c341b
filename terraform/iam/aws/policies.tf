locals {
  ec2 = "arn:${data.aws_partition.this.partition}:ec2:${var.region}:*"
  elb = "arn:${data.aws_partition.this.partition}:elasticloadbalancing:${var.region}:*"

  # IAM fills this in with the VPC of the node that calls, so no cluster need exist yet.
  own_vpc = "${local.ec2}:vpc/$${aws:Ec2InstanceSourceVpc}"

  in_region  = { StringEquals = { "aws:RequestedRegion" = var.region } }
  in_own_vpc = { ArnLike = { "ec2:Vpc" = local.own_vpc } }

  cloud_controller = [
    {
      Sid = "Look"
      Action = [
        "autoscaling:DescribeAutoScalingGroups", "ec2:DescribeAvailabilityZones", "ec2:DescribeInstanceTopology",
        "ec2:DescribeInstances", "ec2:DescribeRegions", "ec2:DescribeRouteTables", "ec2:DescribeSecurityGroups",
        "ec2:DescribeSubnets", "ec2:DescribeVpcs", "elasticloadbalancing:Describe*",
      ]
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

  # The driver puts `ebs.csi.aws.com/cluster` on each volume and snapshot that it makes.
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
    {
      Sid       = "MakeDisks"
      Action    = ["ec2:CreateSnapshot", "ec2:CreateVolume"]
      Resource  = ["${local.ec2}:volume/*", "${local.ec2}:snapshot/*"]
      Condition = { StringEquals = { "aws:RequestTag/ebs.csi.aws.com/cluster" = "true" } }
    },
    {
      Sid       = "TagNewDisks"
      Action    = "ec2:CreateTags"
      Resource  = ["${local.ec2}:volume/*", "${local.ec2}:snapshot/*"]
      Condition = { StringEquals = { "ec2:CreateAction" = ["CreateSnapshot", "CreateVolume"] } }
    },
    {
      Sid = "UseTheDriversDisks"
      Action = [
        "ec2:AttachVolume", "ec2:CreateSnapshot", "ec2:CreateVolume", "ec2:DeleteSnapshot", "ec2:DeleteVolume",
        "ec2:DetachVolume", "ec2:ModifyVolume",
      ]
      Resource  = ["${local.ec2}:volume/*", "${local.ec2}:snapshot/*"]
      Condition = { StringEquals = { "aws:ResourceTag/ebs.csi.aws.com/cluster" = "true" } }
    },
    {
      Sid       = "AttachToNodes"
      Action    = ["ec2:AttachVolume", "ec2:DetachVolume"]
      Resource  = "${local.ec2}:instance/*"
      Condition = { Null = { "aws:ResourceTag/cctl:uid" = "false" } }
    },
  ]

  image_pull = [
    { Sid = "LogIn", Action = "ecr:GetAuthorizationToken", Resource = "*" },
    {
      Sid      = "Pull"
      Action   = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
      Resource = "arn:${data.aws_partition.this.partition}:ecr:*:*:repository/*"
    },
  ]

  # Both controllers run on the control plane, so workers may only pull images.
  statements = {
    "control-plane/cloud-controller" = local.cloud_controller
    "control-plane/disk-driver"      = local.disk_driver
    "control-plane/image-pull"       = local.image_pull
    "worker/image-pull"              = local.image_pull
  }

  policies = {
    for key, statements in local.statements : key => {
      role = dirname(key)
      name = basename(key)
      document = jsonencode({
        Version   = "2012-10-17"
        Statement = [for statement in statements : merge(statement, { Effect = "Allow" })]
      })
    }
  }
}
