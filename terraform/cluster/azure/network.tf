locals {
  is_own_network = var.existing_network == null
  own_network    = local.is_own_network ? 1 : 0

  subnet_id     = one(concat(azurerm_subnet.nodes[*].id, data.azurerm_subnet.existing[*].id))
  subnet_ranges = flatten([azurerm_subnet.nodes[*].address_prefixes, data.azurerm_subnet.existing[*].address_prefixes])
  node_cidr     = [for range in local.subnet_ranges : range if !strcontains(range, ":")][0]
}

data "azurerm_subnet" "existing" {
  count = 1 - local.own_network

  resource_group_name  = split("/", var.existing_network.id)[4]
  virtual_network_name = basename(var.existing_network.id)
  name                 = basename(var.existing_network.subnets[0])

  lifecycle {
    precondition {
      condition     = length(var.existing_network.subnets) == 1 && length(var.existing_network.public_subnets) == 0
      error_message = "An Azure subnet spans all zones: name exactly one in `subnets`, and no `public_subnets`."
    }
  }
}

resource "azurerm_virtual_network" "this" {
  count = local.own_network

  name                = local.name
  resource_group_name = var.resource_group
  location            = var.location
  address_space       = [var.cidr]
  tags                = merge(local.tags, { "cctl:address" = "azurerm_virtual_network.this" })
}

resource "azurerm_subnet" "nodes" {
  #checkov:skip=CKV2_AZURE_31:The security groups are on the interfaces, as they must be in an existing subnet.
  count = local.own_network

  name                            = "nodes"
  resource_group_name             = var.resource_group
  virtual_network_name            = azurerm_virtual_network.this[0].name
  address_prefixes                = [cidrsubnet(var.cidr, 1, 0)]
  default_outbound_access_enabled = false

  # A network that is replaced under the same name takes its subnets with it.
  lifecycle {
    replace_triggered_by = [azurerm_virtual_network.this[count.index].id]
  }
}

# It stays empty unless the cloud controller routes pods, whose routes are left alone.
resource "azurerm_route_table" "pods" {
  count = local.own_network

  name                = local.name
  resource_group_name = var.resource_group
  location            = var.location
  tags                = merge(local.tags, { "cctl:address" = "azurerm_route_table.pods" })
}

resource "azurerm_subnet_route_table_association" "pods" {
  count = local.own_network

  subnet_id      = azurerm_subnet.nodes[0].id
  route_table_id = azurerm_route_table.pods[0].id
}

resource "azurerm_public_ip" "nat" {
  count = local.own_network

  name                = "${local.name}-nat"
  resource_group_name = var.resource_group
  location            = var.location
  sku                 = "Standard"
  allocation_method   = "Static"
  tags                = merge(local.tags, { "cctl:address" = "azurerm_public_ip.nat" })

  # Azure may fill these in.
  lifecycle {
    ignore_changes = [zones, ip_tags]
  }
}

# Behind a standard load balancer, a node has no other way out.
resource "azurerm_nat_gateway" "this" {
  count = local.own_network

  name                = local.name
  resource_group_name = var.resource_group
  location            = var.location
  sku_name            = "Standard"
  tags                = merge(local.tags, { "cctl:address" = "azurerm_nat_gateway.this" })
}

resource "azurerm_nat_gateway_public_ip_association" "this" {
  count = local.own_network

  nat_gateway_id       = azurerm_nat_gateway.this[0].id
  public_ip_address_id = azurerm_public_ip.nat[0].id
}

resource "azurerm_subnet_nat_gateway_association" "this" {
  count = local.own_network

  subnet_id      = azurerm_subnet.nodes[0].id
  nat_gateway_id = azurerm_nat_gateway.this[0].id

  depends_on = [azurerm_nat_gateway_public_ip_association.this, azurerm_subnet_route_table_association.pods]
}
