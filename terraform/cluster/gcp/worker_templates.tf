locals {
  worker_types = { for key, group in var.node_groups : key => local.machine_types[group.instance_type] }
}

# A template cannot change. Each change makes a new one, which only nodes that start later get.
resource "google_compute_instance_template" "workers" {
  #checkov:skip=CKV_GCP_36:A routed pod network sends packets with the pods' addresses.
  #checkov:skip=CKV_GCP_32:local.metadata blocks the keys of the project, which checkov does not see through the lookup.
  for_each = module.cluster.worker_groups

  # After a long prefix the provider adds only the day and a counter that each run starts anew.
  name_prefix = "${local.name}-${each.value.id}-${formatdate("hhmmss", plantimestamp())}-"

  description          = "${local.ownership_tag} google_compute_instance_template.workers:${each.key}"
  instance_description = local.ownership_tag
  region               = var.region
  machine_type         = local.node_groups[each.key].instance_type
  min_cpu_platform     = try(local.min_cpu_platforms[var.cc_technology], null)
  tags                 = concat([local.network_tags.node], var.node_groups[each.key].security_groups)
  labels               = merge(local.labels, var.node_groups[each.key].tags, { "cctl-role" = "worker" })
  metadata             = merge(local.metadata, lookup(local.node_template_metadata, each.key, {}), { "user-data" = module.cluster.group_user_data[each.key] })
  can_ip_forward       = true

  disk {
    boot         = true
    source_image = each.value.image
    disk_size_gb = local.node_groups[each.key].disk_size
    disk_type    = coalesce(local.node_groups[each.key].disk_type, local.worker_types[each.key].disk_type)
    labels       = merge(local.labels, var.node_groups[each.key].tags)

    provisioned_iops       = var.node_groups[each.key].disk_iops
    provisioned_throughput = var.node_groups[each.key].disk_throughput

    dynamic "disk_encryption_key" {
      for_each = compact([var.disk_encryption_key])

      content {
        kms_key_self_link = disk_encryption_key.value
      }
    }
  }

  network_interface {
    subnetwork = lookup(local.group_subnetworks, each.key, local.subnetwork)
  }

  shielded_instance_config {
    enable_secure_boot          = coalesce(var.secure_boot, local.worker_types[each.key].boots_securely)
    enable_vtpm                 = true
    enable_integrity_monitoring = true
  }

  dynamic "confidential_instance_config" {
    for_each = compact([var.cc_technology])

    content {
      enable_confidential_compute = confidential_instance_config.value == "SEV"
      confidential_instance_type  = confidential_instance_config.value
    }
  }

  # A managed group takes no spot VM that deletes itself. It recreates the stopped one.
  scheduling {
    provisioning_model          = local.node_groups[each.key].spot ? "SPOT" : "STANDARD"
    preemptible                 = local.node_groups[each.key].spot
    automatic_restart           = !local.node_groups[each.key].spot
    instance_termination_action = local.node_groups[each.key].spot ? "STOP" : null
    on_host_maintenance         = local.node_groups[each.key].spot || var.cc_technology != null || local.worker_types[each.key].is_unmovable ? "TERMINATE" : null
  }

  dynamic "service_account" {
    for_each = local.worker_accounts[each.key]

    content {
      email  = service_account.value
      scopes = ["cloud-platform"]
    }
  }

  # A template in use cannot be deleted. An import does not read the prefix.
  lifecycle {
    create_before_destroy = true
    ignore_changes        = [name_prefix, description]

    precondition {
      condition = var.node_groups[each.key].disk_type != null || alltrue([
        for type in var.node_groups[each.key].instance_types : local.machine_types[type].disk_type == local.worker_types[each.key].disk_type
      ])
      error_message = "The types of the group ${each.key} boot from different kinds of disks. List those of one kind, or set a disk type that all take."
    }
  }
}
