# The nodes' image, identity and login, in the form that Azure takes.

locals {
  image_names = toset(concat(
    [for node in module.cluster.control_plane_nodes : node.image],
    [for group in module.cluster.worker_groups : group.image],
  ))

  # Azure prints a public gallery's ids with capitals that the provider refuses.
  images = {
    for name in local.image_names : name => {
      urns = startswith(name, "/") ? [] : [zipmap(["publisher", "offer", "sku", "version"], split(":", name))]
      id = !startswith(name, "/") ? null : replace(
        replace(name, "/(?i)^/communityGalleries/([^/]+)/images/([^/]+)/versions//", "/communityGalleries/$1/images/$2/versions/"),
        "/(?i)^/sharedGalleries/([^/]+)/images/([^/]+)/versions//", "/sharedGalleries/$1/images/$2/versions/",
      )
    }
  }

  # The Azure CLI prints `resourcegroups`, which the provider refuses too.
  identity_id = replace(var.user_assigned_identity, "//resourcegroups//", "/resourceGroups/")

  # cloud-init makes this the default user, whatever the image calls its own.
  admin = "ubuntu"

  # Azure takes Ed25519 keys, and RSA keys from 2048 bits. cloud-init installs all others too.
  accepted_keys = distinct(flatten([
    for key in var.ssh_public_keys : regexall("^(?:ssh-ed25519 [A-Za-z0-9+/]{68}|ssh-rsa [A-Za-z0-9+/=]{372,})", key)
  ]))

  # Azure insists on a key or a password. This key's 32 bytes are a sentence, so it has no private half.
  admin_keys = coalescelist(local.accepted_keys, ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGNjdGw6IG5vYm9keSBob2xkcyB0aGlzIGtleSBwYWly"])

  has_tpm         = var.confidential_vm || var.secure_boot
  disk_encryption = var.confidential_vm ? "VMGuestStateOnly" : null
}
