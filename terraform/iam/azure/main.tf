locals {
  tags = merge(var.tags, var.uid == null ? {} : { "cctl:uid" = var.uid })
}

resource "azurerm_resource_group" "cluster" {
  name     = var.resource_group_name
  location = var.region
  tags     = local.tags
}

resource "azurerm_user_assigned_identity" "nodes" {
  name                = var.service_principal_name
  resource_group_name = azurerm_resource_group.cluster.name
  location            = var.region
  tags                = local.tags
}

# A role takes no tags, and its name is unique in the tenant. cctl finds it again by that name.
resource "azurerm_role_definition" "nodes" {
  name              = "${var.service_principal_name}-control-plane"
  description       = "The cloud controller and the disk driver of Kubernetes"
  scope             = azurerm_resource_group.cluster.id
  assignable_scopes = [azurerm_resource_group.cluster.id]

  permissions {
    actions = local.actions
  }
}

# A new role takes a while to reach all of Azure, and the provider does not wait for it.
resource "time_sleep" "propagation" {
  create_duration = "30s"
  triggers        = { role = azurerm_role_definition.nodes.role_definition_resource_id }
}

# With the type given, Azure does not look for the new identity in a directory that may lack it yet.
# The provider then waits until it has read the assignment several times.
resource "azurerm_role_assignment" "nodes" {
  scope              = azurerm_resource_group.cluster.id
  role_definition_id = azurerm_role_definition.nodes.role_definition_resource_id
  principal_id       = azurerm_user_assigned_identity.nodes.principal_id
  principal_type     = "ServicePrincipal"

  depends_on = [time_sleep.propagation]
}
