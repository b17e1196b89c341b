# What a node group has of its own: tags, a subnet, and further security groups.

locals {
  group_metadata = { for key, group in var.node_groups : key => merge(local.metadata, group.tags) }
  group_tags     = { for key, metadata in local.group_metadata : key => [for name, value in metadata : "${name}=${value}"] }
  group_ranges   = values(data.openstack_networking_subnet_v2.groups)[*].cidr
}

data "openstack_networking_subnet_v2" "groups" {
  for_each = toset(flatten([for group in var.node_groups : group.subnets]))

  network_id = var.existing_network.id
  subnet_id  = each.key
  ip_version = 4
}

# These add to a port's security groups, and so leave those of the cloud controller.
resource "openstack_networking_port_secgroup_associate_v2" "control_plane" {
  for_each = { for key, node in module.cluster.control_plane_nodes : key => node if length(var.node_groups[node.group].security_groups) > 0 }

  port_id            = openstack_networking_port_v2.control_plane[each.key].id
  security_group_ids = var.node_groups[each.value.group].security_groups
}

resource "openstack_networking_port_secgroup_associate_v2" "workers" {
  for_each = { for key, node in local.workers : key => node if length(var.node_groups[node.group].security_groups) > 0 }

  port_id            = openstack_networking_port_v2.workers[each.key].id
  security_group_ids = var.node_groups[each.value.group].security_groups
}
