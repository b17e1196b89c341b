"""What AWS's security groups let pass between the nodes and the load balancers."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network

from model import Rule, SecurityGroup
from vpc import BALANCERS, GATEWAY

# Where cctl runs, as a load balancer sees it. It is from the range for documentation.
CLIENT = "203.0.113.1"

# br_netfilter shows the bridge's packets to the forward hook. A routed pod's address is no
# member's, so it is dropped, as EC2's check of source and destination would.
RULESET = """
table ip security_groups
delete table ip security_groups
table ip security_groups {{
    chain from_member {{
        {outbound}
        drop
    }}
    chain to_member {{
        {inbound}
        drop
    }}
    chain between_nodes {{
        type filter hook forward priority 0; policy accept;
        ct state established,related accept
        jump from_member
        jump to_member
    }}
    chain from_nodes {{
        type filter hook input priority 0; policy accept;
        ct state established,related accept
        ip daddr {resolver} udp dport 53 accept
        ip daddr 127.0.0.0/8 accept
        jump from_member
    }}
    chain from_balancers {{
        type filter hook output priority 0; policy accept;
        ct state established,related accept
        ip saddr {balancers} jump from_member
        ip saddr {balancers} jump to_member
    }}
}}
"""


@dataclass(frozen=True)
class Firewall:
    groups: dict[str, SecurityGroup]
    # The groups of each node and each load balancer, by its address among the nodes.
    members: dict[str, frozenset[str]]
    nat_addresses: list[str]

    def ruleset(self) -> str:
        """For nftables, in the nodes' network. It has all but what enters a load balancer."""
        inbound, outbound = [], []
        for member in self.members:
            for group in self.groups_of(member):
                inbound += [
                    f"ip saddr {peer} ip daddr {member} {traffic(rule)} return"
                    for rule in group.inbound
                    for peer in self.peers(rule)
                ]
                outbound += [
                    f"ip saddr {member} ip daddr {peer} {traffic(rule)} return"
                    for rule in group.outbound
                    for peer in self.peers(rule)
                ]
        return RULESET.format(
            inbound="\n".join(sorted(inbound)),
            outbound="\n".join(sorted(outbound)),
            resolver=GATEWAY,
            balancers=BALANCERS,
        )

    def admits(self, balancer: str, is_public: bool, source: str, port: int) -> bool:
        """A node reaches a public load balancer through NAT, and any gateway may be its own."""
        seen = [source]
        if is_public and source != CLIENT:
            seen = self.nat_addresses or [CLIENT]
        ranges = [
            IPv4Network(peer)
            for group in self.groups_of(balancer)
            for rule in group.inbound
            if rule.protocol == "-1" or (rule.protocol == "tcp" and port in rule.ports)
            for peer in self.peers(rule)
        ]
        return all(any(IPv4Address(one) in it for it in ranges) for one in seen)

    def groups_of(self, member: str) -> list[SecurityGroup]:
        own = self.members.get(member, frozenset())
        return [self.groups[key] for key in own & self.groups.keys()]

    def peers(self, rule: Rule) -> Iterator[str]:
        yield from rule.ranges
        yield from (it for it, groups in self.members.items() if groups & rule.groups)


def traffic(rule: Rule) -> str:
    if rule.ports is None:
        return "" if rule.protocol == "-1" else f"ip protocol {rule.protocol}"
    first, last = rule.ports[0], rule.ports[-1]
    return f"{rule.protocol} dport {first}" + (f"-{last}" if last > first else "")
