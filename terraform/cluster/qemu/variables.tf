variable "node_groups" {
  description = "The node groups. `memory` is in MiB and `disk_size` in GiB. `image` has the form of `os_image`."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    autoscaling   = optional(object({ min = number, max = number, started = optional(bool, false) }))
    spot          = optional(bool, false)
    image         = optional(string)
    zones         = optional(list(string), [])
    vcpus         = number
    memory        = number
    disk_size     = number
  }))

  validation {
    condition     = alltrue([for group in var.node_groups : group.autoscaling == null && !group.spot && length(group.zones) == 0])
    error_message = "QEMU has no autoscaling, spot nodes or zones. Remove those keys."
  }

  validation {
    condition = alltrue(flatten([
      for group in var.node_groups : [for size in [group.vcpus, group.memory, group.disk_size] : size >= 1 && floor(size) == size]
    ]))
    error_message = "A group's vcpus, memory and disk_size must be whole numbers above zero."
  }

  validation {
    condition     = alltrue([for group in var.node_groups : can(regex("^[0-9a-f]{6}$", coalesce(group.id, "000000")))])
    error_message = "A group's id must be six of 0-9 and a-f."
  }
}

variable "cidr" {
  description = "The network's IPv4 range, from /16 to /27. With `existing_network`, the range that it has."
  type        = string
  default     = "10.208.0.0/16"

  validation {
    condition     = can(cidrnetmask(var.cidr)) && can(regex("/(1[6-9]|2[0-7])$", var.cidr))
    error_message = "The range must be IPv4, from /16 to /27."
  }
}

variable "host_numbers" {
  description = "Places in `cidr`: of the gateway, of the endpoint, and of nodes by `GROUP-INDEX`. Other nodes get theirs from their group's id."
  type = object({
    gateway  = optional(number, 1)
    endpoint = optional(number, 2)
    nodes    = optional(map(number), {})
  })
  default = {}
}

variable "libvirt_uri" {
  description = "The libvirt connection."
  type        = string
  default     = "qemu:///system"
}

variable "libvirt_socket_path" {
  description = "The daemon's socket, for a local `libvirt_uri` that names none."
  type        = string
  default     = ""
}

variable "libvirt_host" {
  description = "The only host that this module may run on, by the first label of `virsh hostname`. Any if empty."
  type        = string
  default     = ""
}

variable "pool_folder" {
  description = "The folder on libvirt's host in which the cluster gets a folder for its disks."
  type        = string
  default     = "/var/lib/libvirt/images"

  validation {
    condition     = startswith(var.pool_folder, "/")
    error_message = "The folder must be an absolute path."
  }
}

variable "os_image" {
  description = "The nodes' image: a path or an HTTP(S) URL, then `#sha256=HEX`, which only a path may go without."
  type        = string
}

variable "image_format" {
  description = "The format that `os_image` must have: qcow2 or raw. Either if empty."
  type        = string
  default     = ""

  validation {
    condition     = contains(["", "qcow2", "raw"], var.image_format)
    error_message = "The format must be qcow2 or raw."
  }
}
