output "subscription_id" {
  description = "The subscription."
  value       = split("/", azurerm_resource_group.cluster.id)[2]
}

output "tenant_id" {
  description = "The identity's tenant."
  value       = azurerm_user_assigned_identity.nodes.tenant_id
}

output "resource_group" {
  description = "The name of the resource group for the cluster."
  value       = azurerm_resource_group.cluster.name
}

output "user_assigned_identity" {
  description = "The identity's resource id."
  value       = azurerm_user_assigned_identity.nodes.id
}

output "client_id" {
  description = "The id by which programs on a node ask for the identity's token."
  value       = azurerm_user_assigned_identity.nodes.client_id
}

output "principal_id" {
  description = "The id to which further roles are assigned."
  value       = azurerm_user_assigned_identity.nodes.principal_id
}
