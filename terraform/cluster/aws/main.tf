module "cluster" {
  source = "./modules/cluster"

  name                = var.name
  uid                 = var.uid
  node_groups         = local.node_groups
  control_plane_nodes = var.control_plane_nodes
  image               = var.ami
  ssh_public_keys     = var.ssh_public_keys
  debug               = var.debug
  kubernetes          = var.kubernetes
  node_credentials    = var.node_credentials
  pod_cidr            = var.pod_cidr
  service_cidr        = var.service_cidr
  custom_endpoint     = try(var.api_record.name, var.custom_endpoint)
  load_balancer_host  = aws_lb.api.dns_name
  provider_id_format  = "aws:///{{ v1.availability_zone }}/{{ v1.instance_id }}"
}

locals {
  name = module.cluster.full_name

  node_groups = {
    for key, group in var.node_groups : key => merge(group, {
      zones = coalescelist(group.zones, [coalesce(group.zone, var.zone)])
    })
  }

  # Each resource also has the tag `cctl:address`, as `TYPE.NAME` or `TYPE.NAME:KEY`. By it cctl
  # adopts what a killed run made and never recorded.
  tags = merge(var.tags, {
    "Name"                                = local.name
    "cctl:uid"                            = module.cluster.uid
    "kubernetes.io/cluster/${local.name}" = "owned"
  })
}
