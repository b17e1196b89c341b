"""Boots each running machine of a test's cloud as a node, and stands in for the network around them.

Run it with moto's Python, as root, under isolate.sh. It prints its folder, which node.sh takes,
and ends with its standard input.
"""

import argparse
import logging
import os
import select
import sys
from pathlib import Path

import cgroups
import company
import hosts
import janitor
import mirror
import relay
from aws import Aws
from azure import Azure
from balancer import Balancer
from firewall import Firewall
from gcp import Gcp
from model import Machine, Snapshot, Source
from node import Node
from openstack import OpenStack
from vpc import Vpc

TOOLS = Path(os.environ["CCTL_TOOLS"])
VERSION = os.environ["KUBERNETES_VERSION"]
log = logging.getLogger(__name__)


class Watcher:
    def __init__(self, guest: Path) -> None:
        self.guest, self.vpc = guest, Vpc()
        self.folder, self.groups = janitor.begin(TOOLS / "nodes")
        self.nodes: dict[str, Node] = {}
        self.balancers: dict[str, Balancer] = {}

    def follow(self, cloud: Snapshot) -> None:
        for host in cloud.balancers.keys() - self.balancers.keys():
            number, model = len(self.balancers) + 1, cloud.balancers[host]
            self.balancers[host] = Balancer(self.vpc, host, number, model)
        self.vpc.records = cloud.records
        firewall = self.firewall(cloud)
        if firewall:
            self.vpc.filter(firewall.ruleset())
        self.follow_machines({it.id: it for it in cloud.machines})
        for host, balancer in self.balancers.items():
            found = cloud.balancers.get(host)
            balancer.follow(found.listeners if found else [], firewall)
        for node in self.nodes.values():
            # A node that was killed stays down, as a hung instance does.
            if node.process.poll() is None:
                node.set_routes(self.routes_of(node.machine))

    def follow_machines(self, machines: dict[str, Machine]) -> None:
        for key in self.nodes.keys() - machines.keys():
            self.nodes.pop(key).remove()
        for key in machines.keys() - self.nodes.keys():
            node = Node(machines[key], self.folder, self.groups)
            node.write_disk(self.guest)
            node.boot(self.guest, self.vpc)
            self.nodes[key] = node
        for key, node in self.nodes.items():
            # A stop between two rounds shows only by the new instance type.
            if machines[key] != node.machine:
                node.stop()
                node.machine = machines[key]
                if node.machine.is_running:
                    node.boot(self.guest, self.vpc)

    def routes_of(self, machine: Machine) -> set[str]:
        balancers = self.balancers.values()
        return {route for it in balancers for route in it.routes_of(machine.address)}

    def firewall(self, cloud: Snapshot) -> Firewall | None:
        if cloud.security_groups is None:
            return None
        members = {it.address: it.groups for it in cloud.machines}
        for host, balancer in cloud.balancers.items():
            members[self.balancers[host].source] = balancer.groups
        return Firewall(cloud.security_groups, members, cloud.nat_addresses)


def open_source(options: argparse.Namespace) -> Source:
    match options.cloud:
        case "azure":
            return Azure(options.endpoint)
        case "gcp":
            return Gcp(options.endpoint)
        case "openstack":
            return OpenStack(Path(options.endpoint), options.project)
    return Aws(options.endpoint, options.region)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "endpoint",
        help="the cloud's URL on the loopback interface, or the folder of OpenStack's databases",
    )
    parser.add_argument(
        "--cloud", choices=["aws", "azure", "gcp", "openstack"], default="aws"
    )
    parser.add_argument("--region", default="eu-central-1", help="on AWS")
    parser.add_argument("--project", help="its id, on OpenStack")
    parser.add_argument(
        "--kubernetes",
        default=VERSION,
        help="the release that the guest has. The mirror's is always the default",
    )
    parser.add_argument(
        "--bare", action="store_true", help="boot the guest that has no Kubernetes"
    )
    parser.add_argument(
        "--company", action="store_true", help="add a proxy, and a mirror behind it"
    )
    parser.add_argument(
        "--relay", type=int, help="a port on the loopback interface for nodes to reach"
    )
    options = parser.parse_args()
    if not hosts.is_isolated():
        sys.exit(
            "This changes /etc/hosts and listens on port 22: run it under isolate.sh."
        )
    if cgroups.IS_UNIFIED and os.environ.get("CCTL_DELEGATED") != str(os.getpid()):
        # Only systemd may hand out a part of its tree.
        os.environ["CCTL_DELEGATED"] = str(os.getpid())
        scope = [
            "systemd-run",
            "--scope",
            "--quiet",
            "--collect",
            "--property=Delegate=yes",
        ]
        os.execvp(scope[0], [*scope, *sys.orig_argv])

    os.umask(0o022)
    guest = TOOLS / ("guest" if options.bare else f"guest-{options.kubernetes}")
    offered = TOOLS / f"guest-{VERSION}/mirror"
    source, watcher = open_source(options), Watcher(guest / "root")
    try:
        logging.basicConfig(
            filename=watcher.folder / "watch.log",
            level=logging.INFO,
            format="%(asctime)s %(message)s",
            datefmt="%X",
        )
        mirror.serve(offered, watcher.vpc, watcher.folder / "mirror.log")
        if options.relay:
            relay.serve(watcher.vpc, options.relay)
        if options.company:
            company.serve(offered, watcher.vpc, watcher.folder / "company")
        # A pod that starts before the first name is published must see the copy too.
        with hosts.own_copy():
            print(watcher.folder, flush=True)
        while not select.select([sys.stdin], [], [], source.pause)[0] or os.read(
            0, 1024
        ):
            try:
                cloud = source.read()
            except source.transient_errors as error:
                log.warning("cannot read the cloud: %r", error)
            else:
                watcher.follow(cloud)
    finally:
        janitor.clear(watcher.folder)


if __name__ == "__main__":
    main()
