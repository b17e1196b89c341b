"""What a copy keeps of its source's objects, against an API that fails at each call in turn."""

import copy
import itertools
import tempfile
import unittest
from pathlib import Path
from typing import Any
from unittest import mock

import detach
from api import Refusal

ORDER = {"node": "new", "source": "old-1", "takesVolumes": False, "zones": ["r-a"]}
VOLUMES = "/api/v1/persistentvolumes"


def made(name: str, spec: Any, namespace: str | None = None, **more: Any) -> Any:
    metadata = {"name": name, "uid": f"old-{name}", "namespace": namespace, **more}
    return {"metadata": metadata, "spec": spec, "status": {}}


def volume(name: str, zone: str) -> Any:
    rule = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": [zone]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
    spec = {"persistentVolumeReclaimPolicy": "Delete", "nodeAffinity": affinity}
    return made(name, spec, finalizers=["kubernetes.io/pv-protection"])


MIRROR = {"kubernetes.io/config.mirror": "1"}
OBJECTS = {
    "nodes": [made("new", {}), made("ghost", {})],
    "pods": [
        made("etcd-new", {"nodeName": "new"}, "kube-system", annotations=MIRROR),
        made("etcd-ghost", {"nodeName": "ghost"}, "kube-system", annotations=MIRROR),
        made("bare", {"nodeName": "ghost"}, "apps"),
    ],
    "deployments": [
        made("driver", {}, "kube-system", managedFields=[{"manager": "cctl"}]),
        made("users", {}, "kube-system", managedFields=[{"manager": "helm"}]),
    ],
    "replicasets": [
        made("driver-1", {}, "kube-system", ownerReferences=[{"uid": "old-driver"}])
    ],
    "services": [
        made("inner", {"type": "ClusterIP"}, "apps"),
        made(
            "outer",
            {"type": "LoadBalancer", "clusterIP": "10.96.0.9"},
            "apps",
            finalizers=[detach.CLEANUP],
            annotations={"loadbalancer.openstack.org/load-balancer-id": "1", "a": "b"},
        ),
    ],
    "persistentvolumes": [
        volume("near", "r-a"),
        volume("far", "r-b"),
        made("local", {"local": {}}),
    ],
    "persistentvolumeclaims": [
        made("bound", {"volumeName": "near"}, "apps"),
        made("pending", {}, "apps"),
    ],
    "volumeattachments": [made("attachment", {}, finalizers=["external-attacher"])],
    "volumesnapshotcontents": [made("content", {"deletionPolicy": "Delete"})],
}


class Api:
    def __init__(self, failing_call: int = -1) -> None:
        self.left = failing_call
        self.objects = {
            detach.path_of(kind, own): copy.deepcopy(own)
            for kind, all_of_kind in OBJECTS.items()
            for own in all_of_kind
        }

    def call(self, method: str, path: str, body: Any = None) -> Any:
        answer = self.answer(method, path.split("?")[0], copy.deepcopy(body))
        self.left -= 1
        if self.left == -1:
            raise ConnectionResetError
        return copy.deepcopy(answer)

    def answer(self, method: str, path: str, body: Any) -> Any:
        if method == "POST":
            path += "/" + body["metadata"]["name"]
            if path in self.objects or "uid" in body["metadata"]:
                raise Refusal(409, path)
            body["metadata"]["uid"] = "new"
            return self.objects.setdefault(path, body)
        kind = path.rsplit("/", 1)[1]
        if kind in detach.GROUPS:
            own = [it for key, it in self.objects.items() if key.split("/")[-2] == kind]
            return {"items": own}
        if path not in self.objects:
            raise Refusal(404, path)
        own = self.objects[path]
        for key, fields in (body or {}).items():
            own[key].update(fields)
        if method == "DELETE" and not own["metadata"].get("finalizers"):
            del self.objects[path]
        return own


def run(api: Api, order: Any) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return detach.detach(api, order, Path(folder) / "journal")
        except ConnectionResetError:
            return detach.detach(api, order, Path(folder) / "journal")


class Detach(unittest.TestCase):
    def test_nothing_that_stays_names_what_the_source_has_in_the_cloud(self) -> None:
        api = Api()
        notices = "\n".join(run(api, ORDER))
        left = {own["metadata"]["name"]: own for own in api.objects.values()}
        uids = {name: own["metadata"]["uid"][:3] for name, own in left.items()}
        kept = ["new", "etcd-new", "users", "inner", "bound", "content"]
        anew = ["outer", "near", "far", "local", "pending"]
        self.assertEqual(uids, dict.fromkeys(kept, "old") | dict.fromkeys(anew, "new"))
        self.assertEqual(left["outer"]["metadata"]["annotations"], {"a": "b"})
        self.assertEqual(left["outer"]["spec"]["clusterIP"], "10.96.0.9")
        self.assertEqual(left["content"]["spec"]["deletionPolicy"], "Retain")
        for name in ("near", "far", "local"):
            spec = left[name]["spec"]
            self.assertEqual(spec["persistentVolumeReclaimPolicy"], "Retain")
            self.assertIn(detach.HELD, str(spec["nodeAffinity"]))
        for said in ("may still use them: near, far", "disk: local", "apps/bare"):
            self.assertIn(said, notices)

    def test_only_volumes_within_reach_are_taken_over(self) -> None:
        api = Api()
        notices = "\n".join(run(api, {**ORDER, "takesVolumes": True}))
        names = ("near", "far", "local")
        held = [detach.HELD in str(api.objects[f"{VOLUMES}/{it}"]) for it in names]
        self.assertEqual(held, [False, True, True])
        self.assertIn("in their zone: far", notices)

    def test_pods_of_an_old_node_with_this_name_stop_before_all_else(self) -> None:
        api, running = Api(), {"controller", "etcd"}
        untouched = set(api.objects)
        pod = made("controller", {"nodeName": "new"}, "kube-system")
        api.objects[detach.path_of("pods", pod)] = pod

        def ctr(*arguments: str, **_: bool) -> str:
            self.assertEqual(set(api.objects), untouched)
            if arguments[:2] == ("tasks", "kill"):
                running.remove(arguments[-1])
            if arguments[0] == "containers":
                return "controller\n" if '"old-controller"' in arguments[-1] else ""
            return "TASK PID STATUS\n" + "".join(f"{it} 7 RUNNING\n" for it in running)

        with mock.patch("detach.ctr", ctr), mock.patch("time.sleep"):
            run(api, ORDER)
        self.assertEqual(running, {"etcd"})

    def test_a_lost_answer_loses_no_object(self) -> None:
        expected = Api()
        notices = run(expected, ORDER)
        for call in itertools.count():
            api = Api(call)
            self.assertEqual(run(api, ORDER), notices)
            self.assertEqual(api.objects, expected.objects, call)
            if api.left >= 0:
                break
        self.assertGreater(call, 30)
