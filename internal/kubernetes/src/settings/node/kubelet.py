"""Gives this node's kubelet its certificates.

kubelet.py admit PATIENCE      has the cluster admit a worker, before `kubeadm join`
kubelet.py secret NAME FOLDER  copies a Secret in kube-system, which only an admitted worker may read
kubelet.py serve PATIENCE      gets a serving certificate, unless there is a current one
kubelet.py place               puts all in place for the kubelet's first start

A kubelet that asked for its first certificate itself would keep the key in memory, where no callback
can vouch for it. It renews that certificate itself.
"""

from __future__ import annotations

import base64
import json
import os
import shutil
import socket
import sys
import time
from pathlib import Path

import issuing
from api import FAILURES, Api, own_address
from callback import Ports

STATE = Path("/var/lib/cctl")
PKI = Path("/etc/kubernetes/pki")
# `kubeadm reset` empties the kubelet's folder, so a worker keeps its files beside it until it has joined.
ADMITTED = STATE / "admitted"
KUBELET = Path("/var/lib/kubelet/pki")
CLIENT = "kubelet-client-current.pem"


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_suffix(".new").open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    path.with_suffix(".new").replace(path)


def order(key: bytes, is_serving: bool) -> issuing.Order:
    name = socket.gethostname().split(".")[0].lower()
    return issuing.Order(name, own_address(), key, is_serving)


def discovery() -> dict[str, str]:
    configuration = json.loads(Path("/etc/cctl/join.yaml").read_text())
    return configuration["discovery"]["bootstrapToken"]


def admit(patience: int) -> None:
    join, key = discovery(), issuing.new_key()
    api = Api(join["apiServerEndpoint"], STATE / "ca.crt", join["token"])
    shutil.rmtree(ADMITTED, ignore_errors=True)
    certificate = issuing.ask(order(key, False), api, Ports(), patience)
    write(ADMITTED / CLIENT, certificate + key)


def as_node(folder: Path) -> Api:
    ca = STATE / "ca.crt" if folder == ADMITTED else PKI / "ca.crt"
    return Api(discovery()["apiServerEndpoint"], ca, folder / CLIENT)


def copy_secret(name: str, folder: Path) -> None:
    path = f"/api/v1/namespaces/kube-system/secrets/{name}"
    for key, value in as_node(ADMITTED).call("GET", path).get("data", {}).items():
        write(folder / key, base64.b64decode(value))


def serve(patience: int) -> None:
    """The key stays, so that one rename renews the pair. A kubelet takes these files unless it is told of others."""
    has_ca = (PKI / "ca.key").exists()
    folder = KUBELET if has_ca or (STATE / "joined").exists() else ADMITTED
    certificate, key = folder / "kubelet.crt", folder / "kubelet.key"
    if issuing.is_current(certificate, PKI / "ca.crt", own_address(), time.time()):
        return
    wanted = order(key.read_bytes() if key.exists() else issuing.new_key(), True)
    if has_ca:
        signed = issuing.sign(wanted, PKI)
    else:
        signed = issuing.ask(wanted, as_node(folder), Ports(), patience)
    write(key, wanted.key)
    write(certificate, signed)


def place() -> None:
    if (KUBELET / CLIENT).exists():
        return
    if (PKI / "ca.key").exists():
        key = issuing.new_key()
        client = issuing.sign(order(key, False), PKI) + key
    else:
        client = (ADMITTED / CLIENT).read_bytes()
        for file in ADMITTED.glob("kubelet.*"):
            write(KUBELET / file.name, file.read_bytes())
    # The kubelet renews only through a link.
    write(KUBELET / "kubelet-client-first.pem", client)
    (KUBELET / CLIENT).symlink_to(KUBELET / "kubelet-client-first.pem")
    shutil.rmtree(ADMITTED, ignore_errors=True)


def main(command: str, *arguments: str) -> None:
    os.umask(0o077)
    commands = {
        "admit": lambda patience: admit(int(patience)),
        "secret": lambda name, folder: copy_secret(name, Path(folder)),
        "serve": lambda patience: serve(int(patience)),
        "place": place,
    }
    try:
        commands[command](*arguments)
    except (issuing.NotIssued, *FAILURES) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
