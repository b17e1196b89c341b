"""The control plane's upkeep, against API servers and etcd members of the test's own, on loopback."""

import base64
import json
import logging
import os
import ssl
import subprocess
import tempfile
import time
import unittest
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import Mock, patch
from urllib.error import HTTPError

import renewal
import repair
import upkeep
import upkeep_lock
import usage
from api import Api
from control_plane import ControlPlane
from defragmentation import Defragmentation
from stand_in import Call, serve
from upkeep_lock import Lock

MEMBERS = ("a", "b", "c")
HOUR, DAY = 3600, 86400


def node(name: str, down_for: int | None = None, group: str = "w", **spec: Any) -> Any:
    since = time.gmtime(time.time() - (down_for or DAY))
    ready = {
        "type": "Ready",
        "status": "Unknown" if down_for else "True",
        "lastTransitionTime": time.strftime("%Y-%m-%dT%H:%M:%SZ", since),
    }
    labels = {"cctl/group": group, "kubernetes.io/hostname": name, "zone": "z"}
    metadata = {"name": name, "labels": labels}
    return {"metadata": metadata, "spec": spec, "status": {"conditions": [ready]}}


def volume(key: str, value: str, **spec: Any) -> Any:
    term = {"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}
    affinity = {"required": {"nodeSelectorTerms": [term]}}
    return {"spec": {"claimRef": {}, "nodeAffinity": affinity, **spec}}


class Cluster:
    """Each member's API server and etcd, at one port."""

    def __init__(self) -> None:
        self.lock: dict[str, str] | None = {}
        self.version, self.leader, self.down = 1, "a", set()
        self.size, self.used, self.alarms = 100, 100, []
        self.lists = {"nodes": [], "persistentvolumes": []}
        self.changes: list[str] = []
        # Whether someone writes the lock right after each read.
        self.is_contended = False

    def answer(self, member: str, call: Call) -> tuple[int, Any]:
        body, last = json.loads(call.body or "{}"), call.path.rpartition("/")[2]
        if member in self.down:
            return 503, ""
        if last in ("configmaps", "cctl-upkeep"):
            return self.config_map(call.method, body)
        if last in self.lists:
            return 200, {"items": self.lists[last]}
        if last == "alarm" and body.get("action") == "DEACTIVATE":
            self.alarms.remove({key: body[key] for key in ("memberID", "alarm")})
        elif last == "transfer-leadership":
            self.leader = body["targetID"]
        elif last in ("defragment", "compaction"):
            self.changes.append(f"{last} on {member}, led by {self.leader}")
            self.size = self.used if last == "defragment" else self.size
        header = {"member_id": member, "revision": "7"}
        urls = [{"ID": it, "peerURLs": [f"https://{it}:2380"]} for it in MEMBERS]
        sizes = zip(usage.ETCD_METRICS.values(), (self.size, self.used, 1000))
        return 200, {
            "list": {"members": urls},
            "status": {"header": header, "leader": self.leader},
            "alarm": {"alarms": self.alarms} if self.alarms else {},
            "metrics": "".join(f"# A\n{name} {size:e}\n" for name, size in sizes),
            "kubeadm-config": {
                "data": {"ClusterConfiguration": "kubernetesVersion: v9"}
            },
        }.get(last, {})

    def config_map(self, method: str, body: Any) -> tuple[int, Any]:
        if (method == "POST") != (self.lock is None):
            return (409 if method == "POST" else 404), ""
        version = str(self.version)
        if body.get("metadata", {}).get("resourceVersion", version) != version:
            return 409, ""
        self.lock = {**(self.lock or {}), **body.get("data", {})}
        self.version += method != "GET" or self.is_contended
        data = {"data": self.lock} if self.lock else {}
        return 200, {"metadata": {"resourceVersion": version}, **data}


class Case(unittest.TestCase):
    def setUp(self) -> None:
        logging.disable()
        self.addCleanup(logging.disable, logging.NOTSET)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        # It lasts for a day.
        self.ca, key = self.folder / "ca.crt", self.folder / "ca.key"
        request = "req -x509 -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -addext subjectAltName=IP:127.0.0.1"
        command = ["openssl", *request.split(), "-keyout", key, "-out", self.ca]
        subprocess.run(command, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(self.ca, key)

        self.cluster = Cluster()
        self.servers = {
            it: self.serve(partial(self.cluster.answer, it)) for it in MEMBERS
        }
        self.plane = ControlPlane("a", self.client, self.client)
        self.lock = Lock(self.client("a"), "a")

    def serve(self, answer: Any) -> str:
        return serve(self, answer, self.tls).removeprefix("https://")

    def client(self, member: str) -> Api:
        return Api(self.servers[member], self.ca, "token")

    def round(self, *jobs: Any) -> bool:
        """One round, once the last one's hold has ended."""
        self.cluster.lock.pop("heldUntil", None)
        return upkeep.run_round(list(jobs), self.plane, self.lock)


class Locking(Case):
    def test_no_other_node_begins_until_the_first_has_settled(self) -> None:
        other, seen = Lock(self.client("b"), "b"), []
        self.assertTrue(self.round(Mock(run=lambda: seen.append(other.acquire()))))
        self.assertEqual([*seen, other.acquire()], [False, False])
        with patch("time.time", return_value=time.time() + upkeep_lock.SETTLE + 1):
            self.assertTrue(other.acquire())
        self.lock.release(has_worked=False)
        self.assertFalse(self.lock.is_free())

    def test_a_pause_a_lost_race_or_a_sick_member_holds_work_back(self) -> None:
        job = Mock(**{"is_urgent.return_value": False})
        self.cluster.lock = {"pausedUntil": str(int(time.time()) + 60)}
        self.round(job)
        self.cluster.lock, self.cluster.is_contended = {}, True
        self.round(job)
        self.cluster.is_contended, self.cluster.down = False, {"c"}
        self.assertTrue(self.round(job) and self.lock.is_free())
        job.run.assert_not_called()
        job.is_urgent.return_value = True
        self.round(job)
        job.run.assert_called_once()

    def test_a_failure_is_reported_and_holds_up_no_other_job(self) -> None:
        broken, job = Mock(**{"is_due.side_effect": OSError}), Mock()
        self.assertFalse(self.round(broken, job))
        job.run.assert_called_once()

    def test_a_deleted_lock_comes_back(self) -> None:
        self.cluster.lock = None
        self.assertTrue(self.lock.is_free() and self.lock.acquire())

    def test_a_script_of_cctls_has_the_node_to_itself(self) -> None:
        first, second = self.folder / "first", self.folder / "second"
        with upkeep.alone((second,)) as one, upkeep.alone((first, second)) as other:
            self.assertEqual((one, other), (True, False))
        with upkeep.alone((first, second)) as later:
            self.assertTrue(later)


class Renewing(Case):
    def job(self, script: str, **ages: int) -> renewal.Renewal:
        (self.folder / "pki/etcd").mkdir(parents=True, exist_ok=True)
        pem = self.ca.read_bytes()
        kubeconfig = b"    client-certificate-data: %s\n" % base64.b64encode(pem)
        for path in (self.folder / name for name in renewal.FILES):
            path.write_bytes(kubeconfig if path.suffix == ".conf" else pem)
            os.utime(path, (0, time.time() - ages.get(path.stem, 0)))
        file = self.folder / "renew.sh"
        file.write_text(script)
        return renewal.Renewal(self.plane, self.folder, self.folder, file)

    def test_any_one_certificate_with_a_third_of_its_life_left_is_enough(self) -> None:
        for ages, expected in [
            ({"peer": 47 * HOUR}, (False, False)),
            ({"peer": 49 * HOUR}, (True, False)),
            ({"scheduler": 20 * DAY}, (True, True)),
        ]:
            job = self.job("", **ages)
            self.assertEqual((job.is_due(), job.is_urgent()), expected, ages)

    def test_a_renewal_that_broke_off_is_repeated_with_the_nodes_own_version(
        self,
    ) -> None:
        self.assertFalse(self.round(self.job("false", admin=3 * DAY)))
        self.assertEqual(self.cluster.leader, "b")
        kubeadm = 'kubeadm() { if [ "$1" = version ]; then echo v1; else cat; fi; }'
        job = self.job(f"{kubeadm}\nconfigured certs >{self.folder}/seen")
        self.assertTrue(self.round(job))
        self.assertEqual((self.folder / "seen").read_text(), "kubernetesVersion: v1\n")
        self.assertFalse(job.is_due())


class Defragmenting(Case):
    def job(self, size: int, used: int) -> Defragmentation:
        self.cluster.size, self.cluster.used = size, used
        return Defragmentation(self.plane, self.folder, self.folder)

    def test_only_much_waste_is_worth_it_and_not_twice_in_a_row(self) -> None:
        for sizes in [(50, 1), (800, 601), (800, 600), (800, 100)]:
            self.assertTrue(self.round(self.job(*sizes)))
            is_done = (self.cluster.size, self.cluster.used) != sizes
            self.assertEqual(is_done, sizes == (800, 600), sizes)
        self.assertEqual(self.cluster.changes, ["defragment on a, led by b"])

    def test_a_full_disk_is_a_failure(self) -> None:
        with patch("shutil.disk_usage", return_value=Mock(free=199)):
            self.assertFalse(self.round(self.job(800, 100)))
        self.assertEqual(self.cluster.changes, [])

    def test_the_alarm_is_cleared_only_if_there_is_room_again(self) -> None:
        self.cluster.alarms = [{"memberID": "b", "alarm": "NOSPACE"}]
        job = self.job(1000, 990)
        self.assertRaises(OSError, job.free_space)
        self.assertTrue(job.is_out_of_space())
        self.job(1000, 500).free_space()
        self.assertEqual((job.is_out_of_space(), self.cluster.size), (False, 500))


class Repairing(Case):
    def test_which_workers_may_go(self) -> None:
        well = [node(name) for name in "pqr"]
        member = node("m", HOUR)
        member["metadata"]["labels"]["node-role.kubernetes.io/control-plane"] = ""
        x, hostname = node("x", HOUR), "kubernetes.io/hostname"
        for nodes, volumes, expected in [
            ([*well, x, node("y", DAY)], [], "yx"),
            ([x], [], "x"),
            ([*well, node("x", 800), member], [], ""),
            ([*well, node("x", HOUR, unschedulable=True)], [], ""),
            ([node("p"), node("x", HOUR, "one"), node("y", 5, "other")], [], ""),
            ([*well, node("x", HOUR, "own"), node("y", 5, "own")], [], ""),
            ([x], [volume(hostname, "x", local={})], ""),
            ([x], [volume("topolvm.io/node", "x", csi={})], ""),
            ([x], [volume("zone", "z", local={})], ""),
            ([x], [{"spec": {"claimRef": {}, "hostPath": {}}}], ""),
            ([x], [volume(hostname, "p", local={}), volume("zone", "z", csi={})], "x"),
            (
                [x],
                [{"spec": {"claimRef": {}, "nfs": {}}}, {"spec": {"local": {}}}],
                "x",
            ),
        ]:
            found = repair.candidates(nodes, volumes, time.time())
            names = "".join(it["metadata"]["name"] for it in found)
            self.assertEqual(names, expected, (nodes, volumes))

    def job(self, replace: Mock) -> repair.Repair:
        """The cloud does not know the Node that has been down the longest."""
        down = [node("ghost", DAY), node("x", HOUR)]
        self.cluster.lists["nodes"] = [*down, node("p"), node("q")]

        def replacement_of(it: Any) -> Any:
            name = it["metadata"]["name"]
            return None if name == "ghost" else partial(replace, name)

        return repair.Repair(self.client("a"), self.lock, replacement_of)

    def test_one_goes_at_a_time_and_none_in_a_roll_or_with_a_local_volume(self) -> None:
        replace = Mock()
        job, self.cluster.lock = self.job(replace), {"isRollOpen": "true"}
        self.round(job)
        self.cluster.lock = {"isRollOpen": "false"}
        self.cluster.lists["persistentvolumes"] = [volume("zone", "z", local={})]
        self.round(job)
        replace.assert_not_called()
        self.cluster.lists["persistentvolumes"] = []
        self.assertTrue(self.round(job) and self.round(job))
        replace.assert_called_once_with("x")

    def test_a_lost_answer_counts_as_a_repair_and_a_refusal_does_not(self) -> None:
        refusal = HTTPError("", 403, "", {}, None)
        replace = Mock(side_effect=[refusal, TimeoutError()])
        outcomes = [self.round(self.job(replace)) for _ in range(3)]
        self.assertEqual((outcomes, replace.call_count), ([False, False, True], 2))


class Usage(Case):
    def test_etcd_and_a_kubelet_are_read(self) -> None:
        self.cluster.used = 60
        expected = {"size": 100, "used": 60, "quota": 1000}
        self.assertEqual(usage.etcd(self.servers["a"], self.ca), expected)
        fs = {"capacityBytes": 200, "usedBytes": 160, "inodes": 10, "inodesFree": 9}
        summary = {"node": {"fs": fs, "runtime": {"imageFs": {"usedBytes": 60}}}}
        kubelet = self.serve(lambda _: (200, summary))
        expected = {"bytes": 80, "bytesWithoutImages": 50, "inodes": 10}
        self.assertEqual(usage.kubelet_disk(kubelet, self.ca), expected)
        self.assertIn(usage.own_disk()["bytes"], range(101))
