"""interruption.py CLOUD METADATA-URL: drains this spot node once the cloud announces its end.

It acts as the node's kubelet, which may cordon its own Node and evict its own pods, and may set no taint.
"""

from __future__ import annotations

import logging
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError

import cloud
import kubelet
from api import FAILURES, Api

log = logging.getLogger(__name__)

# The annotation of a Node that this program has cordoned.
CORDONED = "cctl/interrupted"


@dataclass(frozen=True)
class Aws:
    service: str
    # For how many seconds a disruption budget may hold a pod back. The notice comes two minutes ahead.
    patience: float = 75

    def read(self, path: str) -> str:
        lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
        token = cloud.metadata(f"{self.service}/latest/api/token", lifetime, "PUT")
        headers = {"X-aws-ec2-metadata-token": token}
        return cloud.metadata(f"{self.service}/latest/meta-data/{path}", headers)

    def is_spot(self) -> bool:
        return self.read("instance-life-cycle") == "spot"

    def has_notice(self) -> bool:
        try:
            return bool(self.read("spot/instance-action"))
        except HTTPError as error:
            if error.code != 404:
                raise
            return False


@dataclass(frozen=True)
class Azure:
    service: str
    # The notice comes 30 seconds ahead.
    patience: float = 10

    def machine(self) -> Any:
        version = {"api-version": "2021-02-01"}
        return cloud.azure_metadata(self.service, "instance/compute", version)

    def is_spot(self) -> bool:
        return self.machine()["priority"] == "Spot"

    def has_notice(self) -> bool:
        """A machine is also told of its neighbours' events."""
        version = {"api-version": "2020-07-01"}
        events = cloud.azure_metadata(self.service, "scheduledevents", version)
        return any(
            event["EventType"] == "Preempt"
            and self.machine()["name"] in event["Resources"]
            for event in events["Events"]
        )


@dataclass(frozen=True)
class Gcp:
    service: str
    # The notice comes up to 30 seconds ahead.
    patience: float = 10

    def is_true(self, path: str) -> bool:
        url = f"{self.service}/computeMetadata/v1/instance/{path}"
        return cloud.metadata(url, {"Metadata-Flavor": "Google"}).strip() == "TRUE"

    def is_spot(self) -> bool:
        return self.is_true("scheduling/preemptible")

    def has_notice(self) -> bool:
        return self.is_true("preempted")


@dataclass(frozen=True)
class Node:
    name: str
    # Each call makes a new client, since the kubelet renews its certificate.
    api: Callable[[], Api]

    def cordon(self, is_wanted: bool) -> None:
        """Another's cordon stays. cctl's own must go, since GCP starts the successor under the same name."""
        path = f"/api/v1/nodes/{self.name}"
        node = self.api().call("GET", path)
        is_cordoned = node["spec"].get("unschedulable", False)
        is_ours = CORDONED in node["metadata"].get("annotations", {})
        needs_patch = not is_cordoned if is_wanted else is_ours
        if needs_patch:
            patch = {
                "metadata": {"annotations": {CORDONED: "true" if is_wanted else None}},
                "spec": {"unschedulable": is_wanted},
            }
            self.api().call("PATCH", path, patch)

    def evict(self, heeds_budgets: bool) -> bool:
        """Whether every pod that can move is on its way."""
        api, is_done = self.api(), True
        pods = api.call("GET", f"/api/v1/pods?fieldSelector=spec.nodeName={self.name}")
        for pod in filter(can_move, pods["items"]):
            names = {key: pod["metadata"][key] for key in ("namespace", "name")}
            path = "/api/v1/namespaces/{namespace}/pods/{name}".format(**names)
            eviction = {
                "apiVersion": "policy/v1",
                "kind": "Eviction",
                "metadata": names,
            }
            try:
                if heeds_budgets:
                    api.call("POST", f"{path}/eviction", eviction)
                else:
                    api.call("DELETE", path)
            except FAILURES as error:
                log.info("%s stays for now: %s", path, error)
                is_done = False
        return is_done


def can_move(pod: Any) -> bool:
    """Static pods and those of DaemonSets serve the others to the end."""
    owners = [it["kind"] for it in pod["metadata"].get("ownerReferences", [])]
    has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
    is_leaving = has_ended or "deletionTimestamp" in pod["metadata"]
    return not is_leaving and not {"DaemonSet", "Node"}.intersection(owners)


def watch(
    machine: Aws | Azure | Gcp, node: Node, stop: threading.Event, pause: float
) -> None:
    """After `stop`, it looks once more, and finishes a drain. It ends at once on a machine that is not spot."""
    is_spot = is_schedulable = False
    noticed, said = None, None
    while True:
        is_last, is_done = stop.is_set(), noticed is None
        try:
            is_spot = is_spot or machine.is_spot()
            if not is_spot:
                return
            # No cloud takes a notice back, so the drain does not depend on further answers.
            if noticed is None and machine.has_notice():
                log.info("the cloud is about to end this machine")
                noticed, is_done = time.monotonic(), False
            if noticed is not None:
                node.cordon(True)
                is_done = node.evict(time.monotonic() < noticed + machine.patience)
            elif not is_schedulable:
                node.cordon(False)
                is_schedulable = True
        except FAILURES as error:
            # Until the node has joined, every round fails alike.
            if str(error) != said:
                log.warning("%s", error)
            said = str(error)
        if is_last and is_done:
            return
        if is_last:
            time.sleep(pause)
        else:
            stop.wait(pause)


def main(name: str, service: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    stop = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stop.set())
    own_name = socket.gethostname().split(".")[0].lower()
    node = Node(own_name, lambda: kubelet.as_node(kubelet.KUBELET))
    watch({"aws": Aws, "azure": Azure, "gcp": Gcp}[name](service), node, stop, pause=2)


if __name__ == "__main__":
    main(*sys.argv[1:])
