"""Which signing requests of nodes deserve a callback. Nothing here does I/O."""

from __future__ import annotations

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network
from typing import Any

import csr
from api import ADDRESS, CLIENT_SIGNER, SERVING_SIGNER

JOINERS = "system:bootstrappers:cctl"
CONTROL_PLANE = "node-role.kubernetes.io/control-plane"
# A serving certificate for one of these would pass for the API.
RESERVED_NAMES = ("kubernetes", "localhost")


class Denied(Exception):
    pass


@dataclass(frozen=True)
class Node:
    """Its kubelet writes the address, so that is a reason to deny, and never one to approve."""

    name: str
    addresses: list[str]
    is_control_plane: bool
    # Whether its kubelet reports, as ready or not.
    is_alive: bool

    @staticmethod
    def of(node: Any) -> Node:
        status = node.get("status", {})
        states = {it["type"]: it["status"] for it in status.get("conditions", [])}
        return Node(
            node["metadata"]["name"],
            [it["address"] for it in status.get("addresses", [])],
            CONTROL_PLANE in node["metadata"].get("labels", {}),
            states.get("Ready") in ("True", "False"),
        )


@dataclass(frozen=True)
class Cluster:
    nodes: list[Node]
    # Those of pods and Services, and the endpoint's address.
    reserved: list[IPv4Network]
    # The addresses that the cloud's DNS has for a name, if any.
    resolve: Callable[[str], list[str]]


@dataclass(frozen=True)
class Claim:
    """What the callback must confirm."""

    name: str
    address: str
    digest: str


def is_open(request: Any) -> bool:
    """Whether it is undecided, and of a kind that Kubernetes does not decide itself."""
    spec = request["spec"]
    is_join = spec["signerName"] == CLIENT_SIGNER and JOINERS in spec.get("groups", [])
    is_ours = is_join or spec["signerName"] == SERVING_SIGNER
    return is_ours and not request.get("status", {}).get("conditions")


def claim_of(request: Any, cluster: Cluster) -> Claim | None:
    """None leaves an open request to the user's own approver. Raises Denied."""
    spec, pem = request["spec"], base64.b64decode(request["spec"]["request"])
    address = request["metadata"].get("annotations", {}).get(ADDRESS)
    try:
        names = csr.read(pem)
    except ValueError as error:
        raise Denied(f"the request cannot be read: {error}") from error
    is_serving = spec["signerName"] == SERVING_SIGNER
    if is_serving and address is None:
        for node in cluster.nodes:
            taken = [it for it in node.addresses if f"IP:{it}" in names.alternatives]
            if taken and node.is_alive and node.name != names.node:
                raise Denied(f"{taken[0]} is the address of the node {node.name}")
        return None
    if address is None:
        raise Denied("the join token alone admits no node: it names no machine to call")

    name = names.node or ""
    if not re.fullmatch("[a-z0-9][a-z0-9-]{0,62}", name) or name in RESERVED_NAMES:
        raise Denied("the subject is not that of a node")
    check_address(address, cluster)
    claim = Claim(name, address, csr.digest(pem))
    if not is_serving:
        check_join(claim, cluster)
    elif spec.get("username") != f"system:node:{name}":
        raise Denied(f"only {name} itself may ask for its serving certificate")
    elif names.alternatives != [f"DNS:{name}", f"IP:{address}"]:
        raise Denied("a serving certificate has only its node's own name and address")
    return claim


def check_address(text: str, cluster: Cluster) -> None:
    try:
        address = IPv4Address(text)
    except ValueError as error:
        raise Denied("it names no IPv4 address") from error
    is_special = address.is_loopback or address.is_link_local or address.is_unspecified
    if is_special or any(address in it for it in cluster.reserved):
        raise Denied(f"{address} cannot be the address of a machine")


def check_join(claim: Claim, cluster: Cluster) -> None:
    name, address = claim.name, claim.address
    # AWS names a machine after its address.
    if re.fullmatch(r"ip(-\d+){4}", name) and name[3:].replace("-", ".") != address:
        raise Denied(f"the name {name} belongs to another address than {address}")
    for node in cluster.nodes:
        if node.name != name:
            # A Service or a host port can hand the callback to one of that node's pods.
            if node.is_alive and address in node.addresses:
                raise Denied(f"{address} is the address of the node {node.name}")
        elif node.is_control_plane or node.is_alive:
            raise Denied(f"the name {name} is taken")
        elif address not in node.addresses:
            known = cluster.resolve(name)
            if known and address not in known:
                raise Denied(f"the name {name} belongs to {known[0]}")
