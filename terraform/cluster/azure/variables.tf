variable "node_groups" {
  description = "The node groups. One without `zones` is in no zone. Once `autoscaling.started` is set, `initial_count` no longer holds."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    autoscaling   = optional(object({ min = number, max = number, started = optional(bool, false) }))
    spot          = optional(bool, false)
    image         = optional(string)
    zones         = optional(list(string), [])
    instance_type = string
    disk_size     = number
    disk_type     = optional(string, "Premium_LRS")

    subnets         = optional(list(string), [])
    security_groups = optional(list(string), [])
    tags            = optional(map(string), {})
    identity        = optional(string)
    policies        = optional(list(string), [])
  }))

  validation {
    condition     = alltrue([for group in var.node_groups : group.role == "worker" || (!group.spot && group.autoscaling == null)])
    error_message = "Only worker groups can have `spot` or `autoscaling`."
  }
}

variable "cidr" {
  description = "The new network's IPv4 range. Its one subnet takes the lower half."
  type        = string
  default     = "10.0.0.0/16"
}

variable "subscription_id" {
  description = "The subscription. If null, that of ARM_SUBSCRIPTION_ID or of the Azure CLI."
  type        = string
  default     = null
}

variable "location" {
  description = "The Azure region."
  type        = string
}

variable "resource_group" {
  description = "The name of the existing resource group that holds the cluster."
  type        = string
}

variable "user_assigned_identity" {
  description = "The resource id of the control-plane nodes' managed identity."
  type        = string
}

variable "image_id" {
  description = "The nodes' image: a marketplace URN, or the id of a managed image or of a gallery's image version."
  type        = string

  validation {
    condition     = can(regex("^(/.+|[^:/]+(:[^:/]+){3})$", var.image_id))
    error_message = "The image must be PUBLISHER:OFFER:SKU:VERSION, or an id that starts with a slash."
  }
}

variable "disk_encryption_set" {
  description = "The resource id of the disk encryption set for the nodes' disks. If null, Azure's own key encrypts them."
  type        = string
  default     = null
}

variable "confidential_vm" {
  description = "Whether nodes are confidential VMs, which takes sizes and an image that can be."
  type        = bool
  default     = false
}

variable "secure_boot" {
  description = "Whether nodes run with secure boot and a virtual TPM."
  type        = bool
  default     = false
}

variable "create_maa" {
  description = "Whether the cluster gets an attestation provider of its own."
  type        = bool
  default     = false
}

variable "container_registries" {
  description = "The resource ids of the registries from which workers may pull. Without one, workers have no identity."
  type        = list(string)
  default     = []
}

variable "service_accounts" {
  description = "The roles for each Kubernetes service account that gets an identity, by `NAMESPACE/NAME`. Each is `ROLE@SCOPE`, or a role in the cluster's resource group."
  type        = map(list(string))
  default     = null
}
