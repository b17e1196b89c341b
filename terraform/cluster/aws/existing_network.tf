# An existing network is only read. The locals at the end hold for it and for a new one alike.

data "aws_vpc" "existing" {
  count = var.existing_network == null ? 0 : 1

  id = var.existing_network.id

  lifecycle {
    precondition {
      condition     = var.internal_load_balancer == (length(var.existing_network.public_subnets) == 0)
      error_message = "A public load balancer needs public_subnets, and an internal one takes none."
    }
  }
}

data "aws_subnet" "existing" {
  for_each = toset(try(var.existing_network.subnets, []))

  id     = each.key
  vpc_id = var.existing_network.id
}

locals {
  vpc_id = one(concat(values(aws_vpc.this)[*].id, data.aws_vpc.existing[*].id))

  node_subnets = merge(
    { for zone, subnet in aws_subnet.private : zone => subnet.id },
    { for id, subnet in data.aws_subnet.existing : subnet.availability_zone => id },
  )

  public_subnets = concat(values(aws_subnet.public)[*].id, try(var.existing_network.public_subnets, []))

  node_ranges = var.existing_network == null ? [var.cidr] : values(data.aws_subnet.existing)[*].cidr_block

  # Of a VPC's ranges, the one in which the first of the nodes' subnets starts.
  node_cidr = coalesce(concat(values(aws_vpc.this)[*].cidr_block, [
    for range in flatten(data.aws_vpc.existing[*].cidr_block_associations[*].cidr_block) : range
    if cidrhost("${cidrhost(local.node_ranges[0], 0)}/${split("/", range)[1]}", 0) == cidrhost(range, 0)
  ])...)

  nat_addresses = merge(
    { for zone, address in aws_eip.nat : zone => address.public_ip },
    # AWS refuses a second rule for an address that the user has listed too.
    { for address in toset(var.existing_nat_addresses) : address => address if !contains(var.api_source_ranges, "${address}/32") },
  )
}
