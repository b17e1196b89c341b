"""detach.py ORDER: cuts restored data off from the cluster that it came from, and prints what the user must know.

No controller and no scheduler runs meanwhile. So the only pods are those that the data has bound to this node's name,
and they are stopped first. The plan goes into a journal before the first change, since an object that is made anew
exists only there for a moment.
"""

from __future__ import annotations

import copy
import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from api import FAILURES, Api, Refusal, own_address
from approver import administrator

JOURNAL = Path("/var/lib/cctl/detach.json")
GROUPS = {
    "nodes": "/api/v1",
    "pods": "/api/v1",
    "namespaces": "/api/v1",
    "services": "/api/v1",
    "persistentvolumes": "/api/v1",
    "persistentvolumeclaims": "/api/v1",
    "daemonsets": "/apis/apps/v1",
    "deployments": "/apis/apps/v1",
    "replicasets": "/apis/apps/v1",
    "volumeattachments": "/apis/storage.k8s.io/v1",
    "volumesnapshotcontents": "/apis/snapshot.storage.k8s.io/v1",
}
# It has the add-ons that call the cloud, whose flags and logins name the source. cctl applies them again.
ADDONS = "kube-system"
# A volume that must not be mounted asks for a node with this label, which none has.
HELD = "cctl/volumes-of"
# The annotations with which a Service claims one particular load balancer or address.
CLAIMS = (
    "loadbalancer.openstack.org/load-balancer-id",
    "loadbalancer.openstack.org/load-balancer-address",
    "loadbalancer.openstack.org/port-id",
    "networking.gke.io/load-balancer-ip-addresses",
    "service.beta.kubernetes.io/aws-load-balancer-eip-allocations",
    "service.beta.kubernetes.io/aws-load-balancer-name",
    "service.beta.kubernetes.io/aws-load-balancer-private-ipv4-addresses",
    "service.beta.kubernetes.io/azure-dns-label-name",
    "service.beta.kubernetes.io/azure-load-balancer-ipv4",
    "service.beta.kubernetes.io/azure-load-balancer-resource-group",
    "service.beta.kubernetes.io/azure-pip-name",
)
CLEANUP = "service.kubernetes.io/load-balancer-cleanup"
SHOWN = 20

Object = dict[str, Any]


class Plan:
    def __init__(self, objects: dict[str, list[Object]], order: Object) -> None:
        """`order` has `node`, which stays, `source`, `takesVolumes` and the new nodes' `zones`."""
        self.objects, self.order = objects, order
        self.steps: list[Object] = []
        self.findings: dict[str, list[str]] = defaultdict(list)
        self.nodes_and_pods()
        self.addons()
        self.services()
        self.volumes()

    def notices(self) -> list[str]:
        def listed(names: list[str]) -> str:
            rest = f", and {len(names) - SHOWN} more" if len(names) > SHOWN else ""
            return ", ".join(names[:SHOWN]) + rest

        return [f"{text}: {listed(names)}" for text, names in self.findings.items()]

    def replace(self, kind: str, old: Object, new: Object | None = None) -> None:
        """Deletes an object past its finalizers, whose controllers would clean up in the cloud."""
        namespace = old["metadata"].get("namespace")
        homes = (own for own in self.objects["namespaces"] if name_of(own) == namespace)
        if any("deletionTimestamp" in own["metadata"] for own in [old, *homes]):
            new = None
        step = {"path": path_of(kind, old), "uid": old["metadata"]["uid"], "new": new}
        self.steps.append(step)

    def nodes_and_pods(self) -> None:
        """This node's kubelet starts the pods of an old node with its name, such as a cloud controller."""
        pods, own_name = self.objects["pods"], self.order["node"]
        here = [pod for pod in pods if pod["spec"].get("nodeName") == own_name]
        inherited = [pod for pod in here if not is_static(pod)]
        for pod in inherited:
            self.delete_pod(pod)
        if inherited:
            self.steps.append({"kill": [pod["metadata"]["uid"] for pod in inherited]})
        for pod in pods:
            if pod["spec"].get("nodeName") != own_name:
                self.delete_pod(pod)
        for node in self.objects["nodes"]:
            if name_of(node) != self.order["node"]:
                self.replace("nodes", node)

    def delete_pod(self, pod: Object) -> None:
        self.replace("pods", pod)
        has_ended = pod["status"].get("phase") in ("Succeeded", "Failed")
        if not (is_static(pod) or has_ended or pod["metadata"].get("ownerReferences")):
            text = "these pods have no controller, and do not come back"
            self.findings[text].append(name_of(pod))

    def addons(self) -> None:
        removed = set()
        for kind in ("daemonsets", "deployments", "replicasets"):
            for own in self.objects[kind]:
                metadata = own["metadata"]
                managers = [
                    it.get("manager") for it in metadata.get("managedFields", [])
                ]
                owners = {it["uid"] for it in metadata.get("ownerReferences", [])}
                is_addon = "cctl" in managers and metadata["namespace"] == ADDONS
                if is_addon or owners & removed:
                    removed.add(metadata["uid"])
                    self.replace(kind, own)

    def services(self) -> None:
        """Cloud controllers name a load balancer after its Service's uid."""
        for service in self.objects["services"]:
            is_balanced = service["spec"].get("type") == "LoadBalancer"
            if not (
                is_balanced or CLEANUP in service["metadata"].get("finalizers", [])
            ):
                continue
            new = fresh(service)
            claims = [new["metadata"]["annotations"].pop(key, None) for key in CLAIMS]
            if new["spec"].pop("loadBalancerIP", None) or any(claims):
                text = "these Services no longer ask for the source's load balancer or address"
                self.findings[text].append(name_of(service))
            self.replace("services", service, new)

    def volumes(self) -> None:
        for attachment in self.objects["volumeattachments"]:
            self.replace("volumeattachments", attachment)
        for volume in self.objects["persistentvolumes"]:
            new = fresh(volume)
            spec, obstacle = new["spec"], self.obstacle(volume["spec"])
            spec["persistentVolumeReclaimPolicy"] = "Retain"
            if obstacle:
                held = {"key": HELD, "operator": "In", "values": [self.order["source"]]}
                terms = terms_of(spec) or [{}]
                for term in terms:
                    term.setdefault("matchExpressions", []).append(held)
                spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": terms}}
                claim = spec.get("claimRef")
                user = f" ({claim['namespace']}/{claim['name']})" if claim else ""
                text = f"these volumes do not follow, since {obstacle}"
                self.findings[text].append(name_of(volume) + user)
            self.replace("persistentvolumes", volume, new)
        # A driver names a volume after its claim's uid, and would find the one that the source has made since.
        for claim in self.objects["persistentvolumeclaims"]:
            if not claim["spec"].get("volumeName"):
                new = fresh(claim)
                new["metadata"]["annotations"].pop(
                    "volume.kubernetes.io/selected-node", None
                )
                self.replace("persistentvolumeclaims", claim, new)
        for content in self.objects["volumesnapshotcontents"]:
            path = path_of("volumesnapshotcontents", content)
            self.steps.append(
                {"path": path, "patch": {"spec": {"deletionPolicy": "Retain"}}}
            )

    def obstacle(self, spec: Object) -> str | None:
        if "local" in spec or "hostPath" in spec:
            return "their data was on a node's own disk"
        if not self.order["takesVolumes"]:
            return "the source may still use them"
        zones = {
            zone
            for term in terms_of(spec)
            for rule in term.get("matchExpressions", [])
            if rule["key"].endswith("/zone")
            for zone in rule.get("values", [])
            if zone
        }
        # Azure's labels put the region before the zone's number.
        is_reachable = any(
            zone == own or zone.endswith(f"-{own}")
            for zone in zones
            for own in self.order["zones"]
        )
        if zones and self.order["zones"] and not is_reachable:
            return "no node group is in their zone"
        return None


def is_static(pod: Object) -> bool:
    return "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})


def name_of(own: Object) -> str:
    metadata = own["metadata"]
    return "/".join(filter(None, [metadata.get("namespace"), metadata["name"]]))


def path_of(kind: str, own: Object) -> str:
    namespace = own["metadata"].get("namespace")
    home = f"/namespaces/{namespace}" if namespace else ""
    return f"{GROUPS[kind]}{home}/{kind}/{own['metadata']['name']}"


def terms_of(spec: Object) -> list[Object]:
    return spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])


def fresh(old: Object) -> Object:
    """The same object, before any controller has seen it."""
    kept = ("name", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in old["metadata"].items() if key in kept}
    return copy.deepcopy(
        {"metadata": {"annotations": {}, **metadata}, "spec": old["spec"]}
    )


def unless_gone(api: Api, method: str, path: str, body: Any = None) -> Any:
    try:
        return api.call(method, path, body)
    except Refusal as refusal:
        if refusal.status != 404:
            raise
        return None


def ctr(*arguments: str, check: bool = True) -> str:
    command = ["ctr", "--namespace", "k8s.io", *arguments]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    if check and ended.returncode:
        raise OSError(f"containerd does not answer: {ended.stderr.strip()}")
    return ended.stdout


def kill(pods: list[str]) -> None:
    """A deleted pod runs on for its grace period, and a controller in it would act on the deletions that follow."""
    filters = [f'labels."io.kubernetes.pod.uid"=="{uid}"' for uid in pods]
    for _ in range(60):
        # The kubelet may be starting one just now.
        time.sleep(2)
        own = ctr("containers", "list", "-q", *filters).split()
        tasks = [line.split() for line in ctr("tasks", "list").splitlines()]
        running = [it[0] for it in tasks if it[0] in own and it[-1] == "RUNNING"]
        if not running:
            return
        for task in running:
            ctr("tasks", "kill", "--signal", "SIGKILL", task, check=False)
    raise TimeoutError(f"these containers of the source's pods do not stop: {running}")


def carry_out(api: Api, step: Object) -> None:
    """It is safe to repeat."""
    if "kill" in step:
        kill(step["kill"])
        return
    path = step["path"]
    if "patch" in step:
        unless_gone(api, "PATCH", path, step["patch"])
        return
    current = unless_gone(api, "GET", path)
    if current and current["metadata"]["uid"] != step["uid"]:
        return
    # A pod's finalizer is how its Job counts it.
    if current and current["metadata"].get("finalizers") and "/pods/" not in path:
        api.call("PATCH", path, {"metadata": {"finalizers": None}})
    if current:
        unless_gone(api, "DELETE", f"{path}?gracePeriodSeconds=0")
    if step["new"]:
        api.call("POST", path.rsplit("/", 1)[0], step["new"])


def detach(api: Api, order: Object, journal: Path) -> list[str]:
    if not journal.exists():
        lists = {
            kind: unless_gone(api, "GET", f"{group}/{kind}")
            for kind, group in GROUPS.items()
        }
        items = {kind: own["items"] if own else [] for kind, own in lists.items()}
        plan = Plan(items, order)
        store(journal, {"steps": plan.steps, "notices": plan.notices()})
    work = json.loads(journal.read_text())
    for step in work["steps"]:
        carry_out(api, step)
    store(journal, {**work, "steps": []})
    return work["notices"]


def store(journal: Path, work: Object) -> None:
    draft = journal.with_suffix(".new")
    with draft.open("w") as file:
        json.dump(work, file)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(journal)


def main(order: str) -> None:
    os.umask(0o077)
    try:
        notices = detach(administrator(own_address()), json.loads(order), JOURNAL)
    except FAILURES as error:
        sys.exit(f"cannot detach the data from its source: {error}")
    sys.stdout.writelines(f"{notice}\n" for notice in notices)


if __name__ == "__main__":
    main(*sys.argv[1:])
