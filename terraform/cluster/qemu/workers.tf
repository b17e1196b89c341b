locals {
  workers = { for key, node in module.cluster.nodes : key => node if node.role == "worker" }
}

# libvirt has no groups. This lets a plan tell the loss of a whole group from a smaller count.
resource "terraform_data" "worker_group" {
  for_each = module.cluster.worker_groups

  input            = { image = each.value.image, vcpus = var.node_groups[each.key].vcpus, memory = var.node_groups[each.key].memory }
  triggers_replace = { name = each.value.name }
}

# As in the control plane, but a new image reaches only new nodes.
resource "terraform_data" "worker" {
  for_each = local.workers

  input            = local.libvirt
  triggers_replace = local.node_triggers[each.key]

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/node.sh.tftpl"]
    command     = "create"
    environment = merge(self.input, self.triggers_replace, {
      image     = local.volumes[each.value.image]
      disk_size = each.value.disk_size
    })
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["/bin/sh", "${path.module}/node.sh.tftpl"]
    command     = "remove"
    environment = merge(self.input, self.triggers_replace)
  }

  depends_on = [terraform_data.file, terraform_data.network]
}

resource "terraform_data" "worker_size" {
  for_each = { for key, node in local.workers : key => node if var.kubernetes != null }

  input            = { vcpus = each.value.vcpus, memory = each.value.memory, disk_size = each.value.disk_size }
  triggers_replace = { node = terraform_data.worker[each.key].id }

  lifecycle {
    ignore_changes = [input]
  }
}

resource "terraform_data" "worker_vm" {
  for_each = local.workers

  triggers_replace = merge(local.vm_triggers[each.key], { node = terraform_data.worker[each.key].id })

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/vm.sh.tftpl"]
    command     = "start"
    environment = local.vm_environments[each.key]
  }
}
