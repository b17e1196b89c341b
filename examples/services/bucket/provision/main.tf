terraform {
  required_version = ">= 1.9"
  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.0" }
  }
}

variable "name" { type = string }
variable "region" { type = string }
variable "team" { type = string }
variable "labels" { type = map(string) }
variable "force_destroy" { type = bool }

provider "aws" {
  region = var.region
}

resource "aws_s3_bucket" "this" {
  bucket        = var.name
  force_destroy = var.force_destroy
  tags          = merge(var.labels, { team = var.team })
}

output "bucket" { value = aws_s3_bucket.this.bucket }
output "arn" { value = aws_s3_bucket.this.arn }
output "region" { value = var.region }
