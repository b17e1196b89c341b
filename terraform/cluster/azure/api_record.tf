locals {
  api_records = {
    for record in var.api_record[*] : record.name => {
      group      = split("/", record.zone_id)[4]
      is_private = lower(split("/", record.zone_id)[7]) == "privatednszones"
      zone       = record.zone
      label      = record.name == record.zone ? "@" : trimsuffix(record.name, ".${record.zone}")
    }
  }
}

# cctl knows this record by its name and its target, and checks both before each plan.
resource "azurerm_dns_a_record" "cctl_api" {
  for_each = { for name, record in local.api_records : name => record if !record.is_private }

  resource_group_name = each.value.group
  zone_name           = each.value.zone
  name                = each.value.label
  ttl                 = 60
  records             = [module.cluster.api_server_cert_sans[0]]
}

resource "azurerm_private_dns_a_record" "cctl_api" {
  for_each = { for name, record in local.api_records : name => record if record.is_private }

  resource_group_name = each.value.group
  zone_name           = each.value.zone
  name                = each.value.label
  ttl                 = 60
  records             = [module.cluster.api_server_cert_sans[0]]
}
