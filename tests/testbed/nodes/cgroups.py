"""Control groups for nodes, always below those that this process was started in."""

import contextlib
import os
import signal
import time
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
IS_UNIFIED = (ROOT / "cgroup.controllers").exists()


def own() -> list[Path]:
    """This process's group in each mounted hierarchy."""
    groups = []
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        hierarchy = controllers.removeprefix("name=") or (
            "" if IS_UNIFIED else "unified"
        )
        groups.append(ROOT / hierarchy / path.lstrip("/"))
    return [group for group in groups if (group / "cgroup.procs").exists()]


def make(group: Path) -> None:
    group.mkdir()
    if IS_UNIFIED:
        offered = (group.parent / "cgroup.controllers").read_text().split()
        (group.parent / "cgroup.subtree_control").write_text(
            " ".join(f"+{it}" for it in offered)
        )
    elif (group / "cpuset.cpus").exists():
        # A version 1 cpuset starts with no processor and no memory.
        for name in ("cpuset.cpus", "cpuset.mems"):
            (group / name).write_text((group.parent / name).read_text())


def favour(group: Path) -> None:
    """A group competes as one process, and a control plane that starves loses its leases."""
    if (group / "cpu.shares").exists():
        (group / "cpu.shares").write_text("4096")


def step_aside() -> None:
    """In version 2, a group that hands controllers down may hold no process."""
    if IS_UNIFIED:
        leaf = own()[0] / "watcher"
        leaf.mkdir()
        (leaf / "cgroup.procs").write_text(str(os.getpid()))


def remove(groups: list[Path]) -> None:
    """Kills what runs in these groups and below them, and removes them."""
    deadline = time.monotonic() + 120
    while groups := [group for group in groups if group.exists()]:
        if time.monotonic() > deadline:
            raise TimeoutError(f"cannot remove {groups}")
        for group in groups:
            for folder, _, files in group.walk(top_down=False):
                with contextlib.suppress(OSError):
                    # A frozen process does not die.
                    if "freezer.state" in files:
                        (folder / "freezer.state").write_text("THAWED")
                    for process in (folder / "cgroup.procs").read_text().split():
                        os.kill(int(process), signal.SIGKILL)
                    folder.rmdir()
        time.sleep(0.1)
