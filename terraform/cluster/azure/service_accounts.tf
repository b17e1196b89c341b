# Workload identity. Once Kubernetes runs, cctl puts the issuer's two documents into the container.

locals {
  service_accounts = var.service_accounts == null ? {} : var.service_accounts
  issuers          = toset(length(local.service_accounts) > 0 ? ["this"] : [])
  issuer_urls      = { for key, container in azurerm_storage_container.issuer : key => "${azurerm_storage_account.issuer[key].primary_blob_endpoint}${container.name}/" }

  # The key goes into an ownership tag, which takes no spaces.
  service_account_grants = {
    for grant in flatten([
      for account, policies in local.service_accounts : [for policy in policies : {
        key     = "${account}/${substr(sha256(policy), 0, 8)}"
        account = account
        role    = split("@", policy)[0]
        scope   = try(split("@", policy)[1], "/subscriptions/${coalesce(var.subscription_id, split("/", var.user_assigned_identity)[2])}/resourceGroups/${var.resource_group}")
      }]
    ]) : grant.key => grant
  }
}

resource "azurerm_storage_account" "issuer" {
  #checkov:skip=CKV_AZURE_33:It has no queue.
  #checkov:skip=CKV_AZURE_59:Entra ID reads the issuer's documents anonymously.
  #checkov:skip=CKV_AZURE_190:Entra ID reads the issuer's documents anonymously.
  #checkov:skip=CKV_AZURE_206:Only LRS is in every region, and cctl can write both files again.
  #checkov:skip=CKV2_AZURE_1:It holds two public files.
  #checkov:skip=CKV2_AZURE_33:Entra ID reads the issuer's documents over the internet.
  #checkov:skip=CKV2_AZURE_38:cctl can write both files again.
  #checkov:skip=CKV2_AZURE_40:cctl writes with the key, so that its user needs no role on the data.
  #checkov:skip=CKV2_AZURE_41:No shared access signature is made.
  #checkov:skip=CKV2_AZURE_47:Entra ID reads the issuer's documents anonymously.
  for_each = local.issuers

  name                     = "cctl${module.cluster.uid}issuer"
  resource_group_name      = var.resource_group
  location                 = var.location
  account_tier             = "Standard"
  account_replication_type = "LRS"
  min_tls_version          = "TLS1_2"
  tags                     = merge(local.tags, { "cctl:address" = "azurerm_storage_account.issuer:${each.key}" })

  allow_nested_items_to_be_public = true
}

# Unlike a static website's, its address follows from the account's name, and so is known before the API servers start.
resource "azurerm_storage_container" "issuer" {
  #checkov:skip=CKV_AZURE_34:Entra ID reads the issuer's documents anonymously.
  #checkov:skip=CKV2_AZURE_8:It holds no logs.
  #checkov:skip=CKV2_AZURE_21:It holds two public files, and nothing whose reading is worth a log.
  for_each = local.issuers

  name                  = "issuer"
  storage_account_id    = azurerm_storage_account.issuer[each.key].id
  container_access_type = "blob"
}

resource "azurerm_user_assigned_identity" "service_accounts" {
  for_each = local.service_accounts

  # A name has 128 characters, and `a-b/c` must differ from `a/b-c`.
  name                = "${substr("${local.name}-${replace(each.key, "/[./]/", "-")}", 0, 119)}-${substr(sha256(each.key), 0, 8)}"
  resource_group_name = var.resource_group
  location            = var.location

  # cctl looks for the identity's roles in these subscriptions.
  tags = merge(local.tags, {
    "cctl:address"       = "azurerm_user_assigned_identity.service_accounts:${each.key}"
    "cctl:subscriptions" = join(" ", toset([for grant in local.service_account_grants : split("/", grant.scope)[2] if grant.account == each.key]))
  })
}

# It is removed before the storage account, whose name anyone may take afterwards.
resource "azurerm_federated_identity_credential" "service_accounts" {
  for_each = local.service_accounts

  name                      = "kubernetes"
  user_assigned_identity_id = azurerm_user_assigned_identity.service_accounts[each.key].id
  issuer                    = local.issuer_urls["this"]
  subject                   = "system:serviceaccount:${replace(each.key, "/", ":")}"
  audience                  = ["api://AzureADTokenExchange"]
}

resource "azurerm_role_assignment" "service_accounts" {
  for_each = local.service_account_grants

  scope                = each.value.scope
  role_definition_name = each.value.role
  principal_id         = azurerm_user_assigned_identity.service_accounts[each.value.account].principal_id
  principal_type       = "ServicePrincipal"
  description          = "cctl:${module.cluster.uid} azurerm_role_assignment.service_accounts:${each.key}"
}
