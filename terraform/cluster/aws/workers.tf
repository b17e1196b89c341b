locals {
  worker_tags = {
    for key, group in module.cluster.worker_groups :
    key => merge(local.tags, var.node_groups[key].tags, { "Name" = group.name, "cctl:role" = "worker", "cctl:node-group" = key })
  }

  sizes = {
    for key, group in local.node_groups :
    key => coalesce(group.autoscaling, { min = group.initial_count, max = group.initial_count, started = false })
  }

  # The tags that others have added to a set of tags, by the resource's address. cctl overrides this.
  foreign_tags = {}

  # The cluster autoscaler finds its groups by these.
  autoscaler_tags = {
    "k8s.io/cluster-autoscaler/enabled"       = "true"
    "k8s.io/cluster-autoscaler/${local.name}" = "owned"
  }
}

# A change makes a new version, which only nodes that start later get.
resource "aws_launch_template" "workers" {
  for_each = module.cluster.worker_groups

  name                   = each.value.name
  image_id               = each.value.image
  instance_type          = local.node_groups[each.key].instance_type
  vpc_security_group_ids = concat([aws_security_group.this["worker"].id], var.node_groups[each.key].security_groups)
  user_data              = base64encode(module.cluster.group_user_data[each.key])

  iam_instance_profile {
    name = local.worker_profiles[each.key]
  }

  block_device_mappings {
    device_name = coalesce(local.node_groups[each.key].root_device, var.root_device_name)

    ebs {
      volume_size           = local.node_groups[each.key].disk_size
      volume_type           = local.node_groups[each.key].disk_type
      iops                  = local.node_groups[each.key].disk_iops
      throughput            = local.node_groups[each.key].disk_throughput
      encrypted             = true
      kms_key_id            = var.disk_encryption_key
      delete_on_termination = true
    }
  }

  metadata_options {
    http_endpoint               = "enabled"
    http_tokens                 = "required"
    http_put_response_hop_limit = 1

    # An account's default may turn this on, and EC2 then refuses tag keys that have a slash.
    instance_metadata_tags = "disabled"
  }

  # A mixed instances policy refuses a template that asks for spot capacity itself.
  dynamic "instance_market_options" {
    for_each = local.node_groups[each.key].spot && !local.has_mixed_instances[each.key] ? ["spot"] : []

    content {
      market_type = instance_market_options.value
    }
  }

  dynamic "cpu_options" {
    for_each = var.enable_snp ? ["enabled"] : []

    content {
      amd_sev_snp = cpu_options.value
    }
  }

  dynamic "tag_specifications" {
    for_each = ["volume", "network-interface"]

    content {
      resource_type = tag_specifications.value
      tags          = merge(local.tags, var.node_groups[each.key].tags, { "Name" = each.value.name })
    }
  }

  tags = merge(local.worker_tags[each.key], { "cctl:address" = "aws_launch_template.workers:${each.key}" })
}

resource "aws_autoscaling_group" "workers" {
  for_each = module.cluster.worker_groups

  name = each.value.name
  vpc_zone_identifier = concat(
    [for id in var.node_groups[each.key].subnets : data.aws_subnet.groups[id].id],
    [for zone in local.node_groups[each.key].zones : local.node_subnets[zone] if length(var.node_groups[each.key].subnets) == 0],
  )

  min_size = local.sizes[each.key].min
  max_size = local.sizes[each.key].max

  # Null leaves the live size alone.
  desired_capacity = local.sizes[each.key].started ? null : local.node_groups[each.key].initial_count

  # The provider waits for one exact size, which an autoscaled or a spot group may never have. It ends
  # the wait with AWS's reason if a launch fails meanwhile, and disregards earlier failures.
  wait_for_capacity_timeout = local.node_groups[each.key].autoscaling == null && !local.node_groups[each.key].spot ? "10m" : "0"

  # Rebalancing zones would end nodes without draining them.
  suspended_processes = ["AZRebalance"]

  dynamic "launch_template" {
    for_each = local.has_mixed_instances[each.key] ? [] : ["plain"]

    content {
      id      = aws_launch_template.workers[each.key].id
      version = aws_launch_template.workers[each.key].latest_version
    }
  }

  # Capacity rebalancing stays off, since it would end nodes without a notice.
  dynamic "mixed_instances_policy" {
    for_each = local.has_mixed_instances[each.key] ? [local.node_groups[each.key]] : []
    iterator = group

    content {
      instances_distribution {
        on_demand_allocation_strategy            = "prioritized"
        on_demand_base_capacity                  = group.value.on_demand_base
        on_demand_percentage_above_base_capacity = group.value.spot ? 0 : 100
        spot_allocation_strategy                 = "price-capacity-optimized"
      }

      launch_template {
        launch_template_specification {
          launch_template_id = aws_launch_template.workers[each.key].id
          version            = aws_launch_template.workers[each.key].latest_version
        }

        dynamic "override" {
          for_each = coalescelist(group.value.instance_types, [group.value.instance_type])

          content {
            instance_type = override.value
          }
        }
      }
    }
  }

  dynamic "tag" {
    for_each = merge(
      lookup(local.node_template_tags, each.key, {}),
      local.worker_tags[each.key],
      { "cctl:address" = "aws_autoscaling_group.workers:${each.key}" },
      local.node_groups[each.key].autoscaling == null ? {} : local.autoscaler_tags,
    )

    content {
      key                 = tag.key
      value               = tag.value
      propagate_at_launch = contains(keys(local.worker_tags[each.key]), tag.key)
    }
  }

  dynamic "tag" {
    for_each = lookup(local.foreign_tags, "aws_autoscaling_group.workers[\"${each.key}\"]", [])

    content {
      key                 = tag.value.key
      value               = tag.value.value
      propagate_at_launch = tag.value.propagate_at_launch
    }
  }

  depends_on = [aws_route.private, aws_route_table_association.private]
}
