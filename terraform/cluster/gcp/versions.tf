terraform {
  required_version = ">= 1.9"

  required_providers {
    google = {
      source  = "hashicorp/google"
      version = "7.33.0"
    }
  }
}

# The project is named here, so no default in the environment or the credentials can take its place.
provider "google" {
  project = var.project
  region  = var.region

  add_terraform_attribution_label = false
}
