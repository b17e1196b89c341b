# The provider checks the form of each id, even a mock's.
mock_provider "azurerm" {
  mock_resource "azurerm_subnet" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/own/subnets/nodes"
    }
  }

  mock_resource "azurerm_user_assigned_identity" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.ManagedIdentity/userAssignedIdentities/a"
    }
  }

  mock_resource "azurerm_route_table" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/routeTables/a"
    }
  }

  mock_resource "azurerm_public_ip" {
    defaults = {
      id         = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/publicIPAddresses/a"
      ip_address = "203.0.113.1"
    }
  }

  mock_resource "azurerm_nat_gateway" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/natGateways/a"
    }
  }

  mock_resource "azurerm_network_security_group" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/networkSecurityGroups/a"
    }
  }

  mock_resource "azurerm_network_interface" {
    defaults = {
      id                 = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/networkInterfaces/a"
      private_ip_address = "10.0.0.5"
    }
  }

  mock_resource "azurerm_lb" {
    defaults = {
      id                 = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/a"
      private_ip_address = "10.0.0.4"
    }
  }

  mock_resource "azurerm_lb_backend_address_pool" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/a/backendAddressPools/a"
    }
  }

  mock_resource "azurerm_lb_probe" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/loadBalancers/a/probes/a"
    }
  }

  mock_resource "azurerm_availability_set" {
    defaults = {
      id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Compute/availabilitySets/a"
    }
  }

  mock_resource "azurerm_attestation_provider" {
    defaults = {
      attestation_uri = "https://attest.example"
    }
  }

  mock_data "azurerm_subnet" {
    defaults = {
      id               = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/theirs/subnets/apps"
      address_prefixes = ["fd00::/64", "172.20.4.0/22"]
    }
  }
}

# Only what an old variables file has.
variables {
  name                   = "demo"
  location               = "westeurope"
  resource_group         = "demo"
  image_id               = "/CommunityGalleries/Public-1234/Images/Node/Versions/1.2.3"
  user_assigned_identity = "/subscriptions/00000000-0000-0000-0000-000000000001/resourcegroups/demo/providers/Microsoft.ManagedIdentity/userAssignedIdentities/nodes"
  node_groups = {
    main = { role = "control-plane", initial_count = 3, zones = ["1", "2"], instance_type = "Standard_D2as_v5", disk_size = 32, disk_type = "Premium_LRS" }
    work = { role = "worker", initial_count = 2, zones = null, instance_type = "Standard_D2as_v5", disk_size = 32, disk_type = "Premium_LRS" }
  }
}

run "an_old_variables_file" {
  assert {
    condition     = [for node in azurerm_linux_virtual_machine.control_plane : node.zone] == ["1", "2", "1"] && length(azurerm_availability_set.control_plane) == 0
    error_message = "The control plane is not spread over its zones."
  }

  assert {
    condition     = azurerm_linux_virtual_machine_scale_set.workers["work"].source_image_id == "/communityGalleries/Public-1234/images/Node/versions/1.2.3"
    error_message = "The image's id is not spelled as the provider wants it."
  }

  assert {
    condition     = output.endpoint == "203.0.113.1" && output.internal_endpoint == "10.0.0.4" && length(output.api_server_cert_sans) == 2
    error_message = "Clients do not use the public address, or nodes not the private one."
  }

  assert {
    condition = alltrue([
      for node in azurerm_linux_virtual_machine.control_plane :
      strcontains(yamldecode(base64decode(node.custom_data)).bootcmd[0], "ip route replace local 10.0.0.4 ")
    ]) && !strcontains(base64decode(azurerm_linux_virtual_machine_scale_set.workers["work"].custom_data), "10.0.0.4")
    error_message = "Not exactly the load balancer's backends answer its address themselves."
  }

  assert {
    condition     = length(azurerm_linux_virtual_machine_scale_set.workers["work"].identity) == 0
    error_message = "Workers have an identity."
  }
}

run "allowed_sources_and_keys" {
  variables {
    api_source_ranges = ["192.0.2.0/24", "192.0.2.0/25"]
    ssh_source_ranges = []
    ssh_public_keys   = ["ecdsa-sha2-nistp256 AAAAE2VjZHNh", "ssh-rsa AAAAB3NzaC1yc2Eshort", "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIDAxMjM0NTY3ODkwMTIzNDU2Nzg5MDEyMzQ1Njc4OTAx me"]
  }

  assert {
    condition = sort([
      for rule in azurerm_network_security_group.control_plane.security_rule :
      "${format("%04d", rule.priority)} ${rule.access} ${rule.destination_port_range} ${try(coalesce(rule.source_address_prefix), join(",", rule.source_address_prefixes))}"
      ]) == tolist([
      "0100 Allow * AzureLoadBalancer",
      "0110 Allow * 10.0.0.5",
      "0120 Deny 2379-2381 *",
      "1000 Allow 6443 192.0.2.0/24",
      "1001 Allow 6443 192.0.2.0/25",
      "1002 Allow 6443 203.0.113.1",
      "3000 Deny 22 *",
      "3010 Allow * 10.0.0.0/17,10.244.0.0/16",
      "4096 Deny * *",
    ])
    error_message = "The control plane's rules are not these, in this order."
  }

  assert {
    condition     = endswith(one(azurerm_linux_virtual_machine_scale_set.workers["work"].admin_ssh_key).public_key, "OTAx")
    error_message = "Azure is not given exactly the key that it takes."
  }

  assert {
    condition     = length(yamldecode(base64decode(azurerm_linux_virtual_machine_scale_set.workers["work"].custom_data)).ssh_authorized_keys) == 3
    error_message = "cloud-init is not given all keys."
  }
}

run "private_in_an_existing_network" {
  variables {
    internal_load_balancer = true
    existing_network       = { id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/theirs", subnets = ["apps"] }
  }

  assert {
    condition     = length(azurerm_public_ip.api) + length(azurerm_public_ip.nat) == 0 && keys(azurerm_lb.api) == ["internal"] && output.endpoint == "10.0.0.4"
    error_message = "Something has a public address."
  }

  assert {
    condition     = length(azurerm_virtual_network.this) + length(azurerm_subnet_nat_gateway_association.this) + length(azurerm_subnet_route_table_association.pods) == 0
    error_message = "A network is made, or the subnet is changed."
  }

  assert {
    condition     = output.node_cidr == "172.20.4.0/22" && endswith(azurerm_linux_virtual_machine_scale_set.workers["work"].network_interface[0].ip_configuration[0].subnet_id, "/apps")
    error_message = "The nodes are not in the subnet's IPv4 range."
  }
}

run "confidential_with_attestation" {
  variables {
    confidential_vm = true
    create_maa      = true
    debug           = true
  }

  assert {
    condition = alltrue([
      for machine in [azurerm_linux_virtual_machine.control_plane["main-0"], azurerm_linux_virtual_machine_scale_set.workers["work"]] :
      machine.vtpm_enabled && !machine.secure_boot_enabled && machine.os_disk[0].security_encryption_type == "VMGuestStateOnly" && length(machine.boot_diagnostics) == 1
    ])
    error_message = "A node is not confidential, or has no boot diagnostics."
  }

  assert {
    condition     = output.attestation_url == "https://attest.example" && can(regex("^[a-z0-9]{3,24}$", azurerm_attestation_provider.this[0].name))
    error_message = "There is no attestation provider with a valid name."
  }
}

run "spot_arm64_and_autoscaled_workers_without_zones" {
  variables {
    secure_boot = true
    image_id    = "Canonical:ubuntu-24_04-lts:server:1.0.0"
    node_groups = {
      main = { role = "control-plane", initial_count = 1, instance_type = "Standard_D2as_v5", disk_size = 32 }
      arm  = { role = "worker", initial_count = 1, instance_type = "Standard_D2ps_v6", disk_size = 32, spot = true, image = "Canonical:ubuntu-24_04-lts:server-arm64:1.0.0" }
      auto = { role = "worker", initial_count = 2, instance_type = "Standard_D2as_v5", disk_size = 32, autoscaling = { min = 0, max = 9 } }
    }
  }

  assert {
    condition = {
      for key, group in azurerm_linux_virtual_machine_scale_set.workers :
      key => [group.priority, group.source_image_reference[0].sku, group.instances, lookup(group.tags, "max", ""), group.secure_boot_enabled]
    } == { arm = ["Spot", "server-arm64", 1, "", true], auto = ["Regular", "server", 2, "9", true] }
    error_message = "A group has another's settings."
  }

  assert {
    condition     = endswith(azurerm_linux_virtual_machine.control_plane["main-0"].availability_set_id, "/availabilitySets/a")
    error_message = "A node without a zone is in no availability set."
  }
}

run "no_spot_control_plane" {
  command = plan

  variables {
    node_groups = { main = { role = "control-plane", initial_count = 1, instance_type = "Standard_D2as_v5", disk_size = 32, spot = true } }
  }

  expect_failures = [var.node_groups]
}

run "no_second_subnet" {
  command = plan

  variables {
    existing_network = { id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/virtualNetworks/theirs", subnets = ["apps", "more"] }
  }

  expect_failures = [data.azurerm_subnet.existing]
}

run "no_host_name_that_kubernetes_refuses" {
  command = plan

  variables {
    uid  = "0a1b2c3d"
    name = "a-name-of-thirty-two-characters0"
  }

  expect_failures = [azurerm_linux_virtual_machine.control_plane]
}

run "the_listed_control_plane_nodes_exist_each_with_its_own_machine" {
  command = plan

  variables {
    control_plane_nodes = { main-1 = { instance_type = "Standard_D4as_v5", disk_size = 64, disk_type = "StandardSSD_LRS" }, main-4 = {} }
  }

  assert {
    condition = jsonencode({
      for key, node in azurerm_linux_virtual_machine.control_plane :
      key => [node.size, node.os_disk[0].disk_size_gb, node.os_disk[0].storage_account_type]
    }) == jsonencode({ main-1 = ["Standard_D4as_v5", 64, "StandardSSD_LRS"], main-4 = ["Standard_D2as_v5", 32, "Premium_LRS"] })
    error_message = "A node lacks its own machine, or its group's."
  }
}

run "a_node_keeps_its_old_settings_until_the_roll_reaches_it" {
  command = plan

  variables {
    secure_boot         = true
    control_plane_nodes = { main-0 = {}, main-1 = {} }
    node_overrides      = { main-1 = { secure_boot = "false", confidential_vm = "false" } }
  }

  assert {
    condition     = [for node in azurerm_linux_virtual_machine.control_plane : node.secure_boot_enabled] == [true, false]
    error_message = "Only the node without an override may have the new setting."
  }
}

run "a_disk_encryption_set_reaches_the_workers_and_each_node_in_its_turn" {
  command = plan

  variables {
    disk_encryption_set = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/keys/providers/Microsoft.Compute/diskEncryptionSets/disks"
    control_plane_nodes = { main-0 = {}, main-1 = {} }
    node_overrides      = { main-1 = { disk_encryption_set = "" } }
  }

  assert {
    condition     = [for node in azurerm_linux_virtual_machine.control_plane : node.os_disk[0].disk_encryption_set_id == var.disk_encryption_set] == [true, false]
    error_message = "Only the node without an override may have the set."
  }

  assert {
    condition     = azurerm_linux_virtual_machine_scale_set.workers["work"].os_disk[0].disk_encryption_set_id == var.disk_encryption_set
    error_message = "The workers lack the set."
  }
}

run "workers_have_no_identity_unless_asked_for" {
  command = plan

  assert {
    condition     = length(azurerm_linux_virtual_machine_scale_set.workers["work"].identity) + length(azurerm_storage_account.issuer) == 0 && output.workload_identity == null
    error_message = "A cluster without registries and service accounts has an identity or an issuer."
  }
}

run "a_public_zone_gets_a_record_within_it" {
  command = plan

  variables {
    api_record = { name = "api.dev.example.com", zone = "example.com", zone_id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/names/providers/Microsoft.Network/dnsZones/example.com" }
  }

  assert {
    condition     = [for record in azurerm_dns_a_record.cctl_api : "${record.resource_group_name} ${record.name}"] == ["names api.dev"] && length(azurerm_private_dns_a_record.cctl_api) == 0
    error_message = "The record is not in the public zone's group, under its name within the zone."
  }
}

run "a_private_zone_gets_a_record_for_its_own_name" {
  command = plan

  variables {
    api_record = { name = "example.com", zone = "example.com", zone_id = "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/names/providers/Microsoft.Network/privateDnsZones/example.com" }
  }

  assert {
    condition     = azurerm_private_dns_a_record.cctl_api["example.com"].name == "@" && length(azurerm_dns_a_record.cctl_api) == 0 && output.endpoint == "example.com"
    error_message = "The private zone does not get the record, or clients not the name."
  }
}

run "groups_have_what_is_their_own" {
  command = plan

  variables {
    kubernetes = {
      version = "1.34.3"
      groups = {
        gpu = {
          gpu    = true
          labels = { "cctl/revision" = "abc", "example.com/my_team" = "ml" }
          taints = [{ key = "nvidia.com/gpu", value = "present", effect = "NoSchedule" }, { key = "nvidia.com/gpu", effect = "NoExecute" }]
        }
      }
    }
    node_credentials     = { ca_hash = "sha256:00", join_token = "abcdef.0123456789abcdef", control_plane_proof = "a", worker_proof = "b" }
    uid                  = "0a1b2c3d"
    container_registries = ["/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.ContainerRegistry/registries/images"]
    node_groups = {
      main = { role = "control-plane", initial_count = 1, instance_type = "Standard_D2as_v5", disk_size = 30 }
      gpu  = { role = "worker", initial_count = 0, instance_type = "Standard_NC4as_T4_v3", disk_size = 100, autoscaling = { min = 0, max = 2 }, identity = "/subscriptions/00000000-0000-0000-0000-000000000001/resourcegroups/demo/providers/Microsoft.ManagedIdentity/userAssignedIdentities/own" }
      batch = {
        id       = "b47c40", role = "worker", initial_count = 1, instance_type = "Standard_D2as_v5", disk_size = 30
        policies = ["Reader"], tags = { team = "batch" }, security_groups = ["/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.Network/applicationSecurityGroups/web"]
      }
    }
  }

  assert {
    condition     = toset([for grant in azurerm_role_assignment.groups : grant.role_definition_name]) == toset(["AcrPull", "Reader"]) && length(local.worker_identities["batch"]) == 1
    error_message = "The group has not exactly one identity, or that cannot pull images."
  }

  assert {
    condition     = one(azurerm_linux_virtual_machine_scale_set.workers["gpu"].identity[0].identity_ids) == "/subscriptions/00000000-0000-0000-0000-000000000001/resourceGroups/demo/providers/Microsoft.ManagedIdentity/userAssignedIdentities/own"
    error_message = "The group lacks the identity that it names."
  }

  assert {
    condition     = length(azurerm_linux_virtual_machine_scale_set.workers["batch"].network_interface[0].ip_configuration[0].application_security_group_ids) == 1 && azurerm_linux_virtual_machine_scale_set.workers["batch"].tags.team == "batch"
    error_message = "The group lacks its security group or its tag."
  }

  assert {
    condition = { for key, value in azurerm_linux_virtual_machine_scale_set.workers["gpu"].tags : trimprefix(key, "k8s.io_cluster-autoscaler_node-template_") => value if startswith(key, "k8s.io") } == {
      "label_example.com_my~2team"  = "ml"
      "resources_ephemeral-storage" = "80Gi"
      "taint_nvidia.com_gpu"        = "present:NoSchedule"
    }
    error_message = "The node template is not that of the nodes."
  }
}
