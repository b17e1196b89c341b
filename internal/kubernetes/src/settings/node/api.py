"""A client of the Kubernetes API. It never uses a proxy."""

from __future__ import annotations

import contextlib
import http.client
import json
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path
from typing import Any

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CLIENT_SIGNER = "kubernetes.io/kube-apiserver-client-kubelet"
SERVING_SIGNER = "kubernetes.io/kubelet-serving"
# The annotation of a signing request that names the address at which its sender waits for the callback.
ADDRESS = "cctl/address"

# What a call raises if the server is away or refuses it.
FAILURES = (OSError, http.client.HTTPException)


class Refusal(OSError):
    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"the API answered {status}: {said}")
        self.status = status


def own_address() -> str:
    """The address that the node registers with. Choosing a route sends no packet."""
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(("192.0.2.1", 9))
        return probe.getsockname()[0]


class Api:
    def __init__(self, server: str, ca: Path, login: Path | str) -> None:
        """`login` is a file with a certificate and its key, or a token."""
        self.server, self.headers = server, {"Content-Type": "application/json"}
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.load_verify_locations(ca)
        if isinstance(login, Path):
            self.tls.load_cert_chain(login)
        else:
            self.headers["Authorization"] = f"Bearer {login}"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        with self.open(method, path, body, timeout=30) as answer:
            return json.load(answer)

    def watch(self, path: str) -> Iterator[Any]:
        """Each object that exists, and for five minutes each that is added."""
        query = f"{path}?watch=true&timeoutSeconds=300"
        with self.open("GET", query, None, timeout=330) as answer:
            for event in map(json.loads, answer):
                if event["type"] == "ADDED":
                    yield event["object"]

    @contextlib.contextmanager
    def open(
        self, method: str, path: str, body: Any, timeout: int
    ) -> Iterator[http.client.HTTPResponse]:
        link = http.client.HTTPSConnection(
            self.server, context=self.tls, timeout=timeout
        )
        with contextlib.closing(link):
            text = None if body is None else json.dumps(body)
            patch = {"Content-Type": "application/merge-patch+json"}
            headers = {**self.headers, **patch} if method == "PATCH" else self.headers
            link.request(method, path, text, headers)
            answer = link.getresponse()
            if answer.status >= 300:
                said = answer.read(300).decode(errors="replace").strip()
                raise Refusal(answer.status, said)
            yield answer
