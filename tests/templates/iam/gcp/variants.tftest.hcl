mock_provider "google" {
  mock_resource "google_service_account" {
    defaults = {
      name   = "projects/dummy-project/serviceAccounts/dummy-account@dummy-project.iam.gserviceaccount.com"
      member = "serviceAccount:dummy-account@dummy-project.iam.gserviceaccount.com"
    }
  }
}

mock_provider "time" {}

# Only the names that older variables files have.
variables {
  project_id         = "dummy-project"
  region             = "europe-west1"
  zone               = "europe-west1-b"
  service_account_id = "an-id-of-all-thirty-characters"
}

run "by_default" {
  command = plan

  assert {
    condition     = length(google_service_account_key.control_plane) == 0
    error_message = "There is a key that nobody asked for."
  }

  assert {
    condition     = [for account in google_service_account.nodes : account.account_id] == ["an-id-of-all-thirty-characters", "an-id-of-all-thirty-characte-w"]
    error_message = "An account's id does not fit."
  }

  assert {
    condition     = !anytrue([for name in google_project_iam_custom_role.control_plane.permissions : can(regex("IamPolicy|instances\\.(create|delete|set)|^iam", name))])
    error_message = "The control plane can take over instances, or grant rights."
  }
}

run "volumes_are_reached_only_under_the_condition" {
  command = plan

  assert {
    condition     = alltrue([for name in google_project_iam_custom_role.control_plane.permissions : can(regex("\\.(create|get|list)$", name)) if can(regex("disks|snapshots", name))])
    error_message = "The role without a condition can read, change or delete a volume."
  }

  # The unit tests of the disk driver's names have the same account and owner.
  assert {
    condition     = strcontains(google_project_iam_member.volumes.condition[0].expression, "resource.name.extract('/disks/cctl-csi-{owner}-') == '6a60eef2'")
    error_message = "The condition does not know the names that the disk driver gives."
  }
}

run "with_a_key" {
  command = plan

  variables {
    create_key = true
  }

  assert {
    condition     = length(google_service_account_key.control_plane) == 1
    error_message = "There is no key."
  }
}

run "no_room_for_the_uid" {
  command = plan

  variables {
    uid = "0a1b2c3d"
  }

  expect_failures = [var.service_account_id]
}

run "the_autoscaler_resizes_groups_and_makes_no_template" {
  command = plan

  variables {
    autoscaler = true
  }

  assert {
    condition     = tolist([for name in google_project_iam_custom_role.control_plane.permissions : name if can(regex("instance(GroupManagers|Templates)", name))]) == formatlist("compute.instance%s", ["GroupManagers.get", "GroupManagers.list", "GroupManagers.update", "Templates.get"])
    error_message = "The role cannot resize a group, or can give it other machines."
  }
}

run "a_repair_only_updates_groups" {
  command = plan

  variables {
    auto_repair = true
  }

  assert {
    condition     = join(",", [for name in google_project_iam_custom_role.control_plane.permissions : name if can(regex("instance(GroupManagers|Templates)", name))]) == "compute.instanceGroupManagers.update"
    error_message = "The role cannot recreate a worker, or can do more."
  }
}
