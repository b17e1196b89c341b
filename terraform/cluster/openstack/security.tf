# Each group keeps Neutron's default rules, which allow all outbound traffic.
resource "openstack_networking_secgroup_v2" "this" {
  for_each = toset(["control-plane", "worker"])

  name        = "${local.name}-${each.key}"
  description = "${local.ownership_tag} openstack_networking_secgroup_v2.this:${each.key}"
  tags        = local.tags
}

locals {
  # The pod network is the user's choice, so only SSH and etcd (2379 to 2381) are left out.
  all_but_etcd = {
    tcp-below-etcd = { protocol = "tcp", ports = [23, 2378] }
    tcp-above-etcd = { protocol = "tcp", ports = [2382, 65535] }
    udp            = { protocol = "udp" }
    icmp           = { protocol = "icmp" }
  }

  # The subnet holds the load balancer's addresses, and those of nodes that use the endpoint.
  clients = {
    api = setunion(var.api_source_ranges, [local.cidr], local.group_ranges)
    ssh = setunion(var.ssh_source_ranges, [local.cidr])
  }

  rules = merge(
    {
      workers-from-control-plane = { to = "worker", group = "control-plane" }
      workers-from-workers       = { to = "worker", group = "worker" }
      workers-from-pods          = { to = "worker", range = var.pod_cidr }

      # Calico's default tunnel. Not every version of Neutron and of the provider knows its name.
      workers-ip-in-ip = { to = "control-plane", group = "worker", protocol = "4" }
    },
    { for key, rule in local.all_but_etcd : "workers-${key}" => merge(rule, { to = "control-plane", group = "worker" }) },
    { for key, rule in local.all_but_etcd : "pods-${key}" => merge(rule, { to = "control-plane", range = var.pod_cidr }) },

    # A rule for the group would admit its ports' allowed address pairs too, and so every pod to etcd.
    # These take every protocol: without a load balancer, the endpoint moves by VRRP.
    {
      for key, node in module.cluster.control_plane_nodes :
      "peer-${node.id}" => { to = "control-plane", range = "${openstack_networking_port_v2.control_plane[key].all_fixed_ips[0]}/32" }
    },

    # With OVN and without a load balancer, a node sees the client's own address.
    merge([
      for service, ranges in local.clients : {
        for range in ranges :
        "${service}-${range}" => { to = "control-plane", range = range, protocol = "tcp", ports = [local.ports[service], local.ports[service]] }
      }
    ]...),
  )
}

resource "openstack_networking_secgroup_rule_v2" "ingress" {
  for_each = local.rules

  description       = "${local.ownership_tag} openstack_networking_secgroup_rule_v2.ingress:${each.key}"
  security_group_id = openstack_networking_secgroup_v2.this[each.value.to].id
  direction         = "ingress"
  ethertype         = "IPv4"
  protocol          = try(each.value.protocol, null)
  port_range_min    = try(each.value.ports[0], null)
  port_range_max    = try(each.value.ports[1], null)
  remote_ip_prefix  = lookup(each.value, "range", null)
  remote_group_id   = contains(keys(each.value), "group") ? openstack_networking_secgroup_v2.this[each.value.group].id : null
}
