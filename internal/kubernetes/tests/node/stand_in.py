"""A server of the test's own, on loopback."""

import json
import ssl
import threading
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    headers: Message
    body: bytes


def serve(
    test: unittest.TestCase,
    answer: Callable[[Call], tuple[int, Any]],
    tls: ssl.SSLContext | None = None,
) -> str:
    """Returns its URL. An answer that is no text is sent as JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, content = answer(Call(self.command, self.path, self.headers, body))
            text = (
                content if isinstance(content, str) else json.dumps(content)
            ).encode()
            self.send_response(status)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_DELETE = do_PATCH = do_POST = do_PUT = do_GET

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
    test.addCleanup(server.server_close)
    test.addCleanup(server.shutdown)
    return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
