locals {
  # Nothing here creates, deletes or logs in to an instance, or touches IAM.
  permissions = {
    # Both controllers
    "globalOperations" = ["get"]
    "regionOperations" = ["get"]
    "zoneOperations"   = ["get"]
    "projects"         = ["get"]
    "regions"          = ["get"]
    "zones"            = ["get", "list"]
    "instances"        = ["get", "list", "use", "attachDisk", "detachDisk"]

    # The cloud controller: Services' load balancers, and routes to pods
    "addresses"             = ["create", "createInternal", "delete", "deleteInternal", "get", "list", "use", "useInternal"]
    "firewalls"             = ["create", "delete", "get", "update"]
    "forwardingRules"       = ["create", "delete", "get", "list", "setLabels"]
    "healthChecks"          = ["create", "delete", "get", "update", "useReadOnly"]
    "httpHealthChecks"      = ["create", "delete", "get", "update", "useReadOnly"]
    "instanceGroups"        = ["create", "delete", "get", "list", "update", "use"]
    "networks"              = ["get", "updatePolicy", "use"]
    "regionBackendServices" = ["create", "delete", "get", "update", "use"]
    "routes"                = ["create", "delete", "get", "list"]
    "subnetworks"           = ["get", "list", "use"]
    "targetPools"           = ["addInstance", "create", "delete", "get", "removeInstance", "use"]

    # The disk driver. What reads or changes a volume is in volumes.tf.
    "disks"     = ["create", "get", "list"]
    "snapshots" = ["create", "get", "list"]
  }

  # The cluster autoscaler adds and removes workers through their managed groups.
  autoscaler_permissions = {
    "diskTypes"             = ["list"]
    "instanceGroupManagers" = ["get", "list", "update"]
    "instanceTemplates"     = ["get"]
    "machineTypes"          = ["get", "list"]
    "reservations"          = ["list"]
  }

  # A managed group recreates a worker that stays NotReady.
  repair_permissions = var.auto_repair ? { "instanceGroupManagers" = ["update"] } : {}
}

resource "google_project_iam_custom_role" "control_plane" {
  role_id     = replace(local.name, "-", "_")
  title       = "Kubernetes control plane (${local.name})"
  description = "${local.ownership_tag}google_project_iam_custom_role.control_plane"
  permissions = flatten([
    for kind, verbs in merge(local.permissions, local.repair_permissions, var.autoscaler ? local.autoscaler_permissions : {}) : formatlist("compute.%s.%s", kind, verbs)
  ])

  # A role that still has the rights to volumes gives them up only once the other one grants them.
  depends_on = [google_project_iam_member.volumes]
}
