"""The drain of a spot node, against a metadata service and an API server of the test's own, on loopback."""

import json
import ssl
import subprocess
import tempfile
import threading
import unittest
from pathlib import Path
from typing import Any

import interruption
from api import Api
from stand_in import Call, serve

NODE = "/api/v1/nodes/worker"
CLOUDS = (interruption.Aws, interruption.Azure, interruption.Gcp)


def pod(name: str, owner: str, phase: str = "Running") -> Any:
    metadata = {"namespace": "apps", "name": name, "ownerReferences": [{"kind": owner}]}
    return {"metadata": metadata, "status": {"phase": phase}}


class Machine:
    """The metadata services of all three clouds, each of which insists on its own header."""

    def __init__(self, is_spot: bool, has_notice: bool) -> None:
        self.is_spot, self.has_notice = is_spot, has_notice

    def answer(self, call: Call) -> tuple[int, Any]:
        path = call.path.split("?")[0]
        if (call.method, path) == ("PUT", "/latest/api/token"):
            return 200, "session"
        header, value = {
            "latest": ("X-aws-ec2-metadata-token", "session"),
            "metadata": ("Metadata", "true"),
            "computeMetadata": ("Metadata-Flavor", "Google"),
        }[path.split("/")[1]]
        if call.headers[header] != value:
            return 401, ""
        events = [("Preempt", "set_2"), ("Freeze", "set_1")]
        events += [("Preempt", "set_1")] * self.has_notice
        gcp = "/computeMetadata/v1/instance"
        known = {
            "/latest/meta-data/instance-life-cycle": "spot"
            if self.is_spot
            else "on-demand",
            "/metadata/instance/compute": {
                "name": "set_1",
                "priority": "Spot" if self.is_spot else "",
            },
            "/metadata/scheduledevents": {
                "Events": [
                    {"EventType": kind, "Resources": [name]} for kind, name in events
                ]
            },
            f"{gcp}/scheduling/preemptible": str(self.is_spot).upper(),
            f"{gcp}/preempted": str(self.has_notice).upper(),
        }
        if self.has_notice:
            known["/latest/meta-data/spot/instance-action"] = {"action": "terminate"}
        return (200, known[path]) if path in known else (404, "")


class Cluster:
    """Allows only what a kubelet may do. A disruption budget guards the pod `guarded`."""

    def __init__(self) -> None:
        self.node: Any = {"metadata": {"annotations": {}}, "spec": {}}
        self.pods = [
            pod("web", "ReplicaSet"),
            pod("guarded", "StatefulSet"),
            pod("agent", "DaemonSet"),
            pod("static", "Node"),
            pod("done", "Job", "Succeeded"),
        ]
        self.changes: list[str] = []

    def answer(self, call: Call) -> tuple[int, Any]:
        if (call.method, call.path) == ("GET", NODE):
            return 200, self.node
        if call.path == "/api/v1/pods?fieldSelector=spec.nodeName=worker":
            return 200, {"items": self.pods}
        if (call.method, call.path) == ("PATCH", NODE):
            return self.patch(call)
        if not call.path.startswith("/api/v1/namespaces/apps/pods/"):
            return 403, ""
        name, is_eviction = call.path.split("/")[6], call.path.endswith("/eviction")
        if is_eviction and name == "guarded":
            return 429, ""
        self.changes.append(f"{'evict' if is_eviction else call.method.lower()} {name}")
        for one in self.pods:
            if one["metadata"]["name"] == name:
                one["metadata"]["deletionTimestamp"] = "now"
        return 200, {}

    def patch(self, call: Call) -> tuple[int, Any]:
        patch = json.loads(call.body)
        if call.headers["Content-Type"] != "application/merge-patch+json":
            return 415, ""
        if "taints" in patch["spec"]:
            return 403, ""
        self.node["spec"].update(patch["spec"])
        merged = {
            **self.node["metadata"]["annotations"],
            **patch["metadata"]["annotations"],
        }
        self.node["metadata"]["annotations"] = {
            key: text for key, text in merged.items() if text
        }
        self.changes.append("cordon" if patch["spec"]["unschedulable"] else "uncordon")
        return 200, self.node


class Interruption(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.ca, key = Path(folder.name, "ca.crt"), Path(folder.name, "ca.key")
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-keyout", key, "-out", self.ca]
        subprocess.run(command, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.ca, key)

    def shut_down(
        self, kind: Any, machine: Machine, cluster: Cluster, patience: float = 1
    ) -> list[str]:
        """Runs the program from the moment at which it is told to stop. Returns what it has changed."""
        server = serve(self, cluster.answer, self.tls).removeprefix("https://")
        node = interruption.Node("worker", lambda: Api(server, self.ca, "token"))
        stop, cluster.changes = threading.Event(), []
        stop.set()
        interruption.watch(kind(serve(self, machine.answer), patience), node, stop, 0.2)
        return cluster.changes

    def test_a_notice_drains_the_node_and_a_budget_holds_only_for_a_while(self) -> None:
        for kind in CLOUDS:
            with self.subTest(kind.__name__):
                changes = self.shut_down(
                    kind, Machine(True, True), Cluster(), patience=2
                )
                self.assertEqual(changes, ["cordon", "evict web", "delete guarded"])

    def test_nothing_happens_without_a_notice_or_on_demand(self) -> None:
        for kind in CLOUDS:
            for machine in (Machine(True, False), Machine(False, True)):
                with self.subTest(kind.__name__, is_spot=machine.is_spot):
                    self.assertEqual(self.shut_down(kind, machine, Cluster()), [])

    def test_a_successor_lifts_only_its_predecessors_cordon(self) -> None:
        for was_cordoned, expected in ((False, ["uncordon"]), (True, [])):
            cluster = Cluster()
            cluster.node["spec"]["unschedulable"] = was_cordoned
            self.shut_down(interruption.Gcp, Machine(True, True), cluster, patience=0)
            changes = self.shut_down(interruption.Gcp, Machine(True, False), cluster)
            self.assertEqual(changes, expected)
            self.assertEqual(cluster.node["metadata"]["annotations"], {})
