terraform {
  required_version = ">= 1.9"
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

variable "name" { type = string }
variable "region" { type = string }
variable "arn" { type = string }
variable "read_only" { type = bool }

provider "aws" {
  region = var.region
}

resource "aws_iam_user" "this" {
  name = var.name
}

resource "aws_iam_user_policy" "this" {
  name = "bucket"
  user = aws_iam_user.this.name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = concat(["s3:ListBucket", "s3:GetObject"], var.read_only ? [] : ["s3:PutObject", "s3:DeleteObject"])
      Resource = [var.arn, "${var.arn}/*"]
    }]
  })
}

resource "aws_iam_access_key" "this" {
  user = aws_iam_user.this.name
}

output "access_key_id" { value = aws_iam_access_key.this.id }

output "secret_access_key" {
  value     = aws_iam_access_key.this.secret
  sensitive = true
}
