# There is no load balancer. The endpoint is an address that no node has as its own, and that a
# control-plane node holds as a second one: the first, or with Kubernetes a healthy one.
locals {
  endpoint_address = cidrhost(var.cidr, var.host_numbers.endpoint)
}

resource "terraform_data" "endpoint" {
  triggers_replace = { address = local.endpoint_address }

  lifecycle {
    precondition {
      condition     = !var.internal_load_balancer || can(regex("^(10|172\\.(1[6-9]|2[0-9]|3[01])|192\\.168)\\.", local.endpoint_address))
      error_message = "With `internal_load_balancer`, `cidr` must be a private range."
    }
  }
}
