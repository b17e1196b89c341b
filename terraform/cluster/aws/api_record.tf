# cctl knows this record by its name and its target, and checks both before each plan.
resource "aws_route53_record" "cctl_api" {
  for_each = { for record in var.api_record[*] : record.name => record }

  zone_id = each.value.zone_id
  name    = each.key
  type    = "A"

  alias {
    name    = aws_lb.api.dns_name
    zone_id = aws_lb.api.zone_id

    # The name has no other record to fail over to.
    evaluate_target_health = false
  }
}
