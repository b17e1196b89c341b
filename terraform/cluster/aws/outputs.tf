output "node_cidr" {
  description = "The range that holds every node's address."
  value       = local.node_cidr
}

output "control_plane_nodes" {
  description = "Each control-plane node's group, id, zone and private address."
  value = {
    for key, node in aws_instance.control_plane : key => {
      group   = module.cluster.control_plane_nodes[key].group
      id      = node.id
      zone    = module.cluster.control_plane_nodes[key].zone
      address = node.private_ip
    }
  }
}

output "worker_groups" {
  description = "The name of each worker group's scaling group."
  value       = { for key, group in aws_autoscaling_group.workers : key => group.name }
}

output "vpc_id" {
  description = "The VPC."
  value       = local.vpc_id
}

output "private_subnet_ids" {
  description = "The nodes' subnets, by zone."
  value       = local.node_subnets
}

output "group_subnet_zones" {
  description = "The zone of each subnet that a group names, by its id. Null without any."
  value       = length(local.group_subnets) == 0 ? null : { for id, subnet in data.aws_subnet.groups : id => subnet.availability_zone }
}

output "nat_addresses" {
  description = "The public addresses from which nodes reach the internet, by the zone of their gateway. Empty in an existing network."
  value       = { for zone, address in aws_eip.nat : zone => address.public_ip }
}

output "workload_identity" {
  description = "The issuer of the service accounts' tokens, and the ARN of each account's role. Null without accounts."
  value = one([for bucket in aws_s3_bucket.issuer : {
    issuer   = "https://${bucket.bucket_regional_domain_name}"
    accounts = { for account, role in aws_iam_role.service_accounts : account => role.arn }
  }])
}
