mock_provider "aws" {}

variables {
  name                               = "demo"
  uid                                = "0a1b2c3d"
  region                             = "eu-central-1"
  zone                               = "eu-central-1a"
  ami                                = "ami-0123456789abcdef0"
  iam_instance_profile_control_plane = "nodes"
  iam_instance_profile_worker_nodes  = "nodes"
  node_groups = {
    main = { role = "control-plane", initial_count = 3, zones = ["eu-central-1c", "eu-central-1b"], instance_type = "m6i.large", disk_size = 30 }
    work = { role = "worker", initial_count = 2, instance_type = "m6i.large", disk_size = 30 }
  }
}

run "by_default" {
  command = plan

  assert {
    condition     = length(aws_nat_gateway.this) == 3 && length(aws_route53_record.cctl_api) == 0
    error_message = "A zone lacks its gateway, or there is a record that nobody asked for."
  }
}

run "a_single_gateway_is_beside_the_control_plane" {
  command = plan

  variables {
    nat_gateways = "single"
  }

  assert {
    condition     = keys(aws_nat_gateway.this) == ["eu-central-1b"] && keys(aws_eip.nat) == ["eu-central-1b"] && length(aws_route.private) == 3
    error_message = "Not all zones share one gateway and one address."
  }
}

run "a_single_gateway_stays_in_its_recorded_zone" {
  command = plan

  variables {
    nat_gateways     = "single"
    nat_gateway_zone = "eu-central-1a"
  }

  assert {
    condition     = [for key in keys(aws_vpc_security_group_ingress_rule.clients) : key if startswith(key, "api-nat-")] == ["api-nat-eu-central-1a"]
    error_message = "The load balancer does not admit exactly that gateway."
  }
}

run "a_record_gives_the_api_its_name" {
  command = plan

  variables {
    api_record = { name = "api.example.com", zone = "example.com", zone_id = "Z1" }
  }

  assert {
    condition     = output.endpoint == "api.example.com" && aws_route53_record.cctl_api["api.example.com"].zone_id == "Z1"
    error_message = "Clients do not get the name, or the zone does not get the record."
  }
}

run "a_name_outside_its_zone_is_refused" {
  command = plan

  variables {
    api_record = { name = "myexample.com", zone = "example.com", zone_id = "Z1" }
  }

  expect_failures = [var.api_record]
}
