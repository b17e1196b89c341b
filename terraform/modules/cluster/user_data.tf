locals {
  debug_commands = !var.debug ? [] : [
    "mkdir -p /run/systemd/journald.conf.d",
    "printf '[Journal]\\nForwardToConsole=yes\\n' >/run/systemd/journald.conf.d/console.conf",
    "systemctl --no-block restart systemd-journald",
  ]

  # Linux answers for it on every interface, and a restart of systemd-networkd leaves `lo` alone.
  address_commands = var.is_virtual_address ? ["ip address replace ${var.internal_host}/32 dev lo"] : []

  boot_commands = {
    worker        = local.debug_commands
    control-plane = concat(local.debug_commands, var.control_plane_boot_commands)
    first         = concat(local.debug_commands, var.control_plane_boot_commands, local.address_commands)
  }

  user_data = {
    for node, commands in local.boot_commands : node => "#cloud-config\n${yamlencode(merge(
      length(var.ssh_public_keys) == 0 ? {} : { ssh_authorized_keys = var.ssh_public_keys },
      { ssh_pwauth = false },
      length(commands) == 0 ? {} : { bootcmd = commands },
    ))}"
  }
}
