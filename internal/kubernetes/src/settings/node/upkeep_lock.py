"""The ConfigMap through which control-plane nodes and cctl keep out of each other's way.

Times are seconds since 1970. A node sets `holder`, `heldUntil` and `lastRepair`. cctl sets `pausedUntil` and
`isRollOpen`, and then waits until `heldUntil` has passed.
"""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass

from api import FAILURES, Api

log = logging.getLogger(__name__)

CONFIG_MAPS, NAME = "/api/v1/namespaces/kube-system/configmaps", "cctl-upkeep"
PATH = f"{CONFIG_MAPS}/{NAME}"
# In seconds: how long a node that dies keeps the lock, and how long a load balancer takes to use a server again.
HOLD, SETTLE = 900, 40


def is_unheld(data: dict[str, str]) -> bool:
    ends = (int(data.get(key, 0)) for key in ("pausedUntil", "heldUntil"))
    return max(ends) <= time.time()


@dataclass(frozen=True)
class Lock:
    api: Api
    node: str

    def read(self) -> dict[str, str]:
        return self.api.call("GET", PATH).get("data", {})

    def write(self, data: dict[str, str]) -> None:
        self.api.call("PATCH", PATH, {"data": data})

    def is_free(self) -> bool:
        try:
            return is_unheld(self.read())
        except FAILURES:
            # Someone may have deleted it.
            self.api.call("POST", CONFIG_MAPS, {"metadata": {"name": NAME}})
            return True

    def acquire(self) -> bool:
        """The API refuses the write if anyone has written since the read."""
        try:
            stored = self.api.call("GET", PATH)
            if not is_unheld(stored.get("data", {})):
                return False
            version = {"resourceVersion": stored["metadata"]["resourceVersion"]}
            self.api.call("PATCH", PATH, {"metadata": version, "data": self.hold(HOLD)})
        except FAILURES as error:
            log.info("the lock was not taken: %s", error)
            return False
        return True

    def release(self, has_worked: bool) -> None:
        if self.read().get("holder") == self.node:
            self.write(self.hold(SETTLE if has_worked else 0))

    def hold(self, seconds: int) -> dict[str, str]:
        return {"holder": self.node, "heldUntil": str(int(time.time()) + seconds)}
