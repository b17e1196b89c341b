resource "azurerm_linux_virtual_machine_scale_set" "workers" {
  #checkov:skip=CKV_AZURE_97:Encryption at host needs a feature of the subscription. Azure encrypts the disks at rest.
  for_each = module.cluster.worker_groups

  name                = each.value.name
  resource_group_name = var.resource_group
  location            = var.location
  zones               = var.node_groups[each.key].zones
  sku                 = var.node_groups[each.key].instance_type
  instances           = local.sizes[each.key]
  priority            = var.node_groups[each.key].spot ? "Spot" : "Regular"
  eviction_policy     = var.node_groups[each.key].spot ? "Delete" : null
  source_image_id     = local.images[each.value.image].id
  custom_data         = base64encode(module.cluster.group_user_data[each.key])
  admin_username      = local.admin
  secure_boot_enabled = var.secure_boot
  vtpm_enabled        = local.has_tpm

  disable_password_authentication = true

  # A change reaches only nodes that start later.
  upgrade_mode = "Manual"

  # Spare machines would join the cluster and then vanish. One placement group holds only 100.
  overprovision          = false
  single_placement_group = false

  # An autoscaler replaces evicted nodes itself.
  dynamic "spot_restore" {
    for_each = var.node_groups[each.key].spot && var.node_groups[each.key].autoscaling == null ? [true] : []

    content {
      enabled = true
    }
  }

  dynamic "identity" {
    for_each = local.worker_identities[each.key]

    content {
      type         = "UserAssigned"
      identity_ids = [identity.value]
    }
  }

  dynamic "admin_ssh_key" {
    for_each = local.admin_keys

    content {
      username   = local.admin
      public_key = admin_ssh_key.value
    }
  }

  dynamic "source_image_reference" {
    for_each = local.images[each.value.image].urns
    iterator = urn

    content {
      publisher = urn.value.publisher
      offer     = urn.value.offer
      sku       = urn.value.sku
      version   = urn.value.version
    }
  }

  os_disk {
    caching                  = "ReadWrite"
    storage_account_type     = var.node_groups[each.key].disk_type
    disk_size_gb             = var.node_groups[each.key].disk_size
    disk_encryption_set_id   = var.disk_encryption_set
    security_encryption_type = local.disk_encryption
  }

  network_interface {
    name                      = "primary"
    primary                   = true
    enable_ip_forwarding      = true
    network_security_group_id = azurerm_network_security_group.workers.id

    ip_configuration {
      name      = "primary"
      primary   = true
      subnet_id = contains(keys(local.group_subnets), each.key) ? data.azurerm_subnet.groups[local.group_subnets[each.key]].id : local.subnet_id

      application_security_group_ids = length(var.node_groups[each.key].security_groups) == 0 ? null : var.node_groups[each.key].security_groups
    }
  }

  dynamic "boot_diagnostics" {
    for_each = var.debug ? ["managed"] : []

    content {}
  }

  tags = merge(
    lookup(local.node_template_tags, each.key, {}),
    local.tags,
    var.node_groups[each.key].tags,
    lookup(local.autoscaler_tags, each.key, {}),
    lookup(local.gpu_tags, each.key, {}),
    {
      "cctl:address"    = "azurerm_linux_virtual_machine_scale_set.workers:${each.key}"
      "cctl:role"       = "worker"
      "cctl:node-group" = each.key
    },
  )

  # The cloud controller puts the nodes behind its load balancers. Another `spot_restore` would
  # replace the set. The provider sends empty
  # capabilities, and takes them for a change when they come back.
  lifecycle {
    ignore_changes = [spot_restore, network_interface[0].ip_configuration[0].load_balancer_backend_address_pool_ids,
      additional_capabilities,
    ]
  }

  depends_on = [azurerm_subnet_nat_gateway_association.this, azurerm_network_security_rule.others]
}
