locals {
  workers = { for key, node in module.cluster.nodes : key => node if node.role == "worker" }
}

# OpenStack has no scaling groups, and this stands in for one. Like a launch template, it shows in
# the plan what new workers will get: running ones keep what they have until they are replaced.
resource "terraform_data" "workers" {
  for_each = module.cluster.worker_groups

  input = {
    name      = each.value.name
    image     = each.value.image
    flavor    = local.node_groups[each.key].instance_type
    zones     = local.node_groups[each.key].zones
    disk_size = local.node_groups[each.key].disk_size
    disk_type = local.node_groups[each.key].disk_type
  }
}

resource "openstack_networking_port_v2" "workers" {
  for_each = local.workers

  name               = each.value.name
  description        = "${local.ownership_tag} openstack_networking_port_v2.workers:${each.key}"
  network_id         = local.network_id
  admin_state_up     = true
  security_group_ids = [openstack_networking_secgroup_v2.this["worker"].id]
  tags               = local.group_tags[each.value.group]

  fixed_ip {
    subnet_id = concat(var.node_groups[each.value.group].subnets, [local.subnet_id])[0]
  }

  allowed_address_pairs {
    ip_address = var.pod_cidr
  }

  # The cloud controller adds a security group for each Service.
  lifecycle {
    ignore_changes       = [fixed_ip, security_group_ids]
    replace_triggered_by = [terraform_data.subnet]
  }
}

resource "openstack_blockstorage_volume_v3" "workers" {
  for_each = local.workers

  name              = each.value.name
  description       = "${local.ownership_tag} openstack_blockstorage_volume_v3.workers:${each.key}"
  image_id          = local.image_ids[module.cluster.worker_groups[each.value.group].image]
  size              = each.value.disk_size
  volume_type       = each.value.disk_type
  availability_zone = local.volume_zones[each.key]
  metadata          = local.group_metadata[each.value.group]

  lifecycle {
    ignore_changes = [image_id, size, volume_type, availability_zone, metadata["attached_mode"], metadata["readonly"]]
  }

  timeouts {
    create = "30m"
  }
}

resource "openstack_compute_instance_v2" "workers" {
  for_each = local.workers

  name              = each.value.name
  flavor_id         = local.node_groups[each.value.group].flavor_id
  flavor_name       = local.node_groups[each.value.group].flavor_name
  availability_zone = each.value.zone
  user_data         = module.cluster.node_user_data[each.key]
  config_drive      = true

  # Some clouds only hide a deleted instance for a while, and it keeps its port and its volume.
  force_delete = true

  metadata = merge(local.group_metadata[each.value.group], {
    "cctl:mark"       = "${local.ownership_tag} openstack_compute_instance_v2.workers:${each.key}"
    "cctl:role"       = "worker"
    "cctl:node-group" = each.value.group
  })

  block_device {
    uuid             = openstack_blockstorage_volume_v3.workers[each.key].id
    source_type      = "volume"
    destination_type = "volume"
    boot_index       = 0
  }

  network {
    port = openstack_networking_port_v2.workers[each.key].id
  }

  lifecycle {
    ignore_changes = [flavor_id, flavor_name, availability_zone, user_data, config_drive, block_device, network]
    replace_triggered_by = [
      openstack_blockstorage_volume_v3.workers[each.key].id,
      openstack_networking_port_v2.workers[each.key].id,
    ]
  }

  depends_on = [openstack_networking_router_interface_v2.nodes, openstack_networking_secgroup_rule_v2.ingress]
}
