output "node_cidr" {
  description = "The range that holds every node's address."
  value       = local.node_cidr
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, id, zone and private address."
  value = {
    for key, node in azurerm_linux_virtual_machine.control_plane : key => {
      group   = module.cluster.control_plane_nodes[key].group
      id      = node.id
      zone    = module.cluster.control_plane_nodes[key].zone
      address = azurerm_network_interface.control_plane[key].private_ip_address
    }
  }
}

output "worker_groups" {
  description = "The name of each worker group's scale set."
  value       = { for key, group in azurerm_linux_virtual_machine_scale_set.workers : key => group.name }
}

output "resource_group" {
  description = "The resource group that holds the cluster."
  value       = var.resource_group
}

output "subnet_id" {
  description = "The nodes' subnet."
  value       = local.subnet_id
}

output "security_group_name" {
  description = "The workers' security group, in which the cloud controller opens a Service's ports."
  value       = azurerm_network_security_group.workers.name
}

output "route_table_name" {
  description = "The table for the cloud controller's pod routes. Null in an existing network."
  value       = one(azurerm_route_table.pods[*].name)
}

output "nat_address" {
  description = "The public address from which nodes reach the internet. Null in an existing network."
  value       = one(azurerm_public_ip.nat[*].ip_address)
}

output "attestation_url" {
  description = "The attestation provider's URL. Null without `create_maa`."
  value       = one(azurerm_attestation_provider.this[*].attestation_uri)
}

output "ssh_user" {
  description = "The user whom the SSH keys log in."
  value       = local.admin
}

output "workload_identity" {
  description = "The issuer of the service accounts' tokens, and the client id of each account's identity. Null without accounts."
  value = one([for key, url in local.issuer_urls : {
    issuer          = url
    storage_account = azurerm_storage_account.issuer[key].id
    tenant_id       = one(distinct([for identity in azurerm_user_assigned_identity.service_accounts : identity.tenant_id]))
    accounts        = { for account, identity in azurerm_user_assigned_identity.service_accounts : account => identity.client_id }
  }])
}
