# Every target's cluster has these variables.

variable "name" {
  description = "The cluster's name."
  type        = string

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,30}[a-z0-9])?$", var.name))
    error_message = "The name must be 1 to 32 of a-z, 0-9 and -, start with a letter, and not end with -."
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

variable "pod_cidr" {
  description = "The pods' IPv4 range."
  type        = string
  default     = "10.244.0.0/16"
}

variable "service_cidr" {
  description = "The IPv4 range of Kubernetes Services."
  type        = string
  default     = "10.96.0.0/12"
}

variable "existing_network" {
  description = "A network and its subnets to use in place of new ones. They are never changed or destroyed."
  type = object({
    id             = string
    subnets        = optional(list(string), [])
    public_subnets = optional(list(string), [])
  })
  default = null
}
