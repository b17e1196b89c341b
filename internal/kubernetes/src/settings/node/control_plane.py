"""The control plane's API servers and etcd members, as one of its nodes sees them."""

from __future__ import annotations

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from api import FAILURES, Api


def etcd_client(address: str) -> Api:
    """For etcd's JSON gateway, which leaves out empty fields and writes numbers as text."""
    pki = Path("/etc/kubernetes/pki/etcd")
    with tempfile.NamedTemporaryFile(dir="/run") as login:
        for suffix in ("crt", "key"):
            login.write((pki / f"healthcheck-client.{suffix}").read_bytes())
        login.flush()
        return Api(f"{address}:2379", pki / "ca.crt", Path(login.name))


@dataclass(frozen=True)
class ControlPlane:
    # This node's.
    address: str
    api_at: Callable[[str], Api]
    etcd_at: Callable[[str], Api]

    def api(self) -> Api:
        return self.api_at(self.address)

    def etcd(self, path: str, body: Any = None) -> Any:
        return self.etcd_at(self.address).call("POST", f"/v3/{path}", body or {})

    def members(self) -> dict[str, str]:
        """The address of each, by its id."""
        listed = self.etcd("cluster/member/list")["members"]
        return {it["ID"]: urlsplit(it["peerURLs"][0]).hostname for it in listed}

    def fault_at(self, address: str) -> str | None:
        try:
            status = self.etcd_at(address).call("POST", "/v3/maintenance/status", {})
            if status.get("errors"):
                return f"etcd at {address} reports {status['errors']}"
            with self.api_at(address).open("GET", "/readyz", None, timeout=10):
                return None
        except FAILURES as error:
            return f"{address} is not ready: {error}"

    def fault(self) -> str | None:
        """Why no node can be spared just now."""
        return next(filter(None, map(self.fault_at, self.members().values())), None)

    def await_own_node(self, patience: float) -> None:
        deadline = time.monotonic() + patience
        while fault := self.fault_at(self.address):
            if time.monotonic() > deadline:
                raise TimeoutError(fault)
            time.sleep(2)

    def give_up_lead(self) -> None:
        """A leader that pauses would stall the other members too."""
        status = self.etcd("maintenance/status")
        own = status["header"]["member_id"]
        if status.get("leader") != own:
            return
        for member, address in self.members().items():
            if member != own and not self.fault_at(address):
                self.etcd("maintenance/transfer-leadership", {"targetID": member})
                return
