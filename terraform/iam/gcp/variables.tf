variable "project_id" {
  description = "The id of the project."
  type        = string
}

variable "region" {
  description = "The provider's default region. The accounts are not limited to it."
  type        = string
}

variable "zone" {
  description = "The provider's default zone."
  type        = string
  default     = null
}

variable "service_account_id" {
  description = "The id of the control plane's service account, before the uid. The workers' has `-w` at its end."
  type        = string

  validation {
    condition     = can(regex(var.uid == null ? "^[a-z][a-z0-9-]{4,28}[a-z0-9]$" : "^[a-z][a-z0-9-]{0,18}$", var.service_account_id))
    error_message = "The id must be a-z, 0-9 and -, and start with a letter. It has 6 to 30 characters, or at most 19 with a uid."
  }
}

variable "uid" {
  description = "Eight hexadecimal digits for the ownership tag of these identities. None if null."
  type        = string
  default     = null
}

variable "create_key" {
  description = "Whether to make a key for the control plane's account. The state then holds it."
  type        = bool
  default     = false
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
