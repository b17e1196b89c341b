# Pulling from private registries. Any pod on a worker's host network can take this identity's token,
# so it has no other role.

locals {
  # The key goes into an ownership tag, which has no room for an id.
  registries = { for id in distinct(var.container_registries) : "${basename(id)}/${substr(sha256(id), 0, 8)}" => id }
}

resource "azurerm_user_assigned_identity" "workers" {
  for_each = toset(length(local.registries) > 0 ? ["this"] : [])

  name                = "${local.name}-worker"
  resource_group_name = var.resource_group
  location            = var.location

  # cctl looks for the identity's roles in these subscriptions.
  tags = merge(local.tags, {
    "cctl:address"       = "azurerm_user_assigned_identity.workers:${each.key}"
    "cctl:subscriptions" = join(" ", toset([for id in local.registries : split("/", id)[2]]))
  })

  # With this, the scale sets let go of it before it is deleted.
  lifecycle {
    create_before_destroy = true
  }
}

resource "azurerm_role_assignment" "registries" {
  for_each = local.registries

  scope                = each.value
  role_definition_name = "AcrPull"
  principal_id         = azurerm_user_assigned_identity.workers["this"].principal_id
  principal_type       = "ServicePrincipal"
  description          = "cctl:${module.cluster.uid} azurerm_role_assignment.registries:${each.key}"
}
