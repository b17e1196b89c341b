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

run "without_a_key" {
  command = plan

  assert {
    condition     = aws_launch_template.workers["work"].block_device_mappings[0].ebs[0].kms_key_id == null
    error_message = "The workers have a key that nobody named."
  }
}

run "a_new_key_reaches_the_workers_and_each_node_in_its_turn" {
  command = plan

  variables {
    disk_encryption_key = "arn:aws:kms:eu-central-1:123456789012:key/new"
    node_overrides      = { main-1 = { disk_encryption_key = "arn:aws:kms:eu-central-1:123456789012:key/old" } }
  }

  assert {
    condition     = [for node in aws_instance.control_plane : basename(node.root_block_device[0].kms_key_id)] == ["new", "old", "new"]
    error_message = "Only the nodes without an override may have the new key."
  }

  assert {
    condition     = aws_launch_template.workers["work"].block_device_mappings[0].ebs[0].kms_key_id == var.disk_encryption_key
    error_message = "The workers lack the key."
  }
}

run "an_alias_is_refused" {
  command = plan

  variables {
    disk_encryption_key = "arn:aws:kms:eu-central-1:123456789012:alias/disks"
  }

  expect_failures = [var.disk_encryption_key]
}
