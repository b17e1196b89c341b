# What cloud-provider-azure and the Azure Disk CSI driver do, without file shares and private links.

locals {
  actions = concat(
    flatten([for type, verbs in local.verbs : [for verb in verbs : "Microsoft.${type}/${verb}"]]),

    # The cluster autoscaler removes single workers. It grows a scale set by `write`.
    var.autoscaler ? ["Microsoft.Compute/virtualMachineScaleSets/delete/action"] : [],

    var.auto_repair ? ["Microsoft.Compute/virtualMachineScaleSets/virtualMachines/reimage/action"] : [],
  )

  # Whoever writes a resource needs `join` or `assign` on all that it refers to.
  verbs = {
    # Nodes are described, put behind load balancers, and given disks.
    "Compute/virtualMachines"                         = ["read", "write", "instanceView/read"]
    "Compute/virtualMachineScaleSets"                 = ["read", "write", "networkInterfaces/read"]
    "Compute/virtualMachineScaleSets/virtualMachines" = ["read", "write", "instanceView/read", "networkInterfaces/read"]
    "Compute/availabilitySets"                        = ["read"]
    "Compute/locations"                               = ["operations/read", "diskOperations/read", "vmSizes/read"]
    "ManagedIdentity/userAssignedIdentities"          = ["assign/action"]
    "Network/networkInterfaces"                       = ["read", "write", "join/action"]

    # Services
    "Network/loadBalancers"                     = ["read", "write", "delete"]
    "Network/loadBalancers/backendAddressPools" = ["read", "write", "delete", "join/action"]
    "Network/publicIPAddresses"                 = ["read", "write", "delete", "join/action"]
    "Network/networkSecurityGroups"             = ["read", "write", "join/action"]
    "Network/virtualNetworks"                   = ["read", "subnets/read", "subnets/join/action"]
    "Network/privateLinkServices"               = ["read"]
    "Network/locations"                         = ["operations/read", "operationResults/read"]

    # Pod routes
    "Network/routeTables"        = ["read", "write"]
    "Network/routeTables/routes" = ["read", "write", "delete"]

    # Volumes. Copying a disk or a snapshot takes access to its source.
    "Compute/disks"     = ["read", "write", "delete", "beginGetAccess/action"]
    "Compute/snapshots" = ["read", "write", "delete", "beginGetAccess/action"]
  }
}
