mock_provider "openstack" {
  mock_data "openstack_identity_auth_scope_v3" {
    defaults = { project_id = "own" }
  }
  mock_data "openstack_blockstorage_availability_zones_v3" {
    defaults = { names = ["a", "storage"] }
  }
  mock_data "openstack_networking_subnet_v2" {
    defaults = { cidr = "172.16.0.0/24" }
  }
  mock_resource "openstack_networking_port_v2" {
    defaults = { all_fixed_ips = ["10.0.0.5"] }
  }
  mock_resource "openstack_lb_loadbalancer_v2" {
    defaults = { vip_address = "10.0.0.9" }
  }
}

# No mock can give the external network a name, so the floating IP is left to the real services.
variables {
  internal_load_balancer = true

  name                = "demo"
  uid                 = "0123abcd"
  project_id          = "own"
  floating_ip_pool_id = "external"
  image_url           = "https://images.example/a.img"
  node_groups = {
    main    = { role = "control-plane", initial_count = 3, zones = ["a", "b"], flavor_name = "small", state_disk_size = 8 }
    workers = { role = "worker", initial_count = 1, zone = "b", flavor_id = "1", state_disk_size = 8, image = "https://images.example/b.raw?x" }
  }
}

run "ovn_gets_only_what_it_supports" {
  command = plan

  variables {
    load_balancer = "ovn"
  }

  assert {
    condition = alltrue([
      openstack_lb_loadbalancer_v2.api[0].loadbalancer_provider == "ovn",
      openstack_lb_pool_v2.control_plane["api"].lb_method == "SOURCE_IP_PORT",
      openstack_lb_monitor_v2.control_plane["api"].type == "TCP",
      try(length(openstack_lb_listener_v2.control_plane["api"].allowed_cidrs), 0) == 0,
    ])
    error_message = "OVN would refuse this load balancer."
  }
}

run "a_private_cluster_in_an_existing_network_makes_no_network_and_no_public_address" {
  command = plan

  variables {
    existing_network    = { id = "theirs", subnets = ["subnet"] }
    floating_ip_pool_id = null
  }

  assert {
    condition = output.node_cidr == "172.16.0.0/24" && 0 == sum([
      length(openstack_networking_network_v2.this), length(openstack_networking_subnet_v2.nodes),
      length(openstack_networking_router_v2.this), length(openstack_networking_floatingip_v2.api),
    ])
    error_message = "It makes a network or a floating IP."
  }
}

run "an_image_that_is_on_this_machine_is_not_downloaded" {
  command = plan

  variables {
    image_folder = "/images"
  }

  assert {
    condition = alltrue([
      for url, key in local.upload_keys :
      openstack_images_image_v2.nodes[key].local_file_path == "/images/${sha256(url)}" && openstack_images_image_v2.nodes[key].image_source_url == null
    ])
    error_message = "With a private CA, the provider could not verify the image's server."
  }
}

run "another_project_is_refused" {
  command = plan

  variables {
    project_id = "other"
  }

  expect_failures = [data.openstack_identity_auth_scope_v3.this]
}

run "what_openstack_cannot_honour_is_refused" {
  command = plan

  variables {
    existing_network = { id = "theirs" }
    dns_nameservers  = ["192.0.2.53"]
    image_id         = "second"
    node_groups      = { main = { role = "control-plane", initial_count = 1, flavor_id = "1", state_disk_size = 8, spot = true } }
  }

  expect_failures = [var.node_groups, var.dns_nameservers, var.image_url]
}

run "zones_images_and_rules" {
  variables {
    api_source_ranges = ["192.0.2.0/24", "10.0.0.0/16"]
    ssh_source_ranges = []
  }

  assert {
    condition     = output.endpoint == "10.0.0.9" && output.internal_endpoint == "10.0.0.9"
    error_message = "A private cluster's endpoint must be the load balancer's own address."
  }

  assert {
    condition     = toset(openstack_lb_listener_v2.control_plane["ssh"].allowed_cidrs) == toset(["10.0.0.0/16"])
    error_message = "An empty list would let everyone in."
  }

  assert {
    condition = toset([
      for key, rule in local.rules : key
      if rule.to == "control-plane" && !contains(["udp", "icmp", "4"], lookup(rule, "protocol", "any")) &&
      try(rule.ports[0] <= 2381 && rule.ports[1] >= 2379, true)
    ]) == toset([for node in module.cluster.control_plane_nodes : "peer-${node.id}"])
    error_message = "Only control-plane nodes may reach etcd."
  }

  assert {
    condition = (
      [for node in openstack_compute_instance_v2.control_plane : node.availability_zone] == ["a", "b", "a"] &&
      openstack_blockstorage_volume_v3.control_plane["main-0"].availability_zone == "a" &&
      openstack_blockstorage_volume_v3.control_plane["main-1"].availability_zone != "b"
    )
    error_message = "A disk must be in its node's zone exactly where Cinder has that zone."
  }

  assert {
    condition     = alltrue([for node in merge(openstack_compute_instance_v2.control_plane, openstack_compute_instance_v2.workers) : node.force_delete])
    error_message = "A soft-deleted instance would keep its port and its volume."
  }

  assert {
    condition     = toset([for image in openstack_images_image_v2.nodes : image.disk_format]) == toset(["qcow2", "raw"])
    error_message = "Each URL must be uploaded once, in its own format."
  }
}

run "without_a_load_balancer_the_first_node_holds_the_address" {
  variables {
    load_balancer = "none"
  }

  assert {
    condition     = length(openstack_lb_loadbalancer_v2.api) + length(openstack_lb_member_v2.control_plane) == 0 && length(openstack_networking_port_v2.api) == 1
    error_message = "It must use a reserved port, and no Octavia."
  }

  assert {
    condition     = [for key, data in module.cluster.node_user_data : key if strcontains(data, "10.0.0.5/32")] == ["main-0"]
    error_message = "Exactly the first control-plane node must take the address."
  }

  assert {
    condition = alltrue([
      for flow in [
        { from = "control-plane", to = "control-plane", protocol = "vrrp", port = 0 },
        { from = "control-plane", to = "control-plane", protocol = "tcp", port = 22 },
        { from = "control-plane", to = "worker", protocol = "tcp", port = 22 },
        { from = "control-plane", to = "worker", protocol = "tcp", port = 10250 },
        { from = "control-plane", to = "worker", protocol = "udp", port = 8472 },
        { from = "worker", to = "control-plane", protocol = "udp", port = 8472 },
        { from = "worker", to = "worker", protocol = "udp", port = 8472 },
        { from = "control-plane", to = "worker", protocol = "4", port = 0 },
        { from = "worker", to = "control-plane", protocol = "4", port = 0 },
        { from = "worker", to = "control-plane", protocol = "tcp", port = 179 },
        ] : anytrue([
          for rule in local.rules :
          rule.to == flow.to && lookup(rule, "protocol", flow.protocol) == flow.protocol &&
          try(rule.ports[0] <= flow.port && flow.port <= rule.ports[1], true) &&
          try(rule.group, rule.range == "10.0.0.5/32" ? "control-plane" : "") == flow.from
      ])
    ])
    error_message = "VRRP, SSH, the kubelet's port, VXLAN, IP-in-IP and BGP must pass between nodes."
  }

  assert {
    condition     = alltrue([for port in openstack_networking_port_v2.control_plane : contains(port.allowed_address_pairs[*].ip_address, "10.0.0.5")])
    error_message = "Every control-plane node must be allowed to take the address over."
  }
}

run "the_listed_control_plane_nodes_exist_each_with_its_own_machine" {
  command = plan

  variables {
    flavor_ids          = ["7"]
    control_plane_nodes = { main-4 = { instance_type = "7", disk_size = 9, disk_type = "fast" }, main-6 = {} }
  }

  assert {
    condition = alltrue([
      keys(openstack_compute_instance_v2.control_plane) == ["main-4", "main-6"],
      openstack_compute_instance_v2.control_plane["main-4"].flavor_id == "7",
      openstack_compute_instance_v2.control_plane["main-6"].flavor_name == "small",
      values(openstack_blockstorage_volume_v3.control_plane)[*].size == [9, 8],
      openstack_blockstorage_volume_v3.control_plane["main-4"].volume_type == "fast",
      values(terraform_data.control_plane_disk_type)[*].input == ["fast", ""],
    ])
    error_message = "A node lacks its own machine, or its group's."
  }
}

run "a_record_gives_the_api_its_name" {
  command = plan

  variables {
    api_record = { name = "api.example.com", zone = "example.com", zone_id = "names" }
  }

  assert {
    condition     = output.endpoint == "api.example.com" && [for record in openstack_dns_recordset_v2.cctl_api : "${record.zone_id} ${record.name}"] == ["names api.example.com."]
    error_message = "Clients do not get the name, or the zone does not get the record."
  }
}

run "groups_have_what_is_their_own" {
  command = plan

  variables {
    existing_network = { id = "theirs", subnets = ["nodes"] }
    node_groups = {
      main  = { role = "control-plane", initial_count = 1, flavor_name = "small", state_disk_size = 8, security_groups = ["watched"] }
      plain = { role = "worker", initial_count = 1, flavor_id = "1", state_disk_size = 8 }
      batch = { role = "worker", initial_count = 2, flavor_id = "1", state_disk_size = 8, subnets = ["batch"], security_groups = ["web"], tags = { team = "batch" } }
    }
  }

  assert {
    condition     = keys(openstack_networking_port_secgroup_associate_v2.workers) == ["batch-0", "batch-1"] && length(openstack_networking_port_secgroup_associate_v2.control_plane) == 1
    error_message = "A node lacks its security group, or has another's."
  }

  assert {
    condition     = openstack_networking_port_v2.workers["batch-1"].fixed_ip[0].subnet_id == "batch" && contains(openstack_networking_port_v2.workers["batch-1"].tags, "team=batch") && !contains(openstack_networking_port_v2.workers["plain-0"].tags, "team=batch")
    error_message = "A port lacks its group's subnet or tag, or has another's."
  }
}
