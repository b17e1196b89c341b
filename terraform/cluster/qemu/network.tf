locals {
  owns_network = var.existing_network == null
  network      = local.owns_network ? "${local.name}-network" : var.existing_network.id

  prefix_length = tonumber(split("/", var.cidr)[1])
  range_size    = pow(2, 32 - local.prefix_length)
  gateway       = cidrhost(var.cidr, var.host_numbers.gateway)

  # The control plane has the first block of addresses. A worker group's follows from its id alone,
  # so that no other group can move it.
  block_size = max(16, local.range_size / 256)
  first_numbers = merge({ for key, group in var.node_groups : key => 3 }, {
    for key, group in module.cluster.worker_groups :
    key => local.block_size * (1 + parseint(group.id, 16) % (local.range_size / local.block_size - 1))
  })
  node_numbers = {
    for key, node in module.cluster.nodes : key => lookup(var.host_numbers.nodes, key, local.first_numbers[node.group] + node.index)
  }
  all_numbers = concat([var.host_numbers.gateway, var.host_numbers.endpoint], values(local.node_numbers))

  addresses = { for key, number in local.node_numbers : key => cidrhost(var.cidr, number % local.range_size) }
  macs = {
    for key, number in local.node_numbers :
    key => join(":", regexall("..", format("5254%s%04x", substr(module.cluster.uid, 0, 4), number)))
  }

  # A fixed address needs no change to an existing network.
  network_configs = {
    for key, node in module.cluster.nodes : key => yamlencode({
      version = 2
      ethernets = {
        primary = {
          match       = { macaddress = local.macs[key] }
          addresses   = ["${local.addresses[key]}/${local.prefix_length}"]
          routes      = [{ to = "0.0.0.0/0", via = local.gateway }]
          nameservers = { addresses = [local.gateway] }
        }
      }
    })
  }
}

resource "terraform_data" "network" {
  count = local.owns_network ? 1 : 0

  input            = local.libvirt
  triggers_replace = { name = local.network, cidr = var.cidr, gateway = local.gateway }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["/bin/sh", "${path.module}/network.sh.tftpl"]
    command     = "remove"
    environment = self.input
  }
}

resource "terraform_data" "network_start" {
  triggers_replace = { name = local.network, owner = one(terraform_data.network[*].id) }

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/network.sh.tftpl"]
    command     = local.owns_network ? "start" : "check"
    environment = merge(local.libvirt, {
      network       = local.network
      uuid          = uuidv5("dns", local.name)
      gateway       = local.gateway
      prefix_length = local.prefix_length
    })
  }

  lifecycle {
    precondition {
      condition     = length(distinct(local.all_numbers)) == length(local.all_numbers) && min(local.all_numbers...) > 0 && max(local.all_numbers...) < local.range_size - 1
      error_message = "Two nodes have the same address, or one has none in `cidr`. Give them places in `host_numbers.nodes`, or use a larger range."
    }

    precondition {
      condition     = try(length(var.existing_network.subnets) + length(var.existing_network.public_subnets), 0) == 0
      error_message = "A libvirt network has no subnets. Give `existing_network` only its name, as `id`."
    }

    precondition {
      condition     = alltrue([for node in var.control_plane_nodes : node.zone == null])
      error_message = "QEMU has no zones. Remove them from `control_plane_nodes`."
    }
  }
}
