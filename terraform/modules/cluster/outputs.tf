output "uid" {
  description = "The cluster's uid."
  value       = local.uid
}

output "full_name" {
  description = "The name and the uid, which together start every cloud name."
  value       = local.full_name
}

output "worker_groups" {
  description = "The cloud name of each worker group, by its key."
  value = {
    for key, group in var.node_groups : key => { name = "${local.full_name}-worker-${local.group_ids[key]}" }
    if group.role == "worker"
  }
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, cloud name, zone and image, by `GROUP-INDEX`."
  value = {
    for key, slot in local.control_plane_slots : key => {
      group = slot.group
      name  = "${local.full_name}-control-plane-${local.group_ids[slot.group]}-${slot.index}"
      zone  = coalesce(try(var.control_plane_nodes[key].zone, null), slot.zone)
      image = coalesce(try(var.control_plane_nodes[key].image, null), var.image)
    }
  }
}

output "user_data" {
  description = "The nodes' cloud-init configuration."
  value       = "#cloud-config\n${yamlencode(local.cloud_config)}"
}

output "endpoint" {
  description = "The host at which clients reach the API."
  value       = var.custom_endpoint != "" ? var.custom_endpoint : var.load_balancer_host
}

output "api_server_cert_sans" {
  description = "The names that the API server's certificate must hold."
  value       = compact([var.load_balancer_host, var.custom_endpoint])
}
