locals {
  etcd_ports = "2379-2381"

  # A machine that reaches it counts as one of the cluster's when it asks to join.
  admission_port = "791"

  health_check_ranges = concat(
    ["35.191.0.0/16"],
    var.internal_load_balancer ? ["130.211.0.0/22"] : ["209.85.152.0/22", "209.85.204.0/22"],
  )

  # The load balancer keeps the client's address, so these rules are what limits its sources.
  # The lowest priority wins: the exceptions (900) to a denial (910) that also overrides what an
  # existing network allows at the usual 1000, and then all else within the cluster (920).
  to_control_plane = {
    peers  = { ports = null, tags = [local.network_tags.control_plane], ranges = null }
    health = { ports = values(local.ports), tags = null, ranges = local.health_check_ranges }
    api    = { ports = [local.ports.api], tags = null, ranges = var.api_source_ranges }
    ssh    = { ports = [local.ports.ssh], tags = null, ranges = var.ssh_source_ranges }
    api-from-nodes = {
      ports  = [local.ports.api, local.admission_port]
      tags   = [local.network_tags.node]
      ranges = concat([var.pod_cidr], [for address in google_compute_address.nat : "${address.address}/32" if !var.internal_load_balancer])
    }
  }

  # A rule without a source would admit everyone.
  without_source = [for key, ranges in { api = var.api_source_ranges, ssh = var.ssh_source_ranges } : key if length(ranges) == 0]
}

resource "google_compute_firewall" "control_plane" {
  for_each = { for key, rule in local.to_control_plane : key => rule if !contains(local.without_source, key) }

  name          = "${local.name}-${each.key}"
  description   = "${local.ownership_tag} google_compute_firewall.control_plane:${each.key}"
  project       = local.network_project
  network       = local.network
  priority      = 900
  target_tags   = [local.network_tags.control_plane]
  source_tags   = each.value.tags
  source_ranges = each.value.ranges

  allow {
    protocol = each.value.ports == null ? "all" : "tcp"
    ports    = each.value.ports
  }
}

resource "google_compute_firewall" "closed" {
  name          = "${local.name}-closed"
  description   = "${local.ownership_tag} google_compute_firewall.closed"
  project       = local.network_project
  network       = local.network
  priority      = 910
  target_tags   = [local.network_tags.control_plane]
  source_ranges = ["0.0.0.0/0"]

  deny {
    protocol = "tcp"
    ports    = [local.ports.ssh, local.admission_port, local.etcd_ports, local.ports.api]
  }
}

# Every protocol, since the pod network is the user's choice. A tag covers only a node's own address.
resource "google_compute_firewall" "cluster" {
  name          = "${local.name}-cluster"
  description   = "${local.ownership_tag} google_compute_firewall.cluster"
  project       = local.network_project
  network       = local.network
  priority      = 920
  target_tags   = [local.network_tags.node]
  source_tags   = [local.network_tags.node]
  source_ranges = [var.pod_cidr]

  allow {
    protocol = "all"
  }

  # Without the denial, this would open etcd to the workers.
  depends_on = [google_compute_firewall.closed]
}
