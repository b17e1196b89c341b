# The provider takes a missing size for 0, so a size that an autoscaler owns is read and given back.

locals {
  autoscaled = { for key, group in var.node_groups : key => group.autoscaling if group.autoscaling != null }

  sizes = merge({ for key, group in var.node_groups : key => group.initial_count }, {
    for key, live in data.azurerm_virtual_machine_scale_set.live :
    key => min(max(length(live.instances), local.autoscaled[key].min), local.autoscaled[key].max)
  })

  # The cluster autoscaler finds its groups and their bounds by these.
  autoscaler_tags = {
    for key, bounds in local.autoscaled : key => {
      cluster-autoscaler-enabled = "true"
      cluster-autoscaler-name    = local.name
      min                        = bounds.min
      max                        = bounds.max
    }
  }
}

# Reading a scale set that is gone would fail every plan, a destroy's too.
data "azurerm_resources" "started" {
  for_each = { for key, bounds in local.autoscaled : key => module.cluster.worker_groups[key].name if bounds.started }

  resource_group_name = var.resource_group
  type                = "Microsoft.Compute/virtualMachineScaleSets"
  name                = each.value
}

data "azurerm_virtual_machine_scale_set" "live" {
  for_each = { for key, listed in data.azurerm_resources.started : key => listed.name if length(listed.resources) > 0 }

  resource_group_name = var.resource_group
  name                = each.value
}
