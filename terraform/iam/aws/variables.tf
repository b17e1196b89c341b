variable "region" {
  description = "The only region in which the roles may act."
  type        = string
}

variable "name_prefix" {
  description = "The start of each role's and instance profile's name."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z0-9+=,.@_-]{1,41}$", var.name_prefix))
    error_message = "The prefix must be 1 to 41 letters, digits and +=,.@_- characters."
  }
}

variable "uid" {
  description = "Eight hexadecimal digits for the ownership tag of these identities. None if null."
  type        = string
  default     = null
}

variable "account_id" {
  description = "The only account that this module may run in. Any if null."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the roles and instance profiles."
  type        = map(string)
  default     = {}
}

variable "permissions_boundary" {
  description = "The ARN of the roles' permissions boundary. None if null."
  type        = string
  default     = null
}

variable "path" {
  description = "The start of the path of the roles and instance profiles."
  type        = string
  default     = "/"
}

variable "isolation" {
  description = "Keeps the control planes in `vpcs`, and the `instances`, to the resources of `clusters` and the volumes of `volume_owners`. A cluster is named as in its output `name`."
  type = object({
    clusters      = optional(list(string), [])
    vpcs          = optional(list(string), [])
    instances     = optional(list(string), [])
    volume_owners = optional(list(string), [])
  })
  default  = {}
  nullable = false

  validation {
    condition     = (length(var.isolation.clusters) == 0) == (length(var.isolation.vpcs) + length(var.isolation.instances) == 0)
    error_message = "Name both the clusters and their VPCs or instances, or neither."
  }
}

variable "autoscaler" {
  description = "Whether the control plane may resize worker groups, for the cluster autoscaler."
  type        = bool
  default     = false
}

variable "auto_repair" {
  description = "Whether the control plane may replace workers that stay NotReady."
  type        = bool
  default     = false
}
