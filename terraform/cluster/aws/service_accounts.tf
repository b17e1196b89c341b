# Workload identity. Once Kubernetes runs, cctl adds the cluster's public keys to the bucket.

locals {
  issuers = toset(length(var.service_accounts) > 0 ? ["this"] : [])

  # IAM's lists have paths and no tags, so cctl finds the roles again by the end of their path.
  service_account_path = "${var.iam_path}cctl/${module.cluster.uid}/"

  service_account_grants = {
    for grant in flatten([
      for account, policies in var.service_accounts : [for policy in policies : { account = account, policy = policy }]
    ]) : "${grant.account}/${grant.policy}" => grant
  }
}

resource "aws_s3_bucket" "issuer" {
  #checkov:skip=CKV_AWS_18:It holds two public files, and nothing whose reading is worth a log.
  #checkov:skip=CKV_AWS_21:cctl can write both files again.
  #checkov:skip=CKV_AWS_144:cctl can write both files again.
  #checkov:skip=CKV_AWS_145:IAM reads the files anonymously, which a KMS key would prevent.
  #checkov:skip=CKV2_AWS_6:Its policy must be public. Public ACLs are blocked.
  #checkov:skip=CKV2_AWS_61:No file expires.
  #checkov:skip=CKV2_AWS_62:Nothing follows its changes.
  for_each = local.issuers

  bucket        = "cctl-${module.cluster.uid}-issuer"
  force_destroy = true
  tags          = merge(local.tags, { "cctl:address" = "aws_s3_bucket.issuer:${each.key}" })
}

resource "aws_s3_bucket_public_access_block" "issuer" {
  #checkov:skip=CKV_AWS_54:IAM reads the issuer's documents anonymously.
  #checkov:skip=CKV_AWS_56:IAM reads the issuer's documents anonymously.
  for_each = local.issuers

  bucket                  = aws_s3_bucket.issuer[each.key].bucket
  block_public_acls       = true
  ignore_public_acls      = true
  block_public_policy     = false
  restrict_public_buckets = false
}

resource "aws_s3_bucket_policy" "issuer" {
  #checkov:skip=CKV_AWS_70:IAM reads the issuer's documents anonymously.
  for_each = local.issuers

  bucket = aws_s3_bucket_public_access_block.issuer[each.key].bucket

  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      {
        Effect    = "Allow"
        Principal = "*"
        Action    = "s3:GetObject"
        Resource  = [for path in [".well-known/openid-configuration", "openid/v1/jwks"] : "${aws_s3_bucket.issuer[each.key].arn}/${path}"]
      },
      # A pod that may write to every bucket could otherwise publish its own key, and pass for any account.
      {
        Effect    = "Deny"
        Principal = "*"
        Action    = ["s3:Put*", "s3:Delete*", "s3:Replicate*"]
        Resource  = [aws_s3_bucket.issuer[each.key].arn, "${aws_s3_bucket.issuer[each.key].arn}/*"]
        Condition = { ArnLike = { "aws:PrincipalArn" = "arn:*:iam::*:role${local.service_account_path}*" } }
      },
    ]
  })
}

resource "aws_s3_object" "issuer" {
  #checkov:skip=CKV_AWS_186:IAM reads it anonymously, which a KMS key would prevent.
  for_each = local.issuers

  bucket       = aws_s3_bucket_policy.issuer[each.key].bucket
  key          = ".well-known/openid-configuration"
  content_type = "application/json"

  content = jsonencode({
    issuer                                = "https://${aws_s3_bucket.issuer[each.key].bucket_regional_domain_name}"
    jwks_uri                              = "https://${aws_s3_bucket.issuer[each.key].bucket_regional_domain_name}/openid/v1/jwks"
    authorization_endpoint                = "urn:kubernetes:programmatic_authorization"
    response_types_supported              = ["id_token"]
    subject_types_supported               = ["public"]
    id_token_signing_alg_values_supported = ["RS256", "ES256", "ES384"]
    claims_supported                      = ["sub", "iss"]
  })
}

# It is removed before the bucket, whose name anyone may take afterwards.
resource "aws_iam_openid_connect_provider" "issuer" {
  for_each = local.issuers

  url            = "https://${aws_s3_bucket.issuer[each.key].bucket_regional_domain_name}"
  client_id_list = ["sts.amazonaws.com"]
  tags           = merge(local.tags, { "cctl:address" = "aws_iam_openid_connect_provider.issuer:${each.key}" })

  depends_on = [aws_s3_object.issuer]
}

resource "aws_iam_role" "service_accounts" {
  for_each = var.service_accounts

  # A name has 64 characters, and `a-b/c` must differ from `a/b-c`.
  name        = "${substr("${local.name}-${replace(each.key, "/", "-")}", 0, 55)}-${substr(sha256(each.key), 0, 8)}"
  path        = local.service_account_path
  description = "The Kubernetes service account ${each.key}"
  tags        = merge(local.tags, { "cctl:address" = "aws_iam_role.service_accounts:${each.key}" })

  permissions_boundary  = var.permissions_boundary
  force_detach_policies = true

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Action    = "sts:AssumeRoleWithWebIdentity"
      Principal = { Federated = aws_iam_openid_connect_provider.issuer["this"].arn }
      Condition = {
        StringEquals = {
          "${aws_s3_bucket.issuer["this"].bucket_regional_domain_name}:aud" = "sts.amazonaws.com"
          "${aws_s3_bucket.issuer["this"].bucket_regional_domain_name}:sub" = "system:serviceaccount:${replace(each.key, "/", ":")}"
        }
      }
    }]
  })
}

resource "aws_iam_role_policy_attachment" "service_accounts" {
  for_each = local.service_account_grants

  role       = aws_iam_role.service_accounts[each.value.account].name
  policy_arn = each.value.policy
}
