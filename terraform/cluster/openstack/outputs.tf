output "node_cidr" {
  description = "The range that holds every node's address."
  value       = local.cidr
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, id, zone and private address."
  value = {
    for key, node in openstack_compute_instance_v2.control_plane : key => {
      group   = module.cluster.control_plane_nodes[key].group
      id      = node.id
      zone    = node.availability_zone
      address = openstack_networking_port_v2.control_plane[key].all_fixed_ips[0]
    }
  }
}

output "worker_groups" {
  description = "What the names of each worker group's instances start with."
  value       = { for key, group in module.cluster.worker_groups : key => group.name }
}

output "worker_nodes" {
  description = "Each worker's group, id, zone and private address."
  value = {
    for key, node in openstack_compute_instance_v2.workers : key => {
      group   = local.workers[key].group
      id      = node.id
      zone    = node.availability_zone
      address = openstack_networking_port_v2.workers[key].all_fixed_ips[0]
    }
  }
}

output "network_id" {
  description = "The nodes' network."
  value       = local.network_id
}

output "subnet_id" {
  description = "The nodes' subnet."
  value       = local.subnet_id
}

output "floating_ip_pool_id" {
  description = "The external network."
  value       = var.floating_ip_pool_id
}
