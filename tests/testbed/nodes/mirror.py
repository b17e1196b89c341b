"""Serves a guest's mirror folder to the nodes, as http://mirror.test. Its v2/ is a read-only registry."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from vpc import GATEWAY, Vpc

# A second address, from the range for documentation. Tests of the guard take it for a metadata service.
STAND_IN = "192.0.2.80"


class Handler(SimpleHTTPRequestHandler):
    def translate_path(self, path: str) -> str:
        # The toolbox stands in for every release of AWS's cloud controller, and of the policy enforcer.
        path = re.sub(
            r"^/v2/(provider-aws|networking)/[\w-]+/manifests/v[\d.]+",
            "/v2/toolbox/manifests/1",
            path,
        )
        return super().translate_path(
            re.sub(r"^/v2/(provider-aws|networking)/[\w-]+/", "/v2/toolbox/", path)
        )

    def guess_type(self, path: str) -> str:
        if "/manifests/" in path:
            return "application/vnd.oci.image.manifest.v1+json"
        return "application/octet-stream"

    def log_message(self, format: str, *arguments: object) -> None:
        with self.server.log.open("a") as log:
            print(format % arguments, file=log)


def listen(
    folder: Path, vpc: Vpc, log: Path, port: int, handler: type[Handler]
) -> ThreadingHTTPServer:
    server = ThreadingHTTPServer(
        ("", port), functools.partial(handler, directory=folder), False
    )
    server.socket, server.log = vpc.socket(), log
    log.touch()
    server.socket.bind(server.server_address)
    server.socket.listen()
    return server


def start(server: ThreadingHTTPServer) -> None:
    threading.Thread(target=server.serve_forever, daemon=True).start()


def serve(folder: Path, vpc: Vpc, log: Path) -> None:
    vpc.ip(f"address add {STAND_IN}/32 dev vpc")
    vpc.names["mirror.test"] = GATEWAY
    start(listen(folder, vpc, log, 80, Handler))
