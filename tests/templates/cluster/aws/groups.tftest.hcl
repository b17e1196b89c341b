mock_provider "aws" {
  mock_data "aws_subnet" {
    defaults = { availability_zone = "eu-central-1a", cidr_block = "172.20.1.0/24" }
  }

  mock_data "aws_vpc" {
    defaults = { cidr_block_associations = [{ association_id = "a", cidr_block = "172.20.0.0/16", state = "associated" }] }
  }
}

variables {
  name                               = "demo"
  uid                                = "0a1b2c3d"
  region                             = "eu-central-1"
  zone                               = "eu-central-1a"
  ami                                = "ami-0123456789abcdef0"
  iam_instance_profile_control_plane = "nodes"
  iam_instance_profile_worker_nodes  = "nodes"
  existing_network                   = { id = "vpc-01234567", subnets = ["subnet-01234567"] }
  internal_load_balancer             = true
  kubernetes = {
    version = "1.34.3"
    groups = {
      gpu = {
        gpu    = true
        labels = { "cctl/revision" = "abc", "example.com/my_team" = "ml" }
        taints = [{ key = "nvidia.com/gpu", value = "present", effect = "NoSchedule" }, { key = "nvidia.com/gpu", effect = "NoExecute" }]
      }
    }
  }
  node_credentials = { ca_hash = "sha256:00", join_token = "abcdef.0123456789abcdef", control_plane_proof = "a", worker_proof = "b" }
  node_groups = {
    main  = { role = "control-plane", initial_count = 1, instance_type = "m6i.large", disk_size = 30, disk_iops = 5000, tags = { team = "core" } }
    plain = { role = "worker", initial_count = 1, instance_type = "m6i.large", disk_size = 30, spot = true, identity = "theirs" }
    gpu   = { role = "worker", initial_count = 0, instance_type = "g5.xlarge", disk_size = 100, autoscaling = { min = 0, max = 2 } }
    batch = {
      id      = "b47c40", role = "worker", initial_count = 3, instance_type = "m6i.large", disk_size = 30, disk_iops = 4000, disk_throughput = 250
      spot    = true, instance_types = ["m6i.large", "m6a.large"], on_demand_base = 1
      subnets = ["subnet-76543210"], policies = ["arn:aws:iam::aws:policy/A"], tags = { team = "batch" }
    }
  }
}

run "spot_capacity_is_asked_for_in_one_place" {
  command = plan

  assert {
    condition     = [for key in ["plain", "batch"] : length(aws_launch_template.workers[key].instance_market_options)] == [1, 0] && length(aws_autoscaling_group.workers["plain"].mixed_instances_policy) == 0
    error_message = "A plain spot group has changed, or a mixed one has a template that AWS refuses."
  }

  assert {
    condition     = aws_autoscaling_group.workers["batch"].mixed_instances_policy[0].launch_template[0].override[*].instance_type == tolist(["m6i.large", "m6a.large"])
    error_message = "The group lacks a type."
  }

  assert {
    condition     = [for key in ["batch", "gpu"] : [for one in aws_autoscaling_group.workers[key].mixed_instances_policy[0].instances_distribution : [one.on_demand_base_capacity, one.on_demand_percentage_above_base_capacity]][0]] == [[1, 0], [0, 100]]
    error_message = "A group buys other capacity than it was asked to."
  }
}

run "each_group_has_only_what_is_its_own" {
  command = plan

  assert {
    condition     = [for key in ["batch", "gpu", "plain"] : aws_launch_template.workers[key].iam_instance_profile[0].name] == ["demo-0a1b2c3d-worker-b47c40", "nodes", "theirs"]
    error_message = "A group runs as another's identity."
  }

  assert {
    condition     = keys(aws_iam_role_policy_attachment.groups) == ["b47c40/arn:aws:iam::aws:policy/A"] && aws_iam_role.groups["b47c40"].path == "/cctl/0a1b2c3d/groups/"
    error_message = "The role lacks its policy, or cctl would not find it."
  }

  assert {
    condition     = aws_autoscaling_group.workers["batch"].vpc_zone_identifier == toset(["subnet-76543210"]) && aws_autoscaling_group.workers["plain"].vpc_zone_identifier == toset(["subnet-01234567"])
    error_message = "A group is in another's subnet."
  }

  assert {
    condition     = aws_launch_template.workers["batch"].block_device_mappings[0].ebs[0].throughput == 250 && aws_instance.control_plane["main-0"].root_block_device[0].iops == 5000
    error_message = "A disk lacks its performance."
  }

  assert {
    condition     = aws_launch_template.workers["batch"].tag_specifications[0].tags.team == "batch" && aws_instance.control_plane["main-0"].tags.team == "core" && !contains(keys(aws_launch_template.workers["plain"].tags), "team")
    error_message = "A tag is missing, or on another group."
  }
}

run "the_autoscaler_can_start_the_first_node" {
  command = plan

  assert {
    condition = { for tag in aws_autoscaling_group.workers["gpu"].tag : trimprefix(tag.key, "k8s.io/cluster-autoscaler/node-template/") => tag.value if strcontains(tag.key, "node-template") && !tag.propagate_at_launch } == {
      "label/example.com/my_team"   = "ml"
      "resources/ephemeral-storage" = "80Gi"
      "taint/nvidia.com/gpu"        = "present:NoSchedule"
    }
    error_message = "The node template is not that of the nodes."
  }

  assert {
    condition     = module.cluster.node_templates["gpu"].gpu && !module.cluster.node_templates["plain"].gpu
    error_message = "The wrong group has a GPU."
  }
}
