variable "node_groups" {
  description = "The node groups. `zones` takes the place of `zone`, `instance_types` starts with `instance_type`, and `security_groups` are network tags. Once `autoscaling.started` is set, `initial_count` no longer holds."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    autoscaling   = optional(object({ min = number, max = number, started = optional(bool, false) }))
    spot          = optional(bool, false)
    image         = optional(string)
    zone          = optional(string)
    zones         = optional(list(string), [])
    instance_type = string
    disk_size     = number
    disk_type     = optional(string)

    instance_types  = optional(list(string), [])
    disk_iops       = optional(number)
    disk_throughput = optional(number)
    subnets         = optional(list(string), [])
    security_groups = optional(list(string), [])
    tags            = optional(map(string), {})
    identity        = optional(string)
    policies        = optional(list(string), [])
  }))

  validation {
    condition     = alltrue([for group in var.node_groups : group.role == "worker" || (!group.spot && group.autoscaling == null)])
    error_message = "Only a worker group can have spot or autoscaling."
  }

  validation {
    condition     = alltrue([for group in var.node_groups : group.autoscaling == null || length(group.zones) <= 1 && length(group.instance_types) == 0])
    error_message = "A group with autoscaling must have one zone and one type, as the cluster autoscaler drives no regional group."
  }
}

variable "cidr" {
  description = "The IPv4 range of the nodes' subnetwork. It can only grow: a successor would need the subnetwork's name."
  type        = string
  default     = "10.0.0.0/16"
}

variable "project" {
  description = "The id of the project."
  type        = string
}

variable "region" {
  description = "The region."
  type        = string
}

variable "zone" {
  description = "The zone of each group that names none."
  type        = string
}

variable "image_id" {
  description = "The nodes' image, as `projects/PROJECT/global/images/NAME`."
  type        = string

  validation {
    condition     = !strcontains(var.image_id, "/family/")
    error_message = "Name an image and not a family, or nodes would differ by the day on which they start."
  }
}

variable "service_account_control_plane" {
  description = "The email address of the control-plane nodes' service account. They have none if null."
  type        = string
  default     = null
}

variable "service_account_worker_nodes" {
  description = "The email address of the workers' service account. They have none if null."
  type        = string
  default     = null
}

variable "disk_encryption_key" {
  description = "The resource name of the Cloud KMS key for the nodes' disks. If null, Google's own key encrypts new disks."
  type        = string
  default     = null
}

variable "secure_boot" {
  description = "Whether nodes boot only a signed kernel. If null, all but arm64 nodes do."
  type        = bool
  default     = null
}

variable "cc_technology" {
  description = "What makes the nodes Confidential VMs: SEV, SEV_SNP or TDX. They are ordinary VMs if null."
  type        = string
  default     = null

  validation {
    condition     = contains(["SEV", "SEV_SNP", "TDX"], var.cc_technology == null ? "SEV" : var.cc_technology)
    error_message = "The technology must be SEV, SEV_SNP or TDX."
  }
}

variable "service_accounts" {
  description = "The roles in the project for each Kubernetes service account, by `NAMESPACE/NAME`. If empty, the workload identity pool is disabled, and if null, there is none."
  type        = map(list(string))
  default     = null
}

variable "dns_domain" {
  description = "The DNS domain of Kubernetes' Services, from which kubeadm names the issuer of service accounts' tokens."
  type        = string
  default     = "cluster.local"
}
