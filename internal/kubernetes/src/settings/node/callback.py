"""The two connections with which a machine proves that a signing request is its own.

1. The control plane connects to the address that the request names, and sends a nonce.
2. The machine brings that nonce to a port of the control plane which the cloud's firewall opens
   only to the cluster. That shows that the address is one of the cluster's.
3. It answers the first connection with the digest of its request. That shows that the key and the
   name are those of root on that machine: a pod can borrow its node's address only for step 2.
"""

from __future__ import annotations

import contextlib
import secrets
import socket
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass

TIMEOUT = 10


@dataclass(frozen=True)
class Ports:
    """Only root can listen on these. The firewall templates have the second."""

    machine: int = 790
    control_plane: int = 791


class Server(socketserver.ThreadingTCPServer):
    """Answers each connection's line with what `reply` makes of its source and that line."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 64

    def __init__(self, address: str, port: int, reply: Callable[[str, str], str]):
        super().__init__((address, port), socketserver.BaseRequestHandler)
        self.reply = reply
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, link: socket.socket, source: tuple[str, int]) -> None:
        link.settimeout(TIMEOUT)
        with contextlib.suppress(OSError):
            link.sendall(f"{self.reply(source[0], read_line(link))}\n".encode())

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


def read_line(link: socket.socket) -> str:
    with link.makefile("rb") as lines:
        return lines.readline(100).decode(errors="replace").strip()


def exchange(source: str, address: str, port: int, line: str) -> str:
    with socket.create_connection((address, port), TIMEOUT, (source, 0)) as link:
        link.sendall(f"{line}\n".encode())
        return read_line(link)


def vouch(address: str, digest: str, ports: Ports) -> Server:
    """The machine's side, for as long as the result is entered."""

    def reply(caller: str, nonce: str) -> str:
        exchange(address, caller, ports.control_plane, nonce)
        return digest

    return Server(address, ports.machine, reply)


class Caller:
    """The control plane's side."""

    def __init__(self, address: str, ports: Ports) -> None:
        self.address, self.ports = address, ports
        # For each open nonce, the addresses that have brought it back.
        self.sources: dict[str, list[str]] = {}
        self.server = Server(address, ports.control_plane, self.receive)

    def receive(self, source: str, nonce: str) -> str:
        self.sources.get(nonce, []).append(source)
        return ""

    def objection(self, address: str, digest: str) -> str | None:
        """Why the request with this digest is not from a machine of the cluster at this address."""
        nonce, ports = secrets.token_hex(16), self.ports
        sources = self.sources[nonce] = []
        try:
            answer = exchange(self.address, address, ports.machine, nonce)
        except OSError as error:
            return (
                f"the callback to port {ports.machine} of {address}, which must then reach "
                f"port {ports.control_plane} of {self.address}, failed: {error}"
            )
        finally:
            del self.sources[nonce]
        if address not in sources:
            return f"{address} did not reach port {ports.control_plane} of {self.address}, as the cluster's machines do"
        if answer != digest:
            return f"the machine at {address} has not made this request"
        return None
