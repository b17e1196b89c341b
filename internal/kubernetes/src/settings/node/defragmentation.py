"""Gives the free pages of this node's etcd back, since they count against its quota."""

from __future__ import annotations

import contextlib
import logging
import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from control_plane import ControlPlane

log = logging.getLogger(__name__)

# In seconds. A busy cluster would otherwise stall a member after each compaction.
PAUSE = 6 * 3600


@dataclass(frozen=True)
class Defragmentation:
    plane: ControlPlane
    # etcd's data
    folder: Path
    state: Path

    def sizes(self) -> tuple[float, float, float]:
        """The file's, that of the data in it, and the quota."""
        client = self.plane.etcd_at(self.plane.address)
        with client.open("GET", "/metrics", None, timeout=30) as answer:
            metrics = dict(re.findall(r"(?m)^(\w+) (\S+)$", answer.read().decode()))
        return (
            float(metrics["etcd_mvcc_db_total_size_in_bytes"]),
            float(metrics["etcd_mvcc_db_total_size_in_use_in_bytes"]),
            float(metrics["etcd_server_quota_backend_bytes"]),
        )

    def is_due(self) -> bool:
        last = self.state / "defragmented"
        if last.exists() and time.time() - last.stat().st_mtime < PAUSE:
            return False
        size, used, quota = self.sizes()
        return size - used >= max(size / 4, quota / 20)

    def is_urgent(self) -> bool:
        return False

    def run(self) -> None:
        size, used, _ = self.sizes()
        # etcd writes a copy, and some releases crash if that fills the disk.
        if shutil.disk_usage(self.folder).free < 2 * used:
            raise OSError(f"the disk of {self.folder} has no room for a copy of etcd")
        log.info("defragmenting etcd, which uses %d of its %d bytes", used, size)
        self.plane.give_up_lead()
        client = self.plane.etcd_at(self.plane.address)
        with client.open("POST", "/v3/maintenance/defragment", {}, timeout=600):
            (self.state / "defragmented").touch()

    def alarms(self) -> list[dict[str, str]]:
        raised = self.plane.etcd("maintenance/alarm").get("alarms", [])
        return [it for it in raised if it.get("alarm") == "NOSPACE"]

    def is_out_of_space(self) -> bool:
        return bool(self.alarms())

    def free_space(self) -> None:
        """The API server compacts only after a write, so it no longer can. A member that is still full raises the alarm again."""
        revision = self.plane.etcd("maintenance/status")["header"]["revision"]
        # etcd refuses if another node has compacted it.
        with contextlib.suppress(OSError):
            self.plane.etcd("kv/compaction", {"revision": revision, "physical": True})
        _, used, quota = self.sizes()
        if used > 0.95 * quota:
            raise OSError("etcd's data fills its quota: raise `quota-backend-bytes`")
        self.run()
        for alarm in self.alarms():
            self.plane.etcd("maintenance/alarm", {**alarm, "action": "DEACTIVATE"})
        log.info("etcd takes writes again")
