terraform {
  required_version = ">= 1.9"

  required_providers {
    openstack = {
      source  = "terraform-provider-openstack/openstack"
      version = ">= 1.31, < 4"
    }
  }
}

# What is null comes from the `OS_*` variables. With `cloud`, clouds.yaml holds the credentials.
provider "openstack" {
  cloud            = var.cloud
  region           = var.region
  user_domain_name = var.openstack_user_domain_name
  user_name        = var.openstack_username
  password         = var.openstack_password
}

# In another project a refresh would find nothing, and the plan would make a second cluster.
# tflint-ignore: terraform_unused_declarations
data "openstack_identity_auth_scope_v3" "this" {
  name = "credentials"

  lifecycle {
    postcondition {
      condition     = var.project_id == null || self.project_id == var.project_id
      error_message = "The credentials are for the project ${self.project_id}, which is not the one in project_id."
    }
  }
}
