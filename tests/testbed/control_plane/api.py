"""The API server, as its administrator."""

import contextlib
import json
import ssl
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any


class Api:
    def __init__(self, port: int, folder: Path = Path()) -> None:
        self.port, self.authority = port, (folder / "apiserver.crt").absolute()

    def open(self, method: str, path: str, body: Any = None) -> HTTPResponse:
        kind = "merge-patch+json" if method == "PATCH" else "json"
        request = urllib.request.Request(
            f"https://127.0.0.1:{self.port}{path}",
            body and json.dumps(body).encode(),
            {"Authorization": "Bearer dummy", "Content-Type": f"application/{kind}"},
            method=method,
        )
        secure = urllib.request.HTTPSHandler(
            context=ssl.create_default_context(cafile=self.authority)
        )
        direct = urllib.request.ProxyHandler({})
        return urllib.request.build_opener(secure, direct).open(request)

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """None if there is no such object."""
        try:
            with self.open(method, path, body) as answer:
                is_json = "json" in answer.headers["Content-Type"]
                return json.load(answer) if is_json else answer.read()
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
            return None

    def watch(self, path: str) -> Iterator[tuple[str, Any]]:
        while True:
            with contextlib.suppress(OSError, HTTPException):
                # Without a version, the server waits for a sign of progress that this etcd does not send.
                events = self.open("GET", f"{path}?watch=1&resourceVersion=0")
                for event in map(json.loads, events):
                    if event["type"] != "ERROR":
                        yield event["type"], event["object"]
            time.sleep(0.2)
