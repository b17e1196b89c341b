# A node is its disk. Its VM goes with it.
resource "terraform_data" "control_plane" {
  for_each = module.cluster.control_plane_nodes

  input            = local.libvirt
  triggers_replace = merge(local.node_triggers[each.key], { image = local.volumes[each.value.image] })

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/node.sh.tftpl"]
    command     = "create"
    environment = merge(self.input, self.triggers_replace, { disk_size = each.value.disk_size })
  }

  provisioner "local-exec" {
    when        = destroy
    interpreter = ["/bin/sh", "${path.module}/node.sh.tftpl"]
    command     = "remove"
    environment = merge(self.input, self.triggers_replace)
  }

  depends_on = [terraform_data.file, terraform_data.network, terraform_data.firewall]
}

resource "terraform_data" "control_plane_vm" {
  for_each = module.cluster.control_plane_nodes

  triggers_replace = merge(local.vm_triggers[each.key], { node = terraform_data.control_plane[each.key].id })

  provisioner "local-exec" {
    interpreter = ["/bin/sh", "${path.module}/vm.sh.tftpl"]
    command     = "start"
    environment = local.vm_environments[each.key]
  }

  depends_on = [terraform_data.firewall_rules]
}
