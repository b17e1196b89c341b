"""Replaces a worker that stays NotReady, in the groups with `autoRepair`."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from urllib.error import HTTPError

from api import Api
from upkeep_lock import Lock

log = logging.getLogger(__name__)

# In seconds: how long a worker may be NotReady, and the least time between two repairs in a cluster.
PATIENCE, INTERVAL = 900, 1800

Replacement = Callable[[], None]


def labels(node: Any) -> dict[str, str]:
    return node["metadata"].get("labels", {})


def down_since(node: Any) -> float | None:
    conditions = node["status"].get("conditions", [])
    ready = next((it for it in conditions if it["type"] == "Ready"), {})
    if ready.get("status") == "True":
        return None
    since = ready.get("lastTransitionTime") or node["metadata"]["creationTimestamp"]
    return datetime.fromisoformat(since.replace("Z", "+00:00")).timestamp()


def are_most_down(nodes: list[Any]) -> bool:
    """The cause is then hardly in the machines, and their successors would fail too."""
    down = sum(down_since(node) is not None for node in nodes)
    return down > 1 and 2 * down > len(nodes)


def may_hold(node: Any, volume: Any) -> bool:
    """Whether a claimed volume may have its data on this node's disk. Where that is in doubt, it has."""
    spec = volume["spec"]
    if "claimRef" not in spec:
        return False
    is_on_disk = "local" in spec or "hostPath" in spec
    own = {**labels(node), "metadata.name": node["metadata"]["name"]}
    names = {own["metadata.name"], own.get("kubernetes.io/hostname")}

    def fits(term: Any) -> bool:
        wanted = term.get("matchExpressions", []) + term.get("matchFields", [])
        lists = [(it["key"], it["values"]) for it in wanted if it["operator"] == "In"]
        # Drivers of local disks name the node under a label of their own.
        names_it = any(names.intersection(values) for _, values in lists)
        return names_it or is_on_disk and all(own.get(key) in it for key, it in lists)

    terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms")
    return any(map(fits, terms or [{}]))


def candidates(nodes: list[Any], volumes: list[Any], now: float) -> list[Any]:
    """The workers that may be replaced, from the one that has been down the longest."""
    workers = [
        node
        for node in nodes
        if "cctl/group" in labels(node)
        and "node-role.kubernetes.io/control-plane" not in labels(node)
    ]

    def may_go(node: Any) -> bool:
        since, group = down_since(node), labels(node)["cctl/group"]
        return (
            since is not None
            and now - since >= PATIENCE
            # Someone is at work on a cordoned node.
            and not node["spec"].get("unschedulable")
            and not are_most_down(
                [it for it in workers if labels(it)["cctl/group"] == group]
            )
            and not any(may_hold(node, volume) for volume in volumes)
        )

    if are_most_down(workers):
        return []
    return sorted(filter(may_go, workers), key=down_since)


@dataclass(frozen=True)
class Repair:
    api: Api
    lock: Lock
    # It has none for a Node that the cloud does not list in one of this cluster's groups with `autoRepair`.
    replacement_of: Callable[[Any], Replacement | None]

    def choose(self) -> tuple[str, Replacement] | None:
        data, now = self.lock.read(), time.time()
        is_recent = now - int(data.get("lastRepair", 0)) < INTERVAL
        if is_recent or data.get("isRollOpen") == "true":
            return None
        nodes = self.api.call("GET", "/api/v1/nodes")["items"]
        # Most rounds end here, without a list of all volumes.
        if not candidates(nodes, [], now):
            return None
        volumes = self.api.call("GET", "/api/v1/persistentvolumes")["items"]
        for node in candidates(nodes, volumes, now):
            if replace := self.replacement_of(node):
                return node["metadata"]["name"], replace
        return None

    def is_due(self) -> bool:
        return self.choose() is not None

    def is_urgent(self) -> bool:
        return False

    def run(self) -> None:
        """It chooses again, since another node may have repaired before this one got the lock."""
        chosen = self.choose()
        if not chosen:
            return
        name, replace = chosen
        log.info("replacing %s, which has stayed NotReady", name)
        # A call whose answer is lost counts, and one that the cloud has refused does not.
        self.lock.write({"lastRepair": str(int(time.time())), "lastRepaired": name})
        try:
            replace()
        except HTTPError as error:
            if error.code < 500:
                self.lock.write({"lastRepair": "0", "lastRepaired": ""})
            raise
