output "node_cidr" {
  description = "The range that holds every node's address."
  value       = local.node_cidr
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, id, zone and private address."
  value = {
    for key, node in google_compute_instance.control_plane : key => {
      group   = module.cluster.control_plane_nodes[key].group
      id      = node.name
      zone    = node.zone
      address = google_compute_address.control_plane[key].address
    }
  }
}

output "worker_groups" {
  description = "The name of each worker group's managed instance group."
  value = merge(
    { for key, group in google_compute_instance_group_manager.workers : key => group.name },
    { for key, group in google_compute_region_instance_group_manager.workers : key => group.name },
  )
}

output "autoscaler_nodes" {
  description = "The cluster autoscaler's `--nodes` value for each group with autoscaling. A managed group stores no bounds."
  value = {
    for key, group in google_compute_instance_group_manager.workers :
    key => "${var.node_groups[key].autoscaling.min}:${var.node_groups[key].autoscaling.max}:${group.instance_group}"
    if var.node_groups[key].autoscaling != null
  }
}

output "project" {
  description = "The project."
  value       = var.project
}

output "network" {
  description = "The network."
  value       = local.network
}

output "subnetwork" {
  description = "The nodes' subnetwork."
  value       = local.subnetwork
}

output "nat_addresses" {
  description = "The public addresses from which nodes reach the internet. None on an existing network."
  value       = [for address in google_compute_address.nat : address.address]
}

output "workload_identity" {
  description = "The provider that trusts the service accounts' tokens, and each account's principal. Null without a pool."
  value       = one([for provider in google_iam_workload_identity_pool_provider.issuer : { provider = provider.name, accounts = local.principals }])
}
