terraform {
  required_version = ">= 1.9"

  required_providers {
    aws = {
      source  = "hashicorp/aws"
      version = "6.46.0"
    }
    time = {
      source  = "hashicorp/time"
      version = "0.14.0"
    }
  }
}

provider "aws" {
  region = var.region

  # In another account a refresh would find nothing, and a destroy would report success.
  allowed_account_ids = var.account_id == null ? null : [var.account_id]
}
