module "cluster" {
  source = "./modules/cluster"

  name                = var.name
  uid                 = var.uid
  node_groups         = var.node_groups
  control_plane_nodes = var.control_plane_nodes
  image               = var.image_id
  ssh_public_keys     = var.ssh_public_keys
  debug               = var.debug
  kubernetes          = var.kubernetes
  node_credentials    = var.node_credentials
  pod_cidr            = var.pod_cidr
  service_cidr        = var.service_cidr
  custom_endpoint     = try(var.api_record.name, var.custom_endpoint)
  load_balancer_host  = coalesce(one(azurerm_public_ip.api[*].ip_address), local.internal_address)
  internal_host       = local.internal_address

  metadata_addresses          = ["169.254.169.254", "168.63.129.16"]
  control_plane_boot_commands = [local.hairpin_command]
}

locals {
  name = module.cluster.full_name

  # Each resource also has the tag `cctl:address`, as `TYPE.NAME` or `TYPE.NAME:KEY`. By it cctl
  # adopts what a killed run made and never recorded. That takes the group's name as it is spelled
  # here: Azure lists ids in any letter case, and the provider would take another for a move.
  tags = merge(var.tags, {
    "cctl:uid"            = module.cluster.uid
    "cctl:resource-group" = var.resource_group
  })
}

resource "azurerm_attestation_provider" "this" {
  count = var.create_maa ? 1 : 0

  # The name is part of a public host name: at most 24 letters and digits.
  name                = "cctl${module.cluster.uid}"
  resource_group_name = var.resource_group
  location            = var.location
  tags                = merge(local.tags, { "cctl:address" = "azurerm_attestation_provider.this" })

  # The policies are for the image's maker to set.
  lifecycle {
    ignore_changes = [open_enclave_policy_base64, sev_snp_policy_base64, sgx_enclave_policy_base64, tpm_policy_base64]
  }
}
