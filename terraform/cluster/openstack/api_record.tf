# cctl knows this record by its name and its target, and checks both before each plan.
# It takes the zone's TTL, since a cloud may refuse a short one.
resource "openstack_dns_recordset_v2" "cctl_api" {
  for_each = { for record in var.api_record[*] : record.name => record }

  zone_id = each.value.zone_id
  name    = "${each.key}."
  type    = "A"
  records = [module.cluster.api_server_cert_sans[0]]
}
