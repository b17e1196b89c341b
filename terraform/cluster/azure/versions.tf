terraform {
  required_version = ">= 1.9"

  required_providers {
    azurerm = {
      source  = "hashicorp/azurerm"
      version = "4.74.0"
    }
  }
}

provider "azurerm" {
  # In another subscription a refresh would find nothing, and a destroy would report success.
  subscription_id = var.subscription_id

  # Registering needs rights on the whole subscription, and nothing else here does.
  resource_provider_registrations = "none"

  features {
    # By default the provider restarts and wipes running workers when their scale set changes.
    virtual_machine_scale_set {
      roll_instances_when_required = false
      reimage_on_manual_upgrade    = false
    }

    # Otherwise it waits for, and in each plan reads, the queues and the website that the issuer's account lacks.
    storage {
      data_plane_available = var.service_accounts == null
    }
  }
}
