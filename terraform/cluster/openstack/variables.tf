variable "node_groups" {
  description = "The node groups. `zones` takes the place of `zone`. The state disk is the node's boot volume. An image is an id, a name or a URL."
  type = map(object({
    id              = optional(string)
    role            = string
    initial_count   = number
    autoscaling     = optional(object({ min = number, max = number, started = optional(bool, false) }))
    spot            = optional(bool, false)
    image           = optional(string)
    zone            = optional(string)
    zones           = optional(list(string), [])
    flavor_id       = optional(string)
    flavor_name     = optional(string)
    state_disk_size = number
    state_disk_type = optional(string)

    subnets         = optional(list(string), [])
    security_groups = optional(list(string), [])
    tags            = optional(map(string), {})
  }))

  validation {
    condition     = alltrue([for group in var.node_groups : group.autoscaling == null && !group.spot])
    error_message = "OpenStack has no scaling groups and no spot instances: remove autoscaling and spot."
  }

  validation {
    condition     = alltrue([for group in var.node_groups : (group.flavor_id == null) != (group.flavor_name == null)])
    error_message = "Each group needs either flavor_id or flavor_name."
  }
}

variable "flavor_ids" {
  description = "Which instance types in `control_plane_nodes` are ids of flavors and not names, besides the groups' `flavor_id`."
  type        = list(string)
  default     = []
}

variable "cidr" {
  description = "The subnet's IPv4 range."
  type        = string
  default     = "10.0.0.0/16"
}

variable "cloud" {
  description = "The entry of clouds.yaml to use. If null, the `OS_*` variables decide."
  type        = string
  default     = null
}

variable "region" {
  description = "The region in the service catalog. If null, that of the credentials."
  type        = string
  default     = null
}

variable "project_id" {
  description = "The only project that this module may run in. Any if null."
  type        = string
  default     = null
}

variable "floating_ip_pool_id" {
  description = "The id of the external network, for the router and the API's floating IP."
  type        = string
  default     = null

  validation {
    condition     = var.floating_ip_pool_id != null || (var.existing_network != null && var.internal_load_balancer)
    error_message = "Only a private cluster in an existing network needs no floating_ip_pool_id."
  }
}

variable "dns_nameservers" {
  description = "The DNS servers that the subnet hands out. If empty, the cloud's own."
  type        = list(string)
  default     = []

  validation {
    condition     = var.existing_network == null || length(var.dns_nameservers) == 0
    error_message = "An existing subnet is never changed, so it takes no dns_nameservers."
  }
}

variable "load_balancer" {
  description = "`octavia` for Octavia's default provider, `ovn` for that one, or `none` for an address that the first control-plane node holds."
  type        = string
  default     = "octavia"

  validation {
    condition     = contains(["octavia", "ovn", "none"], var.load_balancer)
    error_message = "The load balancer must be octavia, ovn or none."
  }
}

variable "image_id" {
  description = "The id or name of the nodes' image, in place of `image_url`."
  type        = string
  default     = null
}

variable "image_url" {
  description = "The URL of the nodes' image, which is uploaded once. It is raw if its path ends in `.raw`, and else qcow2."
  type        = string
  default     = null

  validation {
    condition     = var.image_url == null ? var.image_id != null : var.image_id == null && can(regex("^https?://", var.image_url))
    error_message = "Set either image_id, or image_url to an http or https URL."
  }
}

variable "direct_download" {
  description = "Whether Glance fetches an image's URL itself. If not, the image passes through this machine."
  type        = bool
  default     = false
}

variable "image_folder" {
  description = "A folder that has each URL's image already, in a file named by the URL's SHA-256. With a `cacert`, the provider can download from no server of another CA."
  type        = string
  default     = null
}

variable "openstack_user_domain_name" {
  description = "The user's domain, in place of `OS_USER_DOMAIN_NAME`."
  type        = string
  default     = null
}

variable "openstack_username" {
  description = "The user, in place of `OS_USERNAME`."
  type        = string
  default     = null
}

variable "openstack_password" {
  description = "The password, in place of `OS_PASSWORD`. It reaches only the provider, and no node."
  type        = string
  default     = null
  sensitive   = true
}
