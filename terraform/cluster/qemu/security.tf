locals {
  firewall = "${local.name}-firewall"

  # Sorted, so that a group's new key changes no rule.
  control_plane_hosts = sort([
    for address in concat([local.endpoint_address], [for key, node in module.cluster.control_plane_nodes : local.addresses[key]]) : "${address}/32"
  ])
  node_hosts = sort(concat(["${local.endpoint_address}/32"], [for address in local.addresses : "${address}/32"]))

  # The control plane's guarded ports, and who may reach each. All else is open within the network,
  # since the pod network is the user's choice, and so is VRRP, by which the endpoint moves.
  guarded_ports = merge(local.admission_port, {
    ssh  = { first = 22, last = 22, sources = distinct(concat(var.ssh_source_ranges, local.control_plane_hosts)) }
    etcd = { first = 2379, last = 2381, sources = local.control_plane_hosts }
    api  = { first = 6443, last = 6443, sources = distinct(concat(var.api_source_ranges, [var.pod_cidr], local.node_hosts)) }
  })

  # A machine that reaches it counts as one of the cluster's when it asks to join. A new network has no others.
  admission_port = { for name in ["admission"] : name => { first = 791, last = 791, sources = local.node_hosts } if var.existing_network != null }
}

resource "terraform_data" "firewall" {
  input            = local.libvirt
  triggers_replace = { name = local.firewall }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["/bin/sh", "${path.module}/firewall.sh.tftpl"]
    command     = "remove"
    environment = self.input
  }
}

resource "terraform_data" "firewall_rules" {
  triggers_replace = merge(
    { name = terraform_data.firewall.triggers_replace.name },
    { for service, ports in local.guarded_ports : service => ports.sources },
  )

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/firewall.sh.tftpl"]
    command     = "define"
    environment = merge(local.libvirt, {
      xml = templatefile("${path.module}/firewall.xml.tftpl", {
        name          = local.firewall
        uuid          = uuidv5("dns", local.name)
        guarded_ports = local.guarded_ports
      })
    })
  }

  lifecycle {
    precondition {
      condition     = alltrue([for range in concat(var.ssh_source_ranges, var.api_source_ranges, [var.pod_cidr]) : can(cidrnetmask(range))])
      error_message = "The source ranges and `pod_cidr` must be IPv4 ranges."
    }
  }
}
