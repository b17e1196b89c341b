locals {
  cluster_ranges = distinct(concat([local.node_cidr, var.pod_cidr], local.group_ranges))

  # Nodes that call the public address arrive from the NAT gateway's.
  api_clients = concat(distinct(var.api_source_ranges), [for address in azurerm_public_ip.nat : address.ip_address])

  # The first that matches decides. Each range has its own, as Azure refuses a rule whose ranges overlap.
  control_plane_rules = concat(
    [
      { name = "probes", priority = 100, access = "Allow", from = ["AzureLoadBalancer"], ports = "*" },
      { name = "control-plane", priority = 110, access = "Allow", from = [for nic in azurerm_network_interface.control_plane : nic.private_ip_address], ports = "*" },
      { name = "etcd", priority = 120, access = "Deny", from = ["*"], ports = "2379-2381" },
    ],
    [for index, range in local.api_clients : { name = "api-${index}", priority = 1000 + index, access = "Allow", from = [range], ports = tostring(local.ports.api) }],
    [for index, range in distinct(var.ssh_source_ranges) : { name = "ssh-${index}", priority = 2000 + index, access = "Allow", from = [range], ports = tostring(local.ports.ssh) }],
    [
      { name = "other-ssh", priority = 3000, access = "Deny", from = ["*"], ports = tostring(local.ports.ssh) },
      { name = "cluster", priority = 3010, access = "Allow", from = local.cluster_ranges, ports = "*" },

      # Azure's own last rules would let in the whole network, and all that is peered with it.
      { name = "others", priority = 4096, access = "Deny", from = ["*"], ports = "*" },
    ],
  )
}

resource "azurerm_network_security_group" "control_plane" {
  name                = "${local.name}-control-plane"
  resource_group_name = var.resource_group
  location            = var.location
  tags                = merge(local.tags, { "cctl:address" = "azurerm_network_security_group.control_plane" })

  dynamic "security_rule" {
    for_each = local.control_plane_rules
    iterator = rule

    content {
      name                       = rule.value.name
      priority                   = rule.value.priority
      direction                  = "Inbound"
      access                     = rule.value.access
      protocol                   = rule.value.ports == "*" ? "*" : "Tcp"
      source_address_prefix      = length(rule.value.from) == 1 ? rule.value.from[0] : null
      source_address_prefixes    = length(rule.value.from) == 1 ? null : rule.value.from
      source_port_range          = "*"
      destination_address_prefix = "*"
      destination_port_range     = rule.value.ports
    }
  }
}

# The cloud controller opens a Service's ports here, from priority 500. So that its rules stay,
# these are resources of their own.
resource "azurerm_network_security_group" "workers" {
  name                = "${local.name}-workers"
  resource_group_name = var.resource_group
  location            = var.location
  tags                = merge(local.tags, { "cctl:address" = "azurerm_network_security_group.workers" })
}

resource "azurerm_network_security_rule" "cluster" {
  name                        = "cluster"
  resource_group_name         = var.resource_group
  network_security_group_name = azurerm_network_security_group.workers.name
  priority                    = 400
  direction                   = "Inbound"
  access                      = "Allow"
  protocol                    = "*"
  source_address_prefixes     = local.cluster_ranges
  source_port_range           = "*"
  destination_address_prefix  = "*"
  destination_port_range      = "*"
}

# Internal Services count on Azure's rule that lets the whole network in, so only SSH and the
# kubelet are closed to it.
resource "azurerm_network_security_rule" "others" {
  name                        = "others"
  resource_group_name         = var.resource_group
  network_security_group_name = azurerm_network_security_group.workers.name
  priority                    = 4096
  direction                   = "Inbound"
  access                      = "Deny"
  protocol                    = "Tcp"
  source_address_prefix       = "*"
  source_port_range           = "*"
  destination_address_prefix  = "*"
  destination_port_ranges     = ["22", "10250"]

  # Azure changes a group for one call at a time.
  depends_on = [azurerm_network_security_rule.cluster]
}
