"""usage.py [ADDRESS...]: prints how full this control-plane node's etcd and disk are, and the disks of these workers.

`cctl status` sends it along, since a node may lack cctl's programs. So it imports none of them.
What does not answer in time is left out.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import re
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

PKI = Path("/etc/kubernetes/pki")
ETCD_METRICS = {
    "size": "etcd_mvcc_db_total_size_in_bytes",
    "used": "etcd_mvcc_db_total_size_in_use_in_bytes",
    "quota": "etcd_server_quota_backend_bytes",
}


def get(server: str, path: str, login: Path) -> str:
    """The kubelets of older clusters sign their own certificates, and nothing secret is sent."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    tls.load_cert_chain(login.with_suffix(".crt"), login.with_suffix(".key"))
    link = http.client.HTTPSConnection(server, context=tls, timeout=4)
    with contextlib.closing(link):
        link.request("GET", path)
        return link.getresponse().read().decode()


def etcd(server: str, login: Path) -> dict[str, int]:
    metrics = dict(re.findall(r"(?m)^(\w+) (\S+)$", get(server, "/metrics", login)))
    return {key: int(float(metrics[name])) for key, name in ETCD_METRICS.items()}


def disk(size: int, used: int, images: int, inodes: int, free: int) -> dict[str, Any]:
    """In percent. Some file systems count no inodes."""
    return {
        "bytes": 100 * used // size,
        "bytesWithoutImages": 100 * max(used - images, 0) // size,
        "inodes": 100 * (inodes - free) // inodes if inodes else 0,
    }


def kubelet_disk(server: str, login: Path) -> dict[str, Any]:
    node = json.loads(get(server, "/stats/summary", login))["node"]
    images = node.get("runtime", {}).get("imageFs", {}).get("usedBytes", 0)
    own = node["fs"]
    inodes = own.get("inodes", 0), own.get("inodesFree", 0)
    return disk(own["capacityBytes"], own["usedBytes"], images, *inodes)


def own_disk() -> dict[str, Any]:
    """It asks no kubelet, which a full disk may have stopped."""
    own = os.statvfs("/var/lib")
    return disk(own.f_blocks, own.f_blocks - own.f_bfree, 0, own.f_files, own.f_ffree)


def main(*workers: str) -> None:
    pool, login = ThreadPoolExecutor(32), PKI / "apiserver-kubelet-client"
    member = pool.submit(etcd, "127.0.0.1:2379", PKI / "etcd/healthcheck-client")
    disks = {it: pool.submit(kubelet_disk, f"{it}:10250", login) for it in workers}
    done, _ = wait([member, *disks.values()], timeout=10)
    pool.shutdown(wait=False, cancel_futures=True)
    answers = {it: it.result() for it in done if not it.exception()}
    upkeep = subprocess.run(
        ["systemctl", "-q", "is-failed", "cctl-upkeep"], check=False
    )
    usage = {
        "etcd": answers.get(member),
        "disk": own_disk(),
        "workers": {key: answers[it] for key, it in disks.items() if it in answers},
        "hasUpkeepFailed": upkeep.returncode == 0,
    }
    json.dump(usage, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
