locals {
  control_plane_zones = toset([for node in module.cluster.control_plane_nodes : node.zone])
  worker_zones        = toset(flatten([for group in local.node_groups : group.zones if group.role == "worker"]))

  # The key of what there is one of, unless the network exists already.
  own_network = toset(var.existing_network == null ? ["own"] : [])

  # A zone's letter picks its ranges, so that adding or dropping a zone moves no other subnet.
  zones = {
    for zone in setunion(local.control_plane_zones, local.worker_zones, var.network_zones) :
    zone => index(["a", "b", "c", "d", "e", "f", "g", "h"], substr(zone, -1, 1)) if var.existing_network == null
  }

  # The zone of the NAT gateway that each zone uses.
  nat_gateway_zones = {
    for zone in keys(local.zones) :
    zone => var.nat_gateways == "single" ? coalesce(var.nat_gateway_zone, sort(local.control_plane_zones)[0]) : zone
  }
}

resource "aws_vpc" "this" {
  #checkov:skip=CKV2_AWS_11:Flow logs are billed and need a destination. Users add them in their own files.
  #checkov:skip=CKV2_AWS_12:aws_default_security_group.unused does that, and checkov misses it behind a local.
  for_each = local.own_network

  cidr_block           = var.cidr
  enable_dns_hostnames = true
  tags                 = merge(local.tags, { "cctl:address" = "aws_vpc.this:${each.key}" })
}

resource "aws_internet_gateway" "this" {
  for_each = local.own_network

  vpc_id = local.vpc_id
  tags   = merge(local.tags, { "cctl:address" = "aws_internet_gateway.this:${each.key}" })
}

# Nodes live in the lower half of the range: a /20 per zone, of a /16.
resource "aws_subnet" "private" {
  for_each = local.zones

  vpc_id            = local.vpc_id
  availability_zone = each.key
  cidr_block        = cidrsubnet(var.cidr, 4, each.value)
  tags = merge(local.tags, {
    "Name"                            = "${local.name}-private-${each.key}"
    "cctl:address"                    = "aws_subnet.private:${each.key}"
    "kubernetes.io/role/internal-elb" = "1"
  })
}

# NAT gateways and load balancers follow: a /22 per zone, of a /16.
resource "aws_subnet" "public" {
  for_each = local.zones

  vpc_id            = local.vpc_id
  availability_zone = each.key
  cidr_block        = cidrsubnet(var.cidr, 6, 32 + each.value)
  tags = merge(local.tags, {
    "Name"                   = "${local.name}-public-${each.key}"
    "cctl:address"           = "aws_subnet.public:${each.key}"
    "kubernetes.io/role/elb" = "1"
  })
}

resource "aws_route_table" "public" {
  for_each = local.own_network

  vpc_id = local.vpc_id
  tags   = merge(local.tags, { "Name" = "${local.name}-public", "cctl:address" = "aws_route_table.public:${each.key}" })
}

# Routes are resources of their own, so that routes which others add to a table stay.
resource "aws_route" "public" {
  for_each = local.own_network

  route_table_id         = aws_route_table.public[each.key].id
  destination_cidr_block = "0.0.0.0/0"
  gateway_id             = aws_internet_gateway.this[each.key].id
}

resource "aws_route_table_association" "public" {
  for_each = local.zones

  subnet_id      = aws_subnet.public[each.key].id
  route_table_id = aws_route_table.public["own"].id
}

resource "aws_eip" "nat" {
  for_each = toset(values(local.nat_gateway_zones))

  domain = "vpc"
  tags   = merge(local.tags, { "Name" = "${local.name}-nat-${each.key}", "cctl:address" = "aws_eip.nat:${each.key}" })
}

# By default one per zone, so that losing a zone cuts off no other.
resource "aws_nat_gateway" "this" {
  for_each = toset(values(local.nat_gateway_zones))

  allocation_id = aws_eip.nat[each.key].id
  subnet_id     = aws_subnet.public[each.key].id
  tags          = merge(local.tags, { "Name" = "${local.name}-${each.key}", "cctl:address" = "aws_nat_gateway.this:${each.key}" })

  depends_on = [aws_internet_gateway.this]
}

resource "aws_route_table" "private" {
  for_each = local.zones

  vpc_id = local.vpc_id
  tags = merge(local.tags, {
    "Name"         = "${local.name}-private-${each.key}"
    "cctl:address" = "aws_route_table.private:${each.key}"
  })
}

resource "aws_route" "private" {
  for_each = local.zones

  route_table_id         = aws_route_table.private[each.key].id
  destination_cidr_block = "0.0.0.0/0"
  nat_gateway_id         = aws_nat_gateway.this[local.nat_gateway_zones[each.key]].id

  # The load balancer must admit a new gateway's address before nodes come from it.
  depends_on = [aws_route.public, aws_route_table_association.public, aws_vpc_security_group_ingress_rule.clients]
}

resource "aws_route_table_association" "private" {
  for_each = local.zones

  subnet_id      = aws_subnet.private[each.key].id
  route_table_id = aws_route_table.private[each.key].id
}
