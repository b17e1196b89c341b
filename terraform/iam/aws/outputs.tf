output "iam_instance_profile_control_plane" {
  description = "The name of the control-plane nodes' instance profile."
  value       = aws_iam_instance_profile.nodes["control-plane"].name
}

output "iam_instance_profile_worker_nodes" {
  description = "The name of the workers' instance profile."
  value       = aws_iam_instance_profile.nodes["worker"].name
}
