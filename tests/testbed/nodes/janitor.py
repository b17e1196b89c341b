"""Removes a run's nodes, control groups and files, however the run ends: `janitor.py FOLDER`.

A run holds a lock on its folder for as long as it lives, and lists its control groups there.
"""

import contextlib
import fcntl
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cgroups


def begin(runs: Path) -> tuple[Path, list[Path]]:
    """A new run's folder and control groups. It first clears the runs that lost their janitor."""
    runs.mkdir(exist_ok=True)
    turn = os.open(runs, os.O_RDONLY)
    fcntl.flock(turn, fcntl.LOCK_EX)
    for stale in runs.iterdir():
        with contextlib.suppress(BlockingIOError):
            clear_when_free(stale, fcntl.LOCK_NB)
    folder = Path(tempfile.mkdtemp(prefix="cctl-", dir=runs))
    fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX)
    os.close(turn)

    groups = [group / folder.name for group in cgroups.own()]
    (folder / "cgroups").write_text("".join(f"{group}\n" for group in groups))
    cgroups.step_aside()
    subprocess.run(
        ["setsid", "--fork", sys.executable, "-B", __file__, folder],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        check=True,
    )
    for group in groups:
        cgroups.make(group)
        cgroups.favour(group)
    return folder, groups


def clear(folder: Path) -> None:
    with contextlib.suppress(FileNotFoundError):
        cgroups.remove(
            [Path(it) for it in (folder / "cgroups").read_text().splitlines()]
        )
    shutil.rmtree(folder, ignore_errors=True)


def clear_when_free(folder: Path, flags: int = 0) -> None:
    with contextlib.suppress(FileNotFoundError):
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | flags)
            clear(folder)
        finally:
            os.close(lock)


if __name__ == "__main__":
    clear_when_free(Path(sys.argv[1]))
