# The controllers name their cluster in a tag's key, and IAM has no wildcard or variable for a key. So
# the grants in policies.tf cover every cluster, and these statements take other clusters' resources
# away from the control planes that `var.isolation` lists. One that it does not list loses nothing.
locals {
  callers = [
    for caller in [
      { operator = "StringEquals", key = "aws:Ec2InstanceSourceVpc", values = var.isolation.vpcs },
      { operator = "ArnLike", key = "ec2:SourceInstanceARN", values = formatlist("arn:*:ec2:*:*:instance/%s", var.isolation.instances) },
    ] : { (caller.operator) = { (caller.key) = caller.values } } if length(caller.values) > 0
  ]

  lacks_own_tags = { for name in var.isolation.clusters : "aws:ResourceTag/kubernetes.io/cluster/${name}" => "true" }

  # How to tell that a resource is some cluster's.
  cluster_resources = [
    {
      service = "ec2", types = ["instance/*", "security-group/*"], tag = "cctl:uid", values = {}
    },
    {
      service = "ec2", types = ["volume/*"], tag = "KubernetesCluster"
      values = {
        StringNotEquals = { "aws:ResourceTag/KubernetesCluster" = concat(var.isolation.clusters, var.isolation.volume_owners) }
      }
    },
    {
      service = "ec2", types = ["snapshot/*"], tag = "Name"
      values  = { StringLike = { "aws:ResourceTag/Name" = "*-dynamic-*" } }
    },
    {
      service = "elasticloadbalancing", types = ["*"], tag = "kubernetes.io/service-name", values = {}
    },
  ]

  isolation = flatten([
    for caller in local.callers : [
      for kind in local.cluster_resources : merge(
        {
          Effect   = "Deny"
          Action   = "${kind.service}:*"
          Resource = formatlist("arn:*:${kind.service}:*:*:%s", kind.types)
          Condition = merge(caller, kind.values, {
            Null = merge(local.lacks_own_tags, { "aws:ResourceTag/${kind.tag}" = "false" })
          })
        },
        # A scaling group has the same tags as its nodes.
        [
          for also in ["autoscaling"] : {
            Action   = ["${kind.service}:*", "${also}:*"]
            Resource = concat(formatlist("arn:*:${kind.service}:*:*:%s", kind.types), ["arn:*:${also}:*:*:*"])
          } if local.changes_groups && kind.tag == "cctl:uid"
        ]...
      )
    ]
  ])
}
