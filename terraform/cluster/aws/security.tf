# This takes every rule from the group that AWS makes with each VPC.
resource "aws_default_security_group" "unused" {
  for_each = local.own_network

  vpc_id = local.vpc_id
  tags   = merge(var.tags, { "Name" = "${local.name}-unused" })
}

# A node has exactly one group with the cluster's tag, which is where the cloud controller opens a Service's ports.
resource "aws_security_group" "this" {
  for_each = toset(["load-balancer", "control-plane", "worker"])

  name        = "${local.name}-${each.key}"
  description = "${each.key} of ${local.name}"
  vpc_id      = local.vpc_id
  tags        = merge(local.tags, { "Name" = "${local.name}-${each.key}", "cctl:address" = "aws_security_group.this:${each.key}" })

  # Outbound rules are inline, so that a group which is adopted half-made loses AWS's default rule.
  # Inbound ones are not, so that the cloud controller's stay.
  dynamic "egress" {
    for_each = each.key == "load-balancer" ? local.ports : { all = 0 }

    content {
      description = egress.key
      protocol    = egress.key == "all" ? "-1" : "tcp"
      from_port   = egress.value
      to_port     = egress.value
      cidr_blocks = egress.key == "all" ? ["0.0.0.0/0"] : local.node_ranges
    }
  }
}

locals {
  # Workers reach all of the control plane but etcd (2379 to 2381), since the pod network is the
  # user's choice. Protocol 4 is IP-in-IP, which Calico uses by default.
  between_groups = {
    api-from-load-balancer   = { from = "load-balancer", to = "control-plane", protocol = "tcp", ports = [local.ports.api, local.ports.api] }
    ssh-from-load-balancer   = { from = "load-balancer", to = "control-plane", protocol = "tcp", ports = [local.ports.ssh, local.ports.ssh] }
    within-control-plane     = { from = "control-plane", to = "control-plane", protocol = "-1", ports = [null, null] }
    control-plane-to-workers = { from = "control-plane", to = "worker", protocol = "-1", ports = [null, null] }
    within-workers           = { from = "worker", to = "worker", protocol = "-1", ports = [null, null] }
    workers-tcp-below-etcd   = { from = "worker", to = "control-plane", protocol = "tcp", ports = [23, 2378] }
    workers-tcp-above-etcd   = { from = "worker", to = "control-plane", protocol = "tcp", ports = [2382, 65535] }
    workers-udp              = { from = "worker", to = "control-plane", protocol = "udp", ports = [1, 65535] }
    workers-icmp             = { from = "worker", to = "control-plane", protocol = "icmp", ports = [-1, -1] }
    workers-ip-in-ip         = { from = "worker", to = "control-plane", protocol = "4", ports = [null, null] }
  }

  # Nodes reach an internal load balancer from their own addresses, and a public one through NAT.
  clients = merge(
    { for range in toset(var.ssh_source_ranges) : "ssh-${range}" => { port = local.ports.ssh, range = range } },
    {
      for range in setunion(var.api_source_ranges, var.internal_load_balancer ? concat(local.node_ranges, local.group_ranges) : []) :
      "api-${range}" => { port = local.ports.api, range = range }
    },
    {
      for key, address in local.nat_addresses : "api-nat-${key}" => { port = local.ports.api, range = "${address}/32" }
      if !var.internal_load_balancer
    },
  )
}

resource "aws_vpc_security_group_ingress_rule" "cluster" {
  #checkov:skip=CKV_AWS_24:The source is another security group, which checkov takes for anywhere.
  #checkov:skip=CKV_AWS_25:Likewise.
  #checkov:skip=CKV_AWS_260:Likewise.
  #checkov:skip=CKV_AWS_277:Likewise.
  for_each = local.between_groups

  description                  = each.key
  security_group_id            = aws_security_group.this[each.value.to].id
  referenced_security_group_id = aws_security_group.this[each.value.from].id
  ip_protocol                  = each.value.protocol
  from_port                    = each.value.ports[0]
  to_port                      = each.value.ports[1]
  tags                         = merge(local.tags, { "Name" = each.key, "cctl:address" = "aws_vpc_security_group_ingress_rule.cluster:${each.key}" })
}

resource "aws_vpc_security_group_ingress_rule" "clients" {
  for_each = local.clients

  description       = each.key
  security_group_id = aws_security_group.this["load-balancer"].id
  cidr_ipv4         = each.value.range
  ip_protocol       = "tcp"
  from_port         = each.value.port
  to_port           = each.value.port
  tags              = merge(local.tags, { "cctl:address" = "aws_vpc_security_group_ingress_rule.clients:${each.key}" })
}
