# Plans only: an apply would run virsh.

variables {
  name        = "demo"
  uid         = "0123abcd"
  os_image    = "/images/os.qcow2"
  libvirt_uri = "qemu:///system"
  node_groups = {
    main = { role = "control-plane", initial_count = 3, vcpus = 2, memory = 2048, disk_size = 30 }
    work = { id = "000004", role = "worker", initial_count = 2, vcpus = 1, memory = 512, disk_size = 8 }
  }
}

run "defaults" {
  command = plan

  assert {
    condition     = output.endpoint == "10.208.0.2" && output.control_plane_nodes["main-2"].address == "10.208.0.5" && output.worker_nodes["work-1"].address == "10.208.5.1"
    error_message = "The addresses have moved."
  }

  assert {
    condition     = [for key in ["main-0", "main-1", "work-0"] : strcontains(local.vm_environments[key].user_data, "10.208.0.2/32")] == [true, false, false]
    error_message = "Exactly the first control-plane node must hold the endpoint."
  }

  assert {
    condition     = join(" ", local.guarded_ports.etcd.sources) == "10.208.0.2/32 10.208.0.3/32 10.208.0.4/32 10.208.0.5/32"
    error_message = "Only the control plane may reach etcd."
  }

  assert {
    condition     = alltrue([for part in ["type=\"kvm\"", "firmware=\"efi\"", "machine=\"q35\"", "filter=\"demo-0123abcd-firewall\""] : strcontains(local.vm_environments["main-0"].xml, part)])
    error_message = "The default is a q35 machine with KVM and UEFI, behind the filter."
  }
}

run "another_group_moves_no_address" {
  command = plan

  variables {
    node_groups = {
      added = { id = "000001", role = "worker", initial_count = 9, vcpus = 1, memory = 512, disk_size = 8 }
      main  = { role = "control-plane", initial_count = 5, vcpus = 2, memory = 2048, disk_size = 30 }
      work  = { id = "000004", role = "worker", initial_count = 2, vcpus = 1, memory = 512, disk_size = 8 }
    }
  }

  assert {
    condition     = output.endpoint == "10.208.0.2" && output.worker_nodes["work-1"].address == "10.208.5.1"
    error_message = "The addresses have moved."
  }
}

run "existing_network" {
  command = plan

  variables {
    existing_network    = { id = "a&b" }
    cidr                = "192.168.7.0/24"
    host_numbers        = { gateway = 254, endpoint = 9, nodes = { work-0 = 200 } }
    api_source_ranges   = []
    libvirt_socket_path = "/my sockets/libvirt"
  }

  assert {
    condition     = length(terraform_data.network) == 0 && strcontains(local.vm_environments["work-0"].xml, "network=\"a&amp;b\"")
    error_message = "An existing network is used, and not owned."
  }

  assert {
    condition     = yamldecode(local.vm_environments["work-0"].network_config).ethernets.primary.routes[0].via == "192.168.7.254"
    error_message = "Nodes must use the network's own gateway."
  }

  assert {
    condition     = contains(local.guarded_ports.api.sources, "192.168.7.200/32") && !contains(local.guarded_ports.api.sources, "0.0.0.0/0")
    error_message = "With no source allowed, nodes must still reach the API."
  }

  assert {
    condition     = contains(local.guarded_ports.admission.sources, "192.168.7.200/32") && alltrue([for source in local.guarded_ports.admission.sources : endswith(source, "/32")])
    error_message = "In an existing network, only the cluster's own machines may pass for workers."
  }

  assert {
    condition     = alltrue([for node in output.control_plane_nodes : contains(local.guarded_ports.ssh.sources, "${node.address}/32")])
    error_message = "Each control-plane node must reach the others' SSH."
  }

  assert {
    condition     = output.libvirt_uri == "qemu:///system?socket=%2Fmy%20sockets%2Flibvirt"
    error_message = "The socket must be in the URI."
  }
}

run "direct_boot" {
  command = plan

  variables {
    boot_mode = "direct-linux-boot"
    kernel    = "https://a.example/kernel#sha256=0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a"
    initrd    = "/mirror/same#sha256=0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a0a"
    cmdline   = "</cmdline> & \"a\""
    nvram     = "/usr/share/OVMF/OVMF_VARS.fd"
  }

  assert {
    condition     = length(terraform_data.file) == 2 && terraform_data.file["0a0a0a0a0a0a"].triggers_replace.name == "demo-0123abcd-file-0a0a0a0a0a0a.img"
    error_message = "One content is one volume."
  }

  assert {
    condition     = alltrue([for part in ["<cmdline>&lt;/cmdline&gt; &amp; &quot;a&quot;</cmdline>", "/OVMF_CODE.fd</loader>"] : strcontains(local.vm_environments["work-0"].xml, part)])
    error_message = "The command line must stay text, and the firmware must go with the nvram."
  }
}

run "no_spot_nodes" {
  command = plan

  variables {
    node_groups = { main = { role = "control-plane", initial_count = 1, vcpus = 2, memory = 2048, disk_size = 30, spot = true } }
  }

  expect_failures = [var.node_groups]
}

run "no_kernel_under_uefi" {
  command = plan

  variables {
    kernel = "/kernel"
  }

  expect_failures = [var.boot_mode]
}

run "no_url_without_checksum" {
  command = plan

  variables {
    os_image = "https://a.example/os.qcow2"
  }

  expect_failures = [terraform_data.file]
}

run "no_address_twice" {
  command = plan

  variables {
    host_numbers = { nodes = { work-0 = 2 } }
  }

  expect_failures = [terraform_data.network_start]
}

run "no_subnets" {
  command = plan

  variables {
    existing_network = { id = "lab", subnets = ["a"] }
  }

  expect_failures = [terraform_data.network_start]
}

run "no_public_range_for_a_private_cluster" {
  command = plan

  variables {
    internal_load_balancer = true
    cidr                   = "198.18.0.0/16"
  }

  expect_failures = [terraform_data.endpoint]
}

run "the_listed_control_plane_nodes_exist_each_with_its_own_size" {
  command = plan

  variables {
    control_plane_nodes = { main-1 = { vcpus = 4, disk_size = 40 }, main-4 = {} }
  }

  assert {
    condition = jsonencode({
      for key, vm in local.vm_triggers : key => [vm.hardware.vcpus, vm.hardware.memory, vm.disk_size]
    }) == jsonencode({ main-1 = [4, 2048, 40], main-4 = [2, 2048, 30], work-0 = [1, 512, 8], work-1 = [1, 512, 8] })
    error_message = "A node lacks its own size, or its group's."
  }

  assert {
    condition     = [for key in ["main-1", "main-4"] : strcontains(local.vm_environments[key].user_data, "10.208.0.2/32")] == [true, false]
    error_message = "The first of the nodes that exist must hold the endpoint."
  }
}

run "a_node_keeps_its_old_settings_until_the_roll_reaches_it" {
  command = plan

  variables {
    accelerator         = "kvm"
    control_plane_nodes = { main-0 = {} }
    node_overrides      = { work-1 = { accelerator = "emulation" } }
  }

  assert {
    condition     = [for key in ["main-0", "work-0", "work-1"] : local.settings[key].accelerator] == ["kvm", "kvm", "emulation"]
    error_message = "Only the nodes without an override may have the new setting."
  }
}
