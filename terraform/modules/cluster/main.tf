# What every target derives in the same way: identity, nodes, user-data and endpoints.

# cctl always passes a uid, which it has stored before the first resource exists.
resource "terraform_data" "uid" {
  count = var.uid == null ? 1 : 0
}

locals {
  uid       = var.uid != null ? var.uid : substr(terraform_data.uid[0].id, 0, 8)
  full_name = "${var.name}-${local.uid}"

  # Cloud names hold a group's id and not its key, so that a new key replaces nothing.
  group_ids = { for key, group in var.node_groups : key => coalesce(group.id, substr(sha256(key), 0, 6)) }

  control_plane_slots = merge([
    for key, group in var.node_groups : {
      for index in range(group.initial_count) : "${key}-${index}" => {
        group = key
        index = index
        zone  = element(group.zones, index)
      }
    } if group.role == "control-plane"
  ]...)

  cloud_config = merge(
    length(var.ssh_public_keys) == 0 ? {} : { ssh_authorized_keys = var.ssh_public_keys },
    { ssh_pwauth = false },
    !var.debug ? {} : {
      bootcmd = [
        "mkdir -p /run/systemd/journald.conf.d",
        "printf '[Journal]\\nForwardToConsole=yes\\n' >/run/systemd/journald.conf.d/console.conf",
        "systemctl --no-block restart systemd-journald",
      ]
    },
  )
}
