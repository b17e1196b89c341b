"""upkeep.py SETTINGS: one round of the work that a cluster needs without an operator.

A timer runs it on each control-plane node. It exits with 1 if work was due and has failed.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import logging
import os
import socket
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import machines
from api import FAILURES, own_address
from approver import administrator
from control_plane import ControlPlane, etcd_client
from defragmentation import Defragmentation
from renewal import Renewal
from repair import Repair
from upkeep_lock import Lock

log = logging.getLogger(__name__)

STATE = Path("/var/lib/cctl")
# cctl's scripts hold these while they change this node.
NODE_LOCKS = (Path("/run/cctl-repair.lock"), Path("/run/cctl-settings.lock"))
# In seconds. A node that has just joined may be the first of a restore, whose data cannot pause anything yet.
YOUTH = 900


class Job(Protocol):
    def is_due(self) -> bool: ...

    def is_urgent(self) -> bool:
        """Whether it must be done although the control plane is not healthy."""

    def run(self) -> None: ...


@contextlib.contextmanager
def alone(paths: tuple[Path, ...]) -> Iterator[bool]:
    """Whether nothing else works on this node. If so, nothing will until the block ends."""
    with contextlib.ExitStack() as files:
        try:
            for path in paths:
                file = files.enter_context(path.open("a"))
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_alone = True
        except BlockingIOError:
            is_alone = False
        yield is_alone


def attempt(job: Job, plane: ControlPlane, lock: Lock) -> None:
    # The lock comes before the look at the others, so that none of them can begin in between.
    if not job.is_due() or not lock.acquire():
        return
    has_begun = False
    try:
        fault = plane.fault()
        if fault and not job.is_urgent():
            log.info("%s waits, since %s", type(job).__name__, fault)
            return
        has_begun = True
        job.run()
    finally:
        lock.release(has_begun)


def run_round(jobs: list[Job], plane: ControlPlane, lock: Lock) -> bool:
    """Whether nothing has failed. One job's failure holds up no other."""
    is_well = True
    for job in jobs:
        try:
            attempt(job, plane, lock)
        except Exception:
            log.exception("%s has failed", type(job).__name__)
            is_well = False
    return is_well


def run(settings_file: Path) -> bool:
    settings, address = json.loads(settings_file.read_text()), own_address()
    plane = ControlPlane(address, administrator, etcd_client)
    lock = Lock(plane.api(), socket.gethostname().split(".")[0].lower())
    data = Path(os.environ.get("ETCD_FOLDER", "/var/lib/etcd"))
    etcd = Defragmentation(plane, data, STATE)
    jobs: list[Job] = []
    if settings["maintainsControlPlane"]:
        jobs += [Renewal(plane, Path("/etc/kubernetes"), STATE), etcd]
    if settings["repairedGroups"]:
        jobs.append(Repair(plane.api(), lock, machines.of(settings)))
    try:
        is_full = settings["maintainsControlPlane"] and etcd.is_out_of_space()
        is_free = lock.is_free()
    except FAILURES as error:
        log.info("this node's API server or etcd does not answer: %s", error)
        return True
    if is_full:
        # etcd refuses every write, and so the lock too.
        etcd.free_space()
        return True
    return not is_free or run_round(jobs, plane, lock)


def main(settings_file: str) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    joined = STATE / "joined"
    with alone(NODE_LOCKS) as is_alone:
        is_settled = joined.exists() and time.time() - joined.stat().st_mtime > YOUTH
        if is_alone and is_settled and not run(Path(settings_file)):
            sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
