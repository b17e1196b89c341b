# No provider is needed: each resource is a `terraform_data` whose provisioners run `virsh`.
terraform {
  required_version = ">= 1.9"
}
