variable "name" {
  description = "The cluster's name."
  type        = string

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$", var.name)) && !can(regex("^(internal|sg)(-|$)", var.name))
    error_message = "The name must be 1 to 32 of a-z, 0-9 and -, start with a letter, not end with -, and not start with the word internal or sg."
  }
}

variable "uid" {
  description = "Eight hexadecimal digits that mark all that the cluster owns. Made at random if null."
  type        = string
  default     = null

  validation {
    condition     = var.uid == null || can(regex("^[0-9a-f]{8}$", var.uid))
    error_message = "The uid must be eight of 0-9 and a-f."
  }
}

variable "description" {
  description = "Any text about the cluster."
  type        = string
  default     = ""
}

variable "node_groups" {
  description = "The node groups. `zones` takes the place of `zone`. Once `autoscaling.started` is set, `initial_count` no longer holds."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    autoscaling   = optional(object({ min = number, max = number, started = optional(bool, false) }))
    zone          = optional(string)
    zones         = optional(list(string), [])
    instance_type = string
    disk_size     = number
    disk_type     = optional(string, "gp3")
  }))

  validation {
    condition     = alltrue([for group in var.node_groups : contains(["control-plane", "worker"], group.role)])
    error_message = "A group's role must be control-plane or worker."
  }

  validation {
    condition     = anytrue([for group in var.node_groups : group.role == "control-plane" && group.initial_count > 0])
    error_message = "At least one node must have the role control-plane."
  }
}

variable "control_plane_nodes" {
  description = "The zone and image of single control-plane nodes, by `GROUP-INDEX`, so that each can change alone."
  type = map(object({
    zone  = optional(string)
    image = optional(string)
  }))
  default = {}
}

variable "custom_endpoint" {
  description = "A DNS name for the API, which you point at the load balancer. Empty for the load balancer's own."
  type        = string
  default     = ""
}

variable "internal_load_balancer" {
  description = "Whether the load balancer has private addresses only."
  type        = bool
  default     = false
}

variable "debug" {
  description = "Whether nodes copy their journal to the serial console."
  type        = bool
  default     = false
}

variable "cidr" {
  description = "The network's IPv4 range, from /16 to /20."
  type        = string
  default     = "10.0.0.0/16"
}

variable "api_source_ranges" {
  description = "The IPv4 ranges that may reach the API, besides the nodes."
  type        = list(string)
  default     = ["0.0.0.0/0"]
}

variable "ssh_source_ranges" {
  description = "The IPv4 ranges that may reach the control plane's SSH port."
  type        = list(string)
  default     = ["0.0.0.0/0"]
}

variable "ssh_public_keys" {
  description = "The keys that may log in to new nodes, as the image's default user."
  type        = list(string)
  default     = []
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
}

variable "account_id" {
  description = "The only account that this module may run in. Any if null."
  type        = string
  default     = null
}

variable "region" {
  description = "The AWS region."
  type        = string
}

variable "zone" {
  description = "The availability zone of each group that names none."
  type        = string
}

variable "network_zones" {
  description = "Zones that keep their network although no group names them, as nodes may still run there."
  type        = list(string)
  default     = []
}

variable "ami" {
  description = "The nodes' image."
  type        = string

  validation {
    condition     = can(regex("^ami-[0-9a-f]+$", var.ami))
    error_message = "The image must be an AMI id, such as ami-0123456789abcdef0."
  }
}

variable "root_device_name" {
  description = "The image's root device. It is not looked up here, so that a withdrawn image blocks no plan."
  type        = string
  default     = "/dev/sda1"
}

variable "iam_instance_profile_control_plane" {
  description = "The name of the control-plane nodes' instance profile."
  type        = string
}

variable "iam_instance_profile_worker_nodes" {
  description = "The name of the workers' instance profile."
  type        = string
}

variable "enable_snp" {
  description = "Whether nodes run with AMD SEV-SNP."
  type        = bool
  default     = false
}
