variable "region" {
  description = "The Azure region."
  type        = string
}

variable "resource_group_name" {
  description = "The name of the new resource group, which will hold the cluster."
  type        = string
}

variable "service_principal_name" {
  description = "The name of the managed identity, and so of its service principal."
  type        = string

  validation {
    condition     = can(regex("^[A-Za-z0-9][A-Za-z0-9_-]{2,127}$", var.service_principal_name))
    error_message = "The name must be 3 to 128 letters, digits, - and _, and start with a letter or digit."
  }
}

variable "uid" {
  description = "Eight hexadecimal digits for the ownership tag of these identities. None if null."
  type        = string
  default     = null
}

variable "subscription_id" {
  description = "The subscription. If null, that of ARM_SUBSCRIPTION_ID or of the Azure CLI."
  type        = string
  default     = null
}

variable "tags" {
  description = "Tags for the resource group and the identity."
  type        = map(string)
  default     = {}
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
