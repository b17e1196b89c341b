# Workload identity. Once Kubernetes runs, cctl gives the cluster's public keys to the provider.

locals {
  service_accounts = var.service_accounts == null ? {} : var.service_accounts

  # Google keeps a deleted pool's id for 30 days, so one that has lost its last account is only disabled.
  issuers = toset(var.service_accounts == null ? [] : ["this"])

  principals = {
    for account in keys(local.service_accounts) :
    account => "principal://iam.googleapis.com/${google_iam_workload_identity_pool.issuer["this"].name}/subject/system:serviceaccount:${replace(account, "/", ":")}"
  }

  service_account_grants = {
    for grant in flatten([
      for account, roles in local.service_accounts : [for role in roles : { account = account, role = role }]
    ]) : "${grant.account}/${grant.role}" => grant
  }
}

resource "google_iam_workload_identity_pool" "issuer" {
  for_each = local.issuers

  workload_identity_pool_id = "cctl-${module.cluster.uid}"
  display_name              = var.name
  description               = "${local.ownership_tag} google_iam_workload_identity_pool.issuer:${each.key}"
  disabled                  = length(local.service_accounts) == 0
}

resource "google_iam_workload_identity_pool_provider" "issuer" {
  #checkov:skip=CKV_GCP_118:Only this cluster has the key, and each of its accounts is a principal of its own.
  #checkov:skip=CKV_GCP_125:The issuer is not GitHub.
  for_each = local.issuers

  workload_identity_pool_id          = google_iam_workload_identity_pool.issuer[each.key].workload_identity_pool_id
  workload_identity_pool_provider_id = "kubernetes"
  description                        = "${local.ownership_tag} google_iam_workload_identity_pool_provider.issuer:${each.key}"
  attribute_mapping                  = { "google.subject" = "assertion.sub" }

  # This is kubeadm's issuer. Google never calls it, since it has the keys.
  oidc {
    issuer_uri = "https://kubernetes.default.svc.${var.dns_domain}"
  }

  lifecycle {
    ignore_changes = [oidc[0].jwks_json]
  }
}

resource "google_project_iam_member" "service_accounts" {
  for_each = local.service_account_grants

  project = var.project
  role    = each.value.role
  member  = local.principals[each.value.account]
}
