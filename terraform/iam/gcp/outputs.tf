output "service_account_control_plane" {
  description = "The email address of the control-plane nodes' service account."
  value       = google_service_account.nodes["control-plane"].email
}

output "service_account_worker_nodes" {
  description = "The email address of the workers' service account."
  value       = google_service_account.nodes["worker"].email
}

output "service_account_key" {
  description = "The control plane's key file in base64, if one was asked for."
  value       = one(google_service_account_key.control_plane[*].private_key)
  sensitive   = true
}
