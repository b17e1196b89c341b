mock_provider "azurerm" {
  mock_resource "azurerm_resource_group" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo"
    }
  }

  mock_resource "azurerm_user_assigned_identity" {
    defaults = {
      principal_id = "00000000-0000-0000-0000-000000000002"
    }
  }

  mock_resource "azurerm_role_definition" {
    defaults = {
      role_definition_resource_id = "/subscriptions/00000000-0000-0000-0000-000000000001/providers/Microsoft.Authorization/roleDefinitions/00000000-0000-0000-0000-000000000003"
    }
  }
}

mock_provider "time" {}

# Only what an old variables file has.
variables {
  region                 = "westeurope"
  resource_group_name    = "demo"
  service_principal_name = "nodes"
}

run "the_role_is_narrow" {
  assert {
    condition     = alltrue([for scope in concat(azurerm_role_definition.nodes.assignable_scopes, [azurerm_role_assignment.nodes.scope]) : endswith(scope, "/resourceGroups/demo")])
    error_message = "The role reaches beyond the group."
  }

  assert {
    condition = alltrue([
      for action in azurerm_role_definition.nodes.permissions[0].actions : !can(regex("\\*|Authorization|runCommand|extensions|virtualMachine.*/delete", action))
    ])
    error_message = "The role has a wildcard, can grant roles, or can enter or delete a node."
  }

  assert {
    condition     = output.subscription_id == "00000000-0000-0000-0000-000000000001"
    error_message = "The subscription is not the group's."
  }
}

run "the_autoscaler_removes_workers_and_no_scale_set" {
  variables {
    autoscaler = true
  }

  assert {
    condition     = [for action in azurerm_role_definition.nodes.permissions[0].actions : action if can(regex("virtualMachine.*/delete", action))] == ["Microsoft.Compute/virtualMachineScaleSets/delete/action"]
    error_message = "The role cannot remove a worker, or can remove more."
  }
}

run "a_repair_reimages_workers_and_deletes_none" {
  variables {
    auto_repair = true
  }

  assert {
    condition     = [for action in azurerm_role_definition.nodes.permissions[0].actions : action if can(regex("virtualMachine.*/(delete|reimage)", action))] == ["Microsoft.Compute/virtualMachineScaleSets/virtualMachines/reimage/action"]
    error_message = "The role cannot reimage a worker, or can do more."
  }
}
