"""A control-plane node's backups, certificates and etcd member, in Prometheus's text format."""

from __future__ import annotations

import base64
import contextlib
import re
import ssl
import subprocess
from pathlib import Path
from typing import Any


def expiries(folder: Path) -> dict[str, int]:
    """When each certificate under /etc/kubernetes expires, by its file."""
    found = {}
    for path in sorted([*folder.glob("pki/**/*.crt"), *folder.glob("*.conf")]):
        # A renewal may be replacing the file, and the kubelet's names another one.
        with contextlib.suppress(OSError, IndexError, subprocess.CalledProcessError):
            pem = path.read_bytes()
            if path.suffix == ".conf":
                encoded = re.findall(rb"client-certificate-data: (\S+)", pem)[0]
                pem = base64.b64decode(encoded)
            command = ["openssl", "x509", "-noout", "-enddate"]
            end = subprocess.run(command, input=pem, capture_output=True, check=True)
            seconds = ssl.cert_time_to_seconds(
                end.stdout.decode().strip().split("=")[1]
            )
            found[str(path.relative_to(folder))] = seconds
    return found


def text(
    status: dict[str, Any],
    interval: int,
    member: dict[str, Any],
    certificates: dict[str, int],
) -> str:
    """`member` is etcd's own status, which is empty if it does not answer."""
    gauges = {
        "backup_interval_seconds": {"": interval},
        "backup_last_success_timestamp_seconds": {"": status["lastSuccess"] or 0},
        "backup_failing": {"": bool(status["error"])},
        "etcd_healthy": {"": status["isEtcdHealthy"]},
        "etcd_db_size_bytes": {"": member["dbSize"]} if "dbSize" in member else {},
        "certificate_expiry_timestamp_seconds": {
            f'{{file="{name}"}}': end for name, end in certificates.items()
        },
    }
    lines = []
    for name, series in gauges.items():
        lines.append(f"# TYPE cctl_{name} gauge")
        lines += [f"cctl_{name}{key} {int(value)}" for key, value in series.items()]
    return "\n".join([*lines, ""])
