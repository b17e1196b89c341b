"""approver.py SETTINGS: decides the signing requests of workers. It runs on each control-plane node."""

from __future__ import annotations

import base64
import json
import logging
import re
import socket
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from ipaddress import IPv4Network
from pathlib import Path
from typing import Any

import rules
from api import FAILURES, REQUESTS, Api, own_address
from callback import Caller, Ports
from scale_sets import ScaleSets

log = logging.getLogger(__name__)

# In seconds. A failed callback denies only after this time, in which another control-plane node may approve.
GRACE = 10


def resolve(name: str) -> list[str]:
    try:
        return socket.gethostbyname_ex(name)[2]
    except OSError:
        return []


@dataclass(frozen=True)
class Approver:
    api: Api
    caller: Caller
    reserved: list[IPv4Network]
    scale_sets: ScaleSets | None

    def decide(self, request: Any) -> None:
        """A request that stays undecided comes again with the next watch."""
        name = request["metadata"]["name"]
        try:
            condition = self.verdict(request)
            if condition:
                request["status"] = {"conditions": [{**condition, "status": "True"}]}
                self.api.call("PUT", f"{REQUESTS}/{name}/approval", request)
                log.info("%r: %s", name, condition)
        except FAILURES as error:
            # Most often, another control-plane node was faster.
            log.info("%r: %s", name, error)
        except Exception:
            log.exception("%r cannot be decided", name)

    def verdict(self, request: Any) -> dict[str, str] | None:
        listed = self.api.call("GET", "/api/v1/nodes")["items"]
        cluster = rules.Cluster(
            list(map(rules.Node.of, listed)), self.reserved, resolve
        )
        try:
            claim = rules.claim_of(request, cluster)
        except rules.Denied as denial:
            return {"type": "Denied", "reason": "Rules", "message": str(denial)}
        if not claim:
            return None
        objection = self.caller.objection(claim.address, claim.digest)
        if self.scale_sets and not objection:
            objection = self.scale_sets.objection(claim.name, claim.address)
        if objection:
            time.sleep(GRACE)
            return {"type": "Denied", "reason": "Callback", "message": objection}
        message = f"{claim.name} has answered at {claim.address}"
        return {"type": "Approved", "reason": "Callback", "message": message}


def administrator(address: str) -> Api:
    """Asks this node's own server, which works whatever the load balancer does."""
    kubeconfig = Path("/etc/kubernetes/admin.conf").read_text()
    with tempfile.NamedTemporaryFile(dir="/run") as login:
        for part in re.findall(r"client-(?:certificate|key)-data: (\S+)", kubeconfig):
            login.write(base64.b64decode(part))
        login.flush()
        ca = Path("/etc/kubernetes/pki/ca.crt")
        return Api(f"{address}:6443", ca, Path(login.name))


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings, address = json.loads(Path(sys.argv[1]).read_text()), own_address()
    approver = Approver(
        administrator(address),
        Caller(address, Ports()),
        [IPv4Network(it) for it in settings["reserved"]],
        ScaleSets(**settings["scaleSets"]) if "scaleSets" in settings else None,
    )
    with ThreadPoolExecutor(32) as pool:
        try:
            while True:
                for request in filter(rules.is_open, approver.api.watch(REQUESTS)):
                    pool.submit(approver.decide, request)
        except FAILURES as error:
            # systemd starts it again, with the administrator's certificate as it is by then.
            sys.exit(f"cannot watch the signing requests: {error}")


if __name__ == "__main__":
    main()
