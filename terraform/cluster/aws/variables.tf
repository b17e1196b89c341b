variable "node_groups" {
  description = "The node groups. `zones` takes the place of `zone`, and `subnets` that of both. `instance_types` starts with `instance_type`. Once `autoscaling.started` is set, `initial_count` no longer holds."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    autoscaling   = optional(object({ min = number, max = number, started = optional(bool, false) }))
    spot          = optional(bool, false)
    image         = optional(string)
    root_device   = optional(string)
    zone          = optional(string)
    zones         = optional(list(string), [])
    instance_type = string
    disk_size     = number
    disk_type     = optional(string, "gp3")

    instance_types  = optional(list(string), [])
    on_demand_base  = optional(number, 0)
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
    error_message = "Only workers can be spot instances or autoscale."
  }
}

variable "cidr" {
  description = "A new network's IPv4 range, from /16 to /20."
  type        = string
  default     = "10.0.0.0/16"
}

variable "nat_gateways" {
  description = "`per-zone` for a NAT gateway in each zone of a new network, or `single` for one that all zones share."
  type        = string
  default     = "per-zone"

  validation {
    condition     = contains(["per-zone", "single"], var.nat_gateways)
    error_message = "The value must be per-zone or single."
  }
}

variable "nat_gateway_zone" {
  description = "The zone of a single NAT gateway. If null, the first of the control plane's zones by name."
  type        = string
  default     = null
}

variable "existing_nat_addresses" {
  description = "The addresses from which an existing network's nodes reach a public load balancer."
  type        = list(string)
  default     = []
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

variable "disk_encryption_key" {
  description = "The ARN of the KMS key for the nodes' disks. If null, new disks get the account's default key for EBS."
  type        = string
  default     = null

  # EC2 reports a key by its ARN, so any other name for it would replace the control plane in every plan.
  validation {
    condition     = var.disk_encryption_key == null || can(regex("^arn:[^:]+:kms:[^:]+:[0-9]{12}:key/", var.disk_encryption_key))
    error_message = "Name the key by its own ARN, and not by an id or an alias."
  }
}

variable "enable_snp" {
  description = "Whether nodes run with AMD SEV-SNP."
  type        = bool
  default     = false
}

variable "service_accounts" {
  description = "The ARNs of the policies for each Kubernetes service account that gets a role, by `NAMESPACE/NAME`."
  type        = map(list(string))
  default     = {}
}

variable "iam_path" {
  description = "The start of the path of the service accounts' and the groups' roles."
  type        = string
  default     = "/"
}

variable "permissions_boundary" {
  description = "The ARN of a permissions boundary for those roles."
  type        = string
  default     = null
}
