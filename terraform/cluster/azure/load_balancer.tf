data "azurerm_location" "this" {
  location = var.location
}

locals {
  ports = { api = 6443, ssh = 22 }

  # Nodes always use the internal one, so they reach the API whatever their way out is.
  balancers = toset(var.internal_load_balancer ? ["internal"] : ["internal", "public"])
  listeners = {
    for pair in setproduct(local.balancers, keys(local.ports)) : "${pair[0]}/${pair[1]}" => { balancer = pair[0], port = pair[1] }
  }

  region_zones     = [for zone in data.azurerm_location.this.zone_mappings : zone.logical_zone]
  internal_address = azurerm_lb.api["internal"].private_ip_address

  # Azure drops a flow that an internal load balancer sends back to its source. So a node answers
  # that address itself for as long as it passes the probe, which is just when that could happen.
  hairpin_command = join(" ", [
    "systemd-run --no-block --unit=cctl-hairpin sh -c 'while sleep 2; do",
    "if curl -fsk -m 5 -o /dev/null https://127.0.0.1:${local.ports.api}/readyz;",
    "then ip route replace local ${local.internal_address} dev lo;",
    "else ip route del local ${local.internal_address} dev lo 2>/dev/null; fi; done'",
  ])
}

resource "azurerm_public_ip" "api" {
  count = var.internal_load_balancer ? 0 : 1

  name                = "${local.name}-api"
  resource_group_name = var.resource_group
  location            = var.location
  sku                 = "Standard"
  allocation_method   = "Static"
  zones               = local.region_zones
  tags                = merge(local.tags, { "cctl:address" = "azurerm_public_ip.api" })

  # A region that gains zones must not cost the cluster its address.
  lifecycle {
    ignore_changes = [zones, ip_tags]
  }
}

# The cloud controller names its own `NAME-UID` and `NAME-UID-internal`.
resource "azurerm_lb" "api" {
  for_each = local.balancers

  name                = "${local.name}-api-${each.key}"
  resource_group_name = var.resource_group
  location            = var.location
  sku                 = "Standard"
  tags                = merge(local.tags, { "cctl:address" = "azurerm_lb.api:${each.key}" })

  frontend_ip_configuration {
    name                 = "api"
    public_ip_address_id = each.key == "public" ? one(azurerm_public_ip.api[*].id) : null
    subnet_id            = each.key == "internal" ? local.subnet_id : null
    zones                = each.key == "internal" ? local.region_zones : null
  }

  lifecycle {
    ignore_changes = [frontend_ip_configuration[0].zones]
  }

  # Azure refuses to use a subnet while it changes.
  depends_on = [azurerm_subnet_nat_gateway_association.this]
}

resource "azurerm_lb_backend_address_pool" "control_plane" {
  for_each = local.balancers

  name            = "control-plane"
  loadbalancer_id = azurerm_lb.api[each.key].id
}

resource "azurerm_lb_probe" "control_plane" {
  for_each = local.listeners

  name                = each.value.port
  loadbalancer_id     = azurerm_lb.api[each.value.balancer].id
  port                = local.ports[each.value.port]
  protocol            = each.value.port == "api" ? "Https" : "Tcp"
  request_path        = each.value.port == "api" ? "/readyz" : null
  interval_in_seconds = 5
  probe_threshold     = 2
}

resource "azurerm_lb_rule" "control_plane" {
  for_each = local.listeners

  name                           = each.value.port
  loadbalancer_id                = azurerm_lb.api[each.value.balancer].id
  frontend_ip_configuration_name = "api"
  protocol                       = "Tcp"
  frontend_port                  = local.ports[each.value.port]
  backend_port                   = local.ports[each.value.port]
  backend_address_pool_ids       = [azurerm_lb_backend_address_pool.control_plane[each.value.balancer].id]
  probe_id                       = azurerm_lb_probe.control_plane[each.key].id
  disable_outbound_snat          = true

  # Watches and shells are idle for longer than Azure's four minutes.
  idle_timeout_in_minutes = 30
  tcp_reset_enabled       = true
}

resource "azurerm_network_interface_backend_address_pool_association" "control_plane" {
  for_each = {
    for pair in setproduct(keys(module.cluster.control_plane_nodes), local.balancers) :
    "${pair[0]}/${pair[1]}" => { node = pair[0], balancer = pair[1] }
  }

  network_interface_id    = azurerm_network_interface.control_plane[each.value.node].id
  ip_configuration_name   = "primary"
  backend_address_pool_id = azurerm_lb_backend_address_pool.control_plane[each.value.balancer].id

  # The provider does not keep an interface's changes apart from those of its load balancer.
  depends_on = [azurerm_lb_rule.control_plane, azurerm_network_interface_security_group_association.control_plane]
}
