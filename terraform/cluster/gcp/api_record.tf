# cctl knows this record by its name and its target, and checks both before each plan.
resource "google_dns_record_set" "cctl_api" {
  for_each = { for record in var.api_record[*] : record.name => record }

  managed_zone = each.value.zone_id
  name         = "${each.key}."
  type         = "A"
  ttl          = 60
  rrdatas      = [google_compute_address.endpoint.address]
}
