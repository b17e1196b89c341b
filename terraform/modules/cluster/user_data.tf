locals {
  debug_commands = !var.debug ? [] : [
    "mkdir -p /run/systemd/journald.conf.d",
    "printf '[Journal]\\nForwardToConsole=yes\\n' >/run/systemd/journald.conf.d/console.conf",
    "systemctl --no-block restart systemd-journald",
  ]

  # The route to the address names the interface, whatever the image calls it.
  address_commands = !var.is_virtual_address ? [] : [
    "ip address add ${var.internal_host}/32 dev \"$(ip -o route get ${var.internal_host} | sed 's/.* dev \\([^ ]*\\).*/\\1/')\"",
  ]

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
