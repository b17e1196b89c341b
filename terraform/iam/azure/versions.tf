terraform {
  required_version = ">= 1.9"

  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = "4.74.0"
    }
    time = {
      source  = "hashicorp/time"
      version = "0.14.0"
    }
  }
}

provider "azurerm" {
  # In another subscription a refresh would find nothing, and a destroy would report success.
  subscription_id                 = var.subscription_id
  resource_provider_registrations = "none"

  features {
    # Azure deletes a group with all that is in it, whoever put it there.
    resource_group {
      prevent_deletion_if_contains_resources = true
    }
  }
}
