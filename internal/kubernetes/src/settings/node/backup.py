"""backup.py run | list | get NAME: the scheduled snapshots of a control-plane node.

`run` comes each minute. It takes a snapshot if one is due, and writes the node's status and metrics.
With a bucket, only etcd's leader takes any. Without one, each node keeps its own.
"""

from __future__ import annotations

import calendar
import contextlib
import http.client
import json
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO

import metrics
import snapshot_file
from stores import Bucket

SETTINGS = Path("/etc/cctl/backups")
FOLDER = Path("/var/lib/cctl/backups")
METRICS = Path("/var/lib/node_exporter/textfile_collector/cctl.prom")
NAME = "%Y%m%dT%H%M%SZ.snapshot.age"
# Half the time between two runs, so that the interval does not grow by one of them.
SLACK = 30
# The snapshots on a node take at most this share of its disk, unless one alone is larger.
DISK_SHARE = 0.1


def is_snapshot(name: str) -> bool:
    return bool(re.fullmatch(r"\d{8}T\d{6}Z\.snapshot\.age", name))


def time_of(name: str) -> int:
    return calendar.timegm(time.strptime(name, NAME))


def sizes_in(folder: Path) -> dict[str, int]:
    own = (path for path in folder.iterdir() if is_snapshot(path.name))
    return {path.name: path.stat().st_size for path in own}


def surplus(names: Iterable[str], newest: str, keep: int) -> list[str]:
    """Names after `newest` come from a wrong clock or a stranger, and must not push a good snapshot out."""
    older = sorted(name for name in names if is_snapshot(name) and name <= newest)
    return older[:-keep]


def back_up(
    schedule: dict[str, Any],
    folder: Path,
    bucket: Bucket | None,
    take: Callable[[BinaryIO], object],
    now: float,
) -> int:
    """Returns the time of the snapshot that is now in its place."""
    past = [name for name in sizes_in(folder) if time_of(name) <= now]
    newest = max(past, default="")
    # One whose upload has failed is still here, and serves until the next is due.
    if not newest or is_due(time_of(newest), schedule, now):
        newest, draft = time.strftime(NAME, time.gmtime(now)), folder / "draft"
        try:
            with draft.open("wb") as file:
                take(file)
                os.fsync(file.fileno())
            draft.rename(folder / newest)
        finally:
            draft.unlink(missing_ok=True)
    room = shutil.disk_usage(folder).total * DISK_SHARE
    fitting = max(1, int(room // (folder / newest).stat().st_size))
    for name in surplus(sizes_in(folder), newest, min(schedule["keep"], fitting)):
        (folder / name).unlink()
    if bucket:
        stored = bucket.sizes()
        if newest not in stored:
            bucket.upload(folder / newest)
        for name in surplus({*stored, newest}, newest, schedule["keep"]):
            bucket.delete(name)
    return time_of(newest)


def is_due(last: float | None, schedule: dict[str, Any], now: float) -> bool:
    return last is None or not 0 <= now - last < schedule["every"] - SLACK


def run(schedule: dict[str, Any], bucket: Bucket | None) -> None:
    etcd, member, is_healthy = snapshot_file.Etcd(), {}, False
    with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
        member = etcd.status()
        etcd.check_quorum()
        is_healthy = not member.get("errors")
    leads = bool(member) and member.get("leader") == member["header"]["member_id"]

    def take(file: BinaryIO) -> None:
        # A member on its own would push good snapshots out with the same old data.
        etcd.check_quorum()
        if shutil.disk_usage(FOLDER).free < 2 * int(member.get("dbSize", 0)):
            raise OSError("the node's disk is too full")
        snapshot_file.take(file, schedule["order"], etcd)

    place, last, error = bucket and bucket.settings["url"], None, None
    with contextlib.suppress(OSError, ValueError):
        earlier = json.loads((FOLDER / "status.json").read_text())
        last = earlier["lastSuccess"] if earlier["place"] == place else None
    every = schedule["every"]
    if every and (leads or not bucket) and is_due(last, schedule, time.time()):
        try:
            last = back_up(schedule, FOLDER, bucket, take, time.time())
        except Exception as failure:  # noqa: BLE001 - `cctl status` must hear of any
            error = str(failure) or repr(failure)
    status = {
        "place": place,
        "lastSuccess": last,
        "error": error,
        "isEtcdHealthy": is_healthy,
    }
    replace(FOLDER / "status.json", json.dumps(status))
    certificates = metrics.expiries(snapshot_file.PKI.parent)
    replace(METRICS, metrics.text(status, every, member, certificates))
    if error:
        sys.exit(error)


def replace(path: Path, text: str) -> None:
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(path)


def listing(bucket: Bucket | None) -> dict[str, Any]:
    """A bucket that does not answer hides none of the node's own."""
    stored, error = {}, None
    try:
        stored = bucket.sizes() if bucket else {}
    except (OSError, http.client.HTTPException) as failure:
        error = str(failure)
    stored = {name: size for name, size in stored.items() if is_snapshot(name)}
    return {"node": sizes_in(FOLDER), "bucket": stored, "error": error}


def main(command: str, name: str = "") -> None:
    schedule = json.loads((SETTINGS / "schedule.json").read_text())
    secret = (SETTINGS / "secret").read_text()
    bucket = Bucket(schedule["bucket"], secret) if schedule["bucket"] else None
    if command == "run":
        run(schedule, bucket)
    elif command == "list":
        json.dump(listing(bucket), sys.stdout)
    elif (FOLDER / name).is_file() or not bucket:
        with (FOLDER / name).open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    else:
        bucket.download(name, sys.stdout.buffer)


if __name__ == "__main__":
    main(*sys.argv[1:])
