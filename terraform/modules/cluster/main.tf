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

  # Zones are null on a target that has none.
  slots = merge([
    for key, group in var.node_groups : {
      for index in range(group.initial_count) : "${key}-${index}" => {
        group = key
        role  = group.role
        index = index
        name  = "${local.full_name}-${group.role}-${local.group_ids[key]}-${index}"
        zone  = try(coalesce(try(var.control_plane_nodes["${key}-${index}"].zone, null), try(element(group.zones, index), null)), null)
        image = coalesce(try(var.control_plane_nodes["${key}-${index}"].image, null), group.image, var.image)
      }
    } if group.role == "control-plane" || var.has_single_workers
  ]...)

  internal_host        = coalesce(var.internal_host, var.load_balancer_host)
  api_server_cert_sans = distinct(compact([var.load_balancer_host, local.internal_host, var.custom_endpoint]))
}
