# What every target derives in the same way: identity, nodes, user-data and endpoints.

# cctl always passes a uid, which it has stored before the first resource exists.
resource "terraform_data" "uid" {
  count = var.uid == null ? 1 : 0
}

locals {
  uid       = var.uid != null ? var.uid : substr(terraform_data.uid[0].id, 0, 8)
  full_name = "${var.name}-${local.uid}"

  # Cloud names hold a group's id and not its key, so that a new key replaces nothing.
  group_ids = { for key, group in var.node_groups : key => coalesce(group.id, substr(sha256(key), 0, 6)) }

  listed_indices = {
    for parts in [for key in keys(var.control_plane_nodes) : regex("^(.+)-([0-9]+)$", key)] : parts[0] => tonumber(parts[1])...
  }
  indices = {
    for key, group in var.node_groups : key => try(local.listed_indices[key], range(group.initial_count))
    if group.role == "control-plane" || var.has_single_workers
  }

  # Zones are null on a target that has none, and so are the sizes that it does not use.
  slots = merge([
    for key, group in var.node_groups : {
      for index in try(local.indices[key], []) : "${key}-${index}" => merge(
        {
          group         = key
          role          = group.role
          index         = index
          id            = "${local.group_ids[key]}-${index}"
          name          = "${local.full_name}-${group.role}-${local.group_ids[key]}-${index}"
          zone          = try(element(group.zones, index), null)
          image         = coalesce(group.image, var.image)
          instance_type = group.instance_type
          vcpus         = group.vcpus
          memory        = group.memory
          disk_size     = group.disk_size
          disk_type     = group.disk_type
        },
        { for name, value in try(var.control_plane_nodes["${key}-${index}"], {}) : name => value if value != null },
      )
    }
  ]...)

  internal_host        = coalesce(var.internal_host, var.load_balancer_host)
  api_server_cert_sans = distinct(compact([var.load_balancer_host, local.internal_host, var.custom_endpoint]))
}
