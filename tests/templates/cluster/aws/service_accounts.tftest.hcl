mock_provider "aws" {}

variables {
  name                               = "demo"
  uid                                = "0a1b2c3d"
  region                             = "eu-central-1"
  zone                               = "eu-central-1a"
  ami                                = "ami-0123456789abcdef0"
  iam_instance_profile_control_plane = "nodes"
  iam_instance_profile_worker_nodes  = "nodes"
  node_groups = {
    main = { role = "control-plane", initial_count = 3, instance_type = "m6i.large", disk_size = 30 }
    work = { role = "worker", initial_count = 2, instance_type = "m6i.large", disk_size = 30 }
  }
}

run "without_accounts" {
  command = plan

  assert {
    condition     = length(aws_s3_bucket.issuer) + length(aws_iam_openid_connect_provider.issuer) == 0 && output.workload_identity == null
    error_message = "A cluster without service accounts has an issuer."
  }
}

run "each_account_has_a_role_of_its_own" {
  command = plan

  variables {
    name                 = "a-name-of-thirty-two-characters0"
    iam_path             = "/platform/"
    permissions_boundary = "arn:aws:iam::123456789012:policy/boundary"
    service_accounts = {
      "a-long-namespace-b/c" = ["arn:aws:iam::aws:policy/A", "arn:aws:iam::aws:policy/B"]
      "a-long-namespace/b-c" = []
    }
  }

  assert {
    condition     = length(toset([for role in aws_iam_role.service_accounts : role.name if length(role.name) <= 64])) == 2
    error_message = "Two accounts share a role's name, or IAM would refuse one."
  }

  assert {
    condition     = alltrue([for role in aws_iam_role.service_accounts : role.path == "/platform/cctl/0a1b2c3d/" && role.permissions_boundary == var.permissions_boundary])
    error_message = "A role lacks the path by which cctl finds it, or the boundary."
  }

  assert {
    condition     = length(aws_iam_role_policy_attachment.service_accounts) == 2 && aws_s3_bucket.issuer["this"].bucket == "cctl-0a1b2c3d-issuer"
    error_message = "A policy is not attached, or the bucket is not the one that the tokens name."
  }
}
