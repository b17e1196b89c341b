locals {
  node_facts = {
    for key, node in module.cluster.nodes : key => { group = node.group, id = node.name, zone = null, address = local.addresses[key] }
  }
}

output "node_cidr" {
  description = "The range that holds every node's address."
  value       = var.cidr
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, VM name and address. Its zone is null."
  value       = { for key, vm in terraform_data.control_plane_vm : key => local.node_facts[key] }
}

output "worker_nodes" {
  description = "The same of each worker."
  value       = { for key, vm in terraform_data.worker_vm : key => local.node_facts[key] }
}

output "worker_groups" {
  description = "What the names of each worker group's VMs start with."
  value       = { for key, group in terraform_data.worker_group : key => group.triggers_replace.name }
}

output "libvirt_uri" {
  description = "The connection, for `virsh --connect`."
  value       = local.libvirt.uri
}

output "network" {
  description = "The nodes' libvirt network."
  value       = local.network
}

output "pool" {
  description = "The libvirt pool that holds the disks."
  value       = terraform_data.pool.triggers_replace.name
}
