mock_provider "google" {
  mock_resource "google_compute_address" {
    defaults = { address = "192.0.2.1" }
  }

  # OpenTofu fills in mocked values while it plans, and the provider checks the form of these.
  mock_resource "google_service_account" {
    defaults = {
      name   = "projects/dummy-project/serviceAccounts/group-b47c40@dummy-project.iam.gserviceaccount.com"
      member = "serviceAccount:group-b47c40@dummy-project.iam.gserviceaccount.com"
    }
  }

  mock_data "google_compute_subnetwork" {
    defaults = {
      id            = "projects/dummy-project/regions/europe-west1/subnetworks/theirs"
      network       = "https://www.googleapis.com/compute/v1/projects/dummy-project/global/networks/shared"
      ip_cidr_range = "10.7.0.0/20"
    }
  }
}

# Only the names that older variables files have, and a uid, so that a plan knows all names.
variables {
  name                   = "demo"
  uid                    = "0a1b2c3d"
  project                = "dummy-project"
  region                 = "europe-west1"
  zone                   = "europe-west1-b"
  image_id               = "projects/images/global/images/node"
  debug                  = false
  custom_endpoint        = ""
  internal_load_balancer = false
  node_groups = {
    main = { role = "control-plane", initial_count = 3, zone = "europe-west1-b", instance_type = "n2d-standard-4", disk_size = 30, disk_type = "pd-ssd" }
    work = { role = "worker", initial_count = 2, zone = "europe-west1-c", instance_type = "n2d-standard-4", disk_size = 30, disk_type = "pd-ssd" }
  }
}

run "by_default" {
  command = plan

  assert {
    condition     = alltrue([for node in google_compute_instance.control_plane : length(node.network_interface[0].access_config) == 0 && length(node.service_account) == 0])
    error_message = "A node has a public address, or an account that nobody named."
  }

  assert {
    condition     = !contains(keys(google_compute_instance.control_plane["main-0"].metadata), "serial-port-enable")
    error_message = "The serial console is open without debug."
  }

  assert {
    condition     = google_compute_firewall.control_plane["peers"].priority < google_compute_firewall.closed.priority && google_compute_firewall.closed.priority < google_compute_firewall.cluster.priority
    error_message = "Workers reach etcd, or the control plane does not."
  }

  assert {
    condition     = contains(one(google_compute_firewall.closed.deny).ports, "2379-2381") && google_compute_firewall.control_plane["peers"].source_tags == toset(["demo-0a1b2c3d-control-plane"])
    error_message = "etcd is not closed to all but the control plane."
  }

  assert {
    condition = alltrue([
      one(google_compute_firewall.cluster.allow).protocol == "all",
      one(google_compute_firewall.control_plane["peers"].allow).protocol == "all",
      one(google_compute_firewall.closed.deny).protocol == "tcp",
      !contains(one(google_compute_firewall.closed.deny).ports, "10250"),
      contains(google_compute_instance.control_plane["main-0"].tags, one(google_compute_firewall.cluster.source_tags)),
    ])
    error_message = "VXLAN, the kubelet's port or SSH from the control plane does not pass between nodes."
  }

  assert {
    condition     = contains(google_compute_firewall.control_plane["health"].source_ranges, "209.85.152.0/22")
    error_message = "The external load balancer's health checks are locked out."
  }

  assert {
    condition     = output.internal_endpoint == "api.demo-0a1b2c3d.internal" && google_dns_record_set.api.name == "api.demo-0a1b2c3d.internal."
    error_message = "Nodes are sent to a name that has no record."
  }
}

run "private_with_few_sources" {
  command = plan

  variables {
    internal_load_balancer = true
    api_source_ranges      = ["10.9.0.0/16"]
    ssh_source_ranges      = []
  }

  assert {
    condition     = google_compute_address.endpoint.address_type == "INTERNAL" && alltrue([for rule in google_compute_forwarding_rule.control_plane : rule.load_balancing_scheme == "INTERNAL"])
    error_message = "The endpoint is public."
  }

  assert {
    condition     = google_compute_firewall.control_plane["api"].source_ranges == toset(["10.9.0.0/16"]) && !contains(keys(google_compute_firewall.control_plane), "ssh")
    error_message = "The allowed sources do not apply."
  }

  assert {
    condition     = contains(google_compute_firewall.control_plane["health"].source_ranges, "130.211.0.0/22")
    error_message = "The internal load balancer's health checks are locked out."
  }
}

run "confidential_with_debug" {
  command = plan

  variables {
    cc_technology = "SEV_SNP"
    debug         = true
  }

  assert {
    condition = alltrue([
      for node in [google_compute_instance.control_plane["main-2"], google_compute_instance_template.workers["work"]] :
      node.confidential_instance_config[0].confidential_instance_type == "SEV_SNP" && node.scheduling[0].on_host_maintenance == "TERMINATE" &&
      node.min_cpu_platform == "AMD Milan" && node.shielded_instance_config[0].enable_secure_boot && node.metadata["serial-port-enable"] == "true"
    ])
    error_message = "A node lacks a setting of a Confidential VM, or its console."
  }
}

run "spot_arm_and_autoscaled_groups" {
  command = plan

  variables {
    node_groups = {
      main = { role = "control-plane", initial_count = 3, zones = ["europe-west1-b", "europe-west1-c"], instance_type = "e2-standard-2", disk_size = 30 }
      arm  = { role = "worker", initial_count = 2, zones = ["europe-west1-b", "europe-west1-c"], instance_type = "c4a-standard-2", disk_size = 30, spot = true, image = "projects/images/global/images/arm" }
      auto = { role = "worker", initial_count = 2, instance_type = "e2-standard-2", disk_size = 30, autoscaling = { min = 1, max = 5 } }
    }
  }

  assert {
    condition     = keys(google_compute_instance_group.control_plane) == ["europe-west1-b", "europe-west1-c"]
    error_message = "A zone of the control plane is not behind the load balancer."
  }

  assert {
    condition     = [for key in ["arm", "auto"] : google_compute_instance_template.workers[key].scheduling[0].provisioning_model] == ["SPOT", "STANDARD"]
    error_message = "The wrong group is spot."
  }

  assert {
    condition     = [for key in ["arm", "auto"] : google_compute_instance_template.workers[key].disk[0].disk_type] == ["hyperdisk-balanced", "pd-balanced"]
    error_message = "A series has a disk type that it cannot take."
  }

  assert {
    condition     = [for key in ["arm", "auto"] : google_compute_instance_template.workers[key].shielded_instance_config[0].enable_secure_boot] == [false, true]
    error_message = "The wrong group has secure boot."
  }

  assert {
    condition     = google_compute_instance_template.workers["arm"].disk[0].source_image == "projects/images/global/images/arm"
    error_message = "A group's own image is not used."
  }

  assert {
    condition     = alltrue([for policy in google_compute_region_instance_group_manager.workers["arm"].update_policy : policy.type == "OPPORTUNISTIC" && policy.instance_redistribution_type == "NONE"])
    error_message = "Google may replace or move nodes unasked."
  }

  assert {
    condition = alltrue([
      one(google_compute_region_instance_group_manager.workers["arm"].instance_lifecycle_policy).force_update_on_repair == "YES",
      one(google_compute_instance_group_manager.workers["auto"].instance_lifecycle_policy).force_update_on_repair == "YES",
    ])
    error_message = "A repaired node would start from its old template, and could not join."
  }

  assert {
    condition     = keys(google_compute_instance_group_manager.workers) == ["auto"] && keys(output.autoscaler_nodes) == ["auto"]
    error_message = "The autoscaled group is not one that the autoscaler can drive."
  }
}

run "existing_network" {
  command = plan

  variables {
    existing_network = { id = "shared", subnets = ["theirs"] }
  }

  assert {
    condition     = length(google_compute_network.this) + length(google_compute_subnetwork.nodes) + length(google_compute_router.nat) == 0
    error_message = "A network is made although there is one."
  }

  assert {
    condition     = output.node_cidr == "10.7.0.0/20" && endswith(google_compute_instance.control_plane["main-0"].network_interface[0].subnetwork, "/theirs")
    error_message = "The nodes are not in the existing subnet."
  }
}

run "subnet_of_another_network" {
  command = plan

  variables {
    existing_network = { id = "other", subnets = ["theirs"] }
  }

  expect_failures = [data.google_compute_subnetwork.existing]
}

run "shared_vpc" {
  command = plan

  variables {
    existing_network = { id = "projects/host/global/networks/shared", subnets = ["theirs"] }
  }

  assert {
    condition     = alltrue([for rule in concat(values(google_compute_firewall.control_plane), [google_compute_firewall.closed, google_compute_firewall.cluster]) : rule.project == "host"])
    error_message = "A firewall rule is not in the network's project."
  }
}

run "spot_control_plane" {
  command = plan

  variables {
    node_groups = { main = { role = "control-plane", initial_count = 1, instance_type = "e2-standard-2", disk_size = 30, spot = true } }
  }

  expect_failures = [var.node_groups]
}

run "name_too_long" {
  command = plan

  variables {
    name        = "a-name-of-thirty-one-characters"
    node_groups = { main = { role = "control-plane", initial_count = 1, instance_type = "e2-standard-2", disk_size = 30 } }
  }

  expect_failures = [google_compute_instance.control_plane]
}

run "the_listed_control_plane_nodes_exist_each_with_its_own_machine" {
  command = plan

  variables {
    control_plane_nodes = { main-1 = { instance_type = "c4a-standard-2", disk_size = 40, disk_type = "" }, main-4 = {} }
  }

  assert {
    condition = jsonencode({
      for key, node in google_compute_instance.control_plane : key => [
        node.machine_type, node.boot_disk[0].initialize_params[0].size, node.boot_disk[0].initialize_params[0].type,
        node.shielded_instance_config[0].enable_secure_boot,
      ]
    }) == jsonencode({ main-1 = ["c4a-standard-2", 40, "hyperdisk-balanced", false], main-4 = ["n2d-standard-4", 30, "pd-ssd", true] })
    error_message = "A node lacks its own machine, or its group's."
  }
}

run "a_node_keeps_its_old_settings_until_the_roll_reaches_it" {
  command = plan

  variables {
    secure_boot         = false
    cc_technology       = "SEV"
    control_plane_nodes = { main-0 = {}, main-1 = {} }
    node_overrides      = { main-1 = { secure_boot = "", cc_technology = "" } }
  }

  assert {
    condition = jsonencode([
      for node in google_compute_instance.control_plane :
      [node.shielded_instance_config[0].enable_secure_boot, length(node.confidential_instance_config)]
    ]) == jsonencode([[false, 1], [true, 0]])
    error_message = "Only the node without an override may have the new settings."
  }
}

run "a_new_key_reaches_the_workers_and_each_node_in_its_turn" {
  command = plan

  variables {
    disk_encryption_key = "projects/dummy-project/locations/europe-west1/keyRings/ring/cryptoKeys/new"
    control_plane_nodes = { main-0 = {}, main-1 = {} }
    node_overrides      = { main-1 = { disk_encryption_key = "projects/dummy-project/locations/europe-west1/keyRings/ring/cryptoKeys/old" } }
  }

  assert {
    condition     = [for node in google_compute_instance.control_plane : basename(node.boot_disk[0].kms_key_self_link)] == ["new", "old"]
    error_message = "Only the node without an override may have the new key."
  }

  assert {
    condition     = google_compute_instance_template.workers["work"].disk[0].disk_encryption_key[0].kms_key_self_link == var.disk_encryption_key
    error_message = "The workers lack the key."
  }
}

run "os_login_asks_cctl_for_no_second_factor" {
  variables {
    kubernetes       = { version = "1.34.3" }
    node_credentials = { ca_hash = "sha256:00", join_token = "abcdef.0123456789abcdef", control_plane_proof = "a", worker_proof = "b" }
  }

  assert {
    condition     = alltrue([for node in google_compute_instance.control_plane : strcontains(node.metadata["user-data"], "cctl-os-login.conf")])
    error_message = "A control-plane node would ask cctl for a second factor."
  }

  assert {
    condition     = !anytrue([for key in keys(google_compute_instance.control_plane["main-0"].metadata) : strcontains(key, "oslogin")])
    error_message = "The nodes override the project's OS Login for people too."
  }
}

run "a_pool_without_accounts_is_disabled" {
  command = plan

  variables {
    service_accounts = {}
    dns_domain       = "own.test"
  }

  assert {
    condition     = google_iam_workload_identity_pool.issuer["this"].disabled && length(google_project_iam_member.service_accounts) == 0
    error_message = "The pool still admits tokens."
  }

  assert {
    condition     = google_iam_workload_identity_pool_provider.issuer["this"].oidc[0].issuer_uri == "https://kubernetes.default.svc.own.test"
    error_message = "The provider does not trust kubeadm's issuer."
  }
}

run "no_pool_unless_asked_for" {
  command = plan

  assert {
    condition     = length(google_iam_workload_identity_pool.issuer) == 0 && output.workload_identity == null
    error_message = "A cluster without service accounts has a pool."
  }
}

run "a_record_gives_the_api_its_name" {
  command = plan

  variables {
    api_record = { name = "api.example.com", zone = "example.com", zone_id = "names" }
  }

  assert {
    condition     = output.endpoint == "api.example.com" && [for record in google_dns_record_set.cctl_api : "${record.managed_zone} ${record.name}"] == ["names api.example.com."]
    error_message = "Clients do not get the name, or the zone does not get the record."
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
    node_credentials              = { ca_hash = "sha256:00", join_token = "abcdef.0123456789abcdef", control_plane_proof = "a", worker_proof = "b" }
    existing_network              = { id = "shared", subnets = ["theirs"] }
    service_account_control_plane = "main@dummy-project.iam.gserviceaccount.com"
    node_groups = {
      main = { role = "control-plane", initial_count = 1, instance_type = "n2d-standard-4", disk_size = 30, security_groups = ["watched"] }
      gpu  = { role = "worker", initial_count = 0, instance_type = "a2-highgpu-2g", disk_size = 30, autoscaling = { min = 0, max = 2 }, identity = "own@dummy-project.iam.gserviceaccount.com" }
      batch = {
        id      = "b47c40", role = "worker", initial_count = 1, instance_type = "n4-standard-2", disk_size = 30, disk_iops = 4000
        spot    = true, instance_types = ["n4-standard-2", "c4-standard-2"]
        subnets = ["batch"], security_groups = ["web"], policies = ["roles/viewer"], tags = { team = "batch" }
      }
    }
  }

  assert {
    condition     = keys(google_compute_region_instance_group_manager.workers) == ["batch"] && length(one(google_compute_region_instance_group_manager.workers["batch"].instance_flexibility_policy[0].instance_selections).machine_types) == 2
    error_message = "A group of several types is not regional, or lacks one."
  }

  assert {
    condition     = google_compute_instance_template.workers["batch"].tags == toset(["demo-0a1b2c3d", "web"]) && contains(google_compute_instance.control_plane["main-0"].tags, "watched")
    error_message = "A node lacks the cluster's network tag, or its own."
  }

  assert {
    condition     = endswith(google_compute_instance_template.workers["batch"].network_interface[0].subnetwork, "/subnetworks/batch") && google_compute_instance_template.workers["batch"].disk[0].provisioned_iops == 4000
    error_message = "The group lacks its subnetwork or its IOPS."
  }

  assert {
    condition     = keys(google_project_iam_member.groups) == ["b47c40/roles/artifactregistry.reader", "b47c40/roles/viewer"] && length(google_service_account_iam_member.groups) == 1 && startswith(google_compute_instance_template.workers["gpu"].service_account[0].email, "own@")
    error_message = "A group lacks its identity, or cannot pull images or get volumes."
  }

  assert {
    condition     = local.node_template_metadata == { gpu = { kube-env = yamlencode({ AUTOSCALER_ENV_VARS = "os=linux;os_distribution=ubuntu;arch=amd64;node_labels=example.com/my_team=ml;node_taints=nvidia.com/gpu=present:NoSchedule;extended_resources=nvidia.com/gpu=2" }) } }
    error_message = "The node template is not that of the nodes."
  }

  assert {
    condition     = alltrue([for machines in [google_compute_instance_template.workers, google_compute_instance.control_plane] : alltrue([for machine in machines : machine.metadata["block-project-ssh-keys"] == "true"])])
    error_message = "A node takes the project's SSH keys."
  }

  assert {
    condition     = [for key in ["gpu", "batch"] : contains(keys(module.cluster.node_files[key]), "/usr/local/sbin/cctl-gpu")] == [true, false]
    error_message = "The wrong group installs the driver."
  }
}

run "types_with_different_disks_are_refused" {
  command = plan

  variables {
    node_groups = {
      main = { role = "control-plane", initial_count = 1, instance_type = "n2d-standard-4", disk_size = 30 }
      work = { role = "worker", initial_count = 1, instance_type = "n2-standard-2", disk_size = 30, spot = true, instance_types = ["n2-standard-2", "n4-standard-2"] }
    }
  }

  expect_failures = [google_compute_instance_template.workers]
}
