module "cluster" {
  source = "./modules/cluster"

  name                = var.name
  uid                 = var.uid
  node_groups         = local.node_groups
  control_plane_nodes = var.control_plane_nodes
  image               = var.image_id
  ssh_public_keys     = var.ssh_public_keys
  debug               = var.debug
  kubernetes          = var.kubernetes
  node_credentials    = var.node_credentials
  pod_cidr            = var.pod_cidr
  service_cidr        = var.service_cidr
  custom_endpoint     = try(var.api_record.name, var.custom_endpoint)
  load_balancer_host  = google_compute_address.endpoint.address
  internal_host       = local.internal_host

  control_plane_boot_commands = var.kubernetes == null ? [] : [local.key_only_command]
}

locals {
  name = module.cluster.full_name

  # Later series take only Hyperdisk. Google's own default for some of these is too slow for etcd.
  persistent_disk_series = ["a2", "a3", "c2", "c2d", "c3", "c3d", "custom", "e2", "f1", "g1", "g2", "h3", "m1", "m2", "m3", "n1", "n2", "n2d", "t2a", "t2d", "z3"]

  # Some distributions' arm64 images do not start with secure boot.
  arm_series = ["c4a", "n4a", "t2a"]

  # Google cannot move these to another host while they run, nor most Confidential VMs.
  unmovable_types = "^(a[234]x?|g[24]|h3|h4d)-|-metal"

  node_groups = {
    for key, group in var.node_groups : key => merge(group, { zones = coalescelist(group.zones, [coalesce(group.zone, var.zone)]) })
  }

  # What follows from a machine type. A control-plane node may have another than its group.
  machine_types = {
    for type in toset(concat(
      flatten([for group in var.node_groups : [group.instance_type, group.instance_types]]),
      [for node in module.cluster.control_plane_nodes : node.instance_type],
      )) : type => {
      boots_securely = !contains(local.arm_series, split("-", type)[0])
      is_unmovable   = can(regex(local.unmovable_types, type))
      disk_type      = contains(local.persistent_disk_series, split("-", type)[0]) ? "pd-balanced" : "hyperdisk-balanced"
    }
  }

  # Many kinds take no labels, and some get theirs in a second call. So the ownership tag is the description:
  # this, followed by the resource's address as `TYPE.NAME` or `TYPE.NAME:KEY`. By it cctl adopts
  # what a killed run made and never recorded.
  ownership_tag = "cctl:${module.cluster.uid}"
  labels        = merge(var.tags, { "cctl-uid" = module.cluster.uid })

  # Firewall rules pick nodes by these. The cloud controller uses the one that starts a node's name.
  network_tags = { node = local.name, control_plane = "${local.name}-control-plane" }

  metadata = merge({ "block-project-ssh-keys" = "true" }, var.debug ? { "serial-port-enable" = "true" } : {})

  # Where the project has OS Login with two factors, Google's guest agent makes sshd ask every user for
  # a second one. This exempts cctl's user alone. The metadata could only exempt people's logins too.
  key_only_command = "mkdir -p /etc/ssh/sshd_config.d; printf 'Match User cctl\\nAuthenticationMethods publickey\\n' >/etc/ssh/sshd_config.d/cctl-os-login.conf"

  # SEV-SNP needs Milan, and N2D would otherwise also start on Rome.
  min_cpu_platforms = { SEV_SNP = "AMD Milan" }
}
