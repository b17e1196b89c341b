# A group in one zone is zonal, which is the only kind that the cluster autoscaler drives. Only a regional
# one takes several machine types.
locals {
  zonal_groups    = { for key, group in module.cluster.worker_groups : key => group if length(local.node_groups[key].zones) == 1 && length(var.node_groups[key].instance_types) == 0 }
  regional_groups = { for key, group in module.cluster.worker_groups : key => group if !contains(keys(local.zonal_groups), key) }
}

resource "google_compute_instance_group_manager" "workers" {
  for_each = local.zonal_groups

  name               = each.value.name
  description        = "${local.ownership_tag} google_compute_instance_group_manager.workers:${each.key}"
  base_instance_name = each.value.name
  zone               = local.node_groups[each.key].zones[0]

  # Null leaves the live size alone.
  target_size = try(local.node_groups[each.key].autoscaling.started, false) ? null : local.node_groups[each.key].initial_count

  # An autoscaled group may never be at rest, and spot capacity may never come.
  wait_for_instances = local.node_groups[each.key].autoscaling == null && !local.node_groups[each.key].spot

  version {
    instance_template = google_compute_instance_template.workers[each.key].self_link
  }

  # No running node is replaced for the sake of a new template.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 1
    max_unavailable_fixed = 0
  }

  # By default a preempted node comes back with its first user-data, which the cluster may no longer admit.
  instance_lifecycle_policy {
    force_update_on_repair = "YES"
  }

  lifecycle {
    ignore_changes = [description]
  }

  depends_on = [google_compute_router_nat.this, google_dns_record_set.api]
}

resource "google_compute_region_instance_group_manager" "workers" {
  for_each = local.regional_groups

  name                      = each.value.name
  description               = "${local.ownership_tag} google_compute_region_instance_group_manager.workers:${each.key}"
  base_instance_name        = each.value.name
  distribution_policy_zones = local.node_groups[each.key].zones
  target_size               = local.node_groups[each.key].initial_count
  wait_for_instances        = !local.node_groups[each.key].spot

  # Unlike an even spread, this lets Google start a worker where there is capacity.
  distribution_policy_target_shape = length(var.node_groups[each.key].instance_types) > 0 ? "BALANCED" : null

  dynamic "instance_flexibility_policy" {
    for_each = length(var.node_groups[each.key].instance_types) > 0 ? ["several"] : []

    content {
      instance_selections {
        name          = "any"
        machine_types = var.node_groups[each.key].instance_types
      }
    }
  }

  version {
    instance_template = google_compute_instance_template.workers[each.key].self_link
  }

  # Evening out the zones would end nodes without draining them. A surge must cover every zone.
  update_policy {
    type                         = "OPPORTUNISTIC"
    instance_redistribution_type = "NONE"
    minimal_action               = "REPLACE"
    max_surge_fixed              = length(local.node_groups[each.key].zones)
    max_unavailable_fixed        = 0
  }

  # By default a preempted node comes back with its first user-data, which the cluster may no longer admit.
  instance_lifecycle_policy {
    force_update_on_repair = "YES"
  }

  lifecycle {
    ignore_changes = [description]
  }

  depends_on = [google_compute_router_nat.this, google_dns_record_set.api]
}
