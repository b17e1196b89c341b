mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws-us-gov" }
  }
}

mock_provider "time" {}

variables {
  region      = "us-gov-west-1"
  name_prefix = "demo"
  isolation   = { clusters = ["a"], vpcs = ["v"] }
}

run "by_default" {
  command = plan

  assert {
    condition     = !anytrue([for policy in aws_iam_role_policy.nodes : can(regex("autoscaling:[^D]", policy.policy))])
    error_message = "A role can resize groups although none has autoscaling."
  }
}

run "with_the_autoscaler" {
  command = plan

  variables {
    autoscaler = true
  }

  assert {
    condition     = strcontains(aws_iam_role_policy.nodes["control-plane/autoscaler"].policy, "autoscaling:SetDesiredCapacity") && strcontains(aws_iam_role_policy.nodes["control-plane/isolation"].policy, "autoscaling:*")
    error_message = "The role cannot resize its own groups, or can resize another cluster's."
  }

  assert {
    condition     = sum([for key, policy in aws_iam_role_policy.nodes : length(policy.policy) if can(regex("^control-plane/[^i]|plane/image", key))]) <= 6200
    error_message = "The grants leave the isolation less than the room that cctl counts on."
  }

  assert {
    condition     = length(aws_iam_role_policy.nodes["control-plane/isolation"].policy) <= 1000 + 4 * (50 + 4) + 4
    error_message = "The isolation is longer than cctl works out."
  }
}

run "with_repairs" {
  command = plan

  variables {
    auto_repair = true
  }

  assert {
    condition     = jsondecode(aws_iam_role_policy.nodes["control-plane/autoscaler"].policy).Statement[0].Action == ["autoscaling:TerminateInstanceInAutoScalingGroup"]
    error_message = "The role cannot replace a worker, or can do more."
  }

  assert {
    condition     = !strcontains(aws_iam_role_policy.nodes["control-plane/autoscaler"].policy, "cluster-autoscaler") && strcontains(aws_iam_role_policy.nodes["control-plane/isolation"].policy, "autoscaling:*")
    error_message = "The role cannot repair a group without autoscaling, or can repair another cluster's."
  }
}
