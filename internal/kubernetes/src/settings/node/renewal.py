"""Renews this control-plane node's certificates once two thirds of their life are over."""

from __future__ import annotations

import base64
import logging
import os
import re
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from control_plane import ControlPlane

log = logging.getLogger(__name__)

# Those that `kubeadm certs renew all` renews.
FILES = """
    pki/apiserver.crt pki/apiserver-etcd-client.crt pki/apiserver-kubelet-client.crt pki/front-proxy-client.crt
    pki/etcd/server.crt pki/etcd/peer.crt pki/etcd/healthcheck-client.crt
    admin.conf controller-manager.conf scheduler.conf
""".split()  # noqa: SIM905
# The shares of a life that are left. The last is 18 days of a year, by when `cctl status` has warned.
DUE, URGENT = 1 / 3, 1 / 20
CONFIGURATION = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config"
RENEW = Path(__file__).with_name("renew.sh")
CONTAINERS = Path(__file__).with_name("containers.sh")
# The stored version may be ahead of this node's.
SCRIPT = """
configured() {
  sed "s/^kubernetesVersion:.*/kubernetesVersion: $(kubeadm version -o short)/" <<<"$CLUSTER" |
    kubeadm "$@" --config /dev/stdin
}
. "$1"
. "$0"
"""


def share_left(path: Path, now: float) -> float:
    """Its life began when the file was written: kubeadm dates a renewed certificate back to its CA's start."""
    pem = path.read_bytes()
    if embedded := re.search(rb"client-certificate-data: (\S+)", pem):
        pem = base64.b64decode(embedded[1])
    command = ["openssl", "x509", "-noout", "-enddate"]
    said = subprocess.check_output(command, input=pem).decode()
    end = ssl.cert_time_to_seconds(said.strip().removeprefix("notAfter="))
    return (end - now) / max(end - path.stat().st_mtime, 1)


@dataclass(frozen=True)
class Renewal:
    plane: ControlPlane
    folder: Path
    state: Path
    script: Path = RENEW

    def least_share(self) -> float:
        return min(share_left(self.folder / name, time.time()) for name in FILES)

    def is_due(self) -> bool:
        """After a renewal that broke off, the files may be new and the programs old."""
        return (self.state / "renewing").exists() or self.least_share() < DUE

    def is_urgent(self) -> bool:
        return self.least_share() < URGENT

    def run(self) -> None:
        log.info("renewing the certificates")
        stored = self.plane.api().call("GET", CONFIGURATION)["data"]
        self.plane.give_up_lead()
        (self.state / "renewing").touch()
        subprocess.run(
            ["bash", "-euo", "pipefail", "-c", SCRIPT, self.script, CONTAINERS],
            env={**os.environ, "CLUSTER": stored["ClusterConfiguration"]},
            check=True,
            timeout=420,
        )
        (self.state / "renewing").unlink()
        self.plane.await_own_node(patience=300)
        log.info("renewed the certificates")
