variable "name" {
  description = "The cluster's name."
  type        = string
}

variable "uid" {
  description = "The cluster's uid, or null to make one."
  type        = string
}

variable "node_groups" {
  description = "The node groups, with the zones that each one spans."
  type = map(object({
    id            = optional(string)
    role          = string
    initial_count = number
    zones         = list(string)
  }))
}

variable "control_plane_nodes" {
  description = "What single control-plane nodes have in place of their group's values."
  type = map(object({
    zone  = optional(string)
    image = optional(string)
  }))
}

variable "image" {
  description = "The image of every node that names none of its own."
  type        = string
}

variable "ssh_public_keys" {
  description = "The keys that may log in as the image's default user."
  type        = list(string)
}

variable "debug" {
  description = "Whether nodes copy their journal to the serial console."
  type        = bool
}

variable "custom_endpoint" {
  description = "The API's DNS name, or empty to use the load balancer's."
  type        = string
}

variable "load_balancer_host" {
  description = "The DNS name or address of the API's load balancer."
  type        = string
}
