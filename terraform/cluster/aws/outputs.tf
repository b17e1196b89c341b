output "uid" {
  description = "The uid that marks all that the cluster owns."
  value       = module.cluster.uid
}

output "name" {
  description = "The cluster's full name."
  value       = local.name
}

output "description" {
  description = "The cluster's description."
  value       = var.description
}

output "endpoint" {
  description = "The host at which clients reach the API, on port 6443."
  value       = module.cluster.endpoint
}

output "internal_endpoint" {
  description = "The host at which nodes reach the API. It works before a custom endpoint has its DNS record."
  value       = aws_lb.api.dns_name
}

output "api_server_cert_sans" {
  description = "The names that the API server's certificate must hold."
  value       = module.cluster.api_server_cert_sans
}

output "node_cidr" {
  description = "The range that holds every node's address."
  value       = aws_vpc.this.cidr_block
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
  value       = aws_vpc.this.id
}

output "private_subnet_ids" {
  description = "The nodes' subnets, by zone."
  value       = { for zone, subnet in aws_subnet.private : zone => subnet.id }
}

output "nat_addresses" {
  description = "The public addresses from which nodes reach the internet, by zone."
  value       = { for zone, address in aws_eip.nat : zone => address.public_ip }
}
