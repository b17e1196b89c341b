"""Calls to a cloud's metadata service and to its APIs."""

from __future__ import annotations

import json
import urllib.request
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

TIMEOUT = 15


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the token to another host."""

    def redirect_request(self, *_: object) -> None:
        return None


def call(url: str, headers: dict[str, str], body: bytes | None = None) -> Any:
    return json.loads(send(url, headers, body))


def send(url: str, headers: dict[str, str], body: bytes | None = None) -> str:
    """Through the proxy that the environment names. With a body, it is a POST."""
    opener = urllib.request.build_opener(NoRedirects)
    request = urllib.request.Request(url, body, headers)
    with opener.open(request, timeout=TIMEOUT) as answer:
        return answer.read().decode()


def metadata(url: str, headers: dict[str, str], method: str = "GET") -> str:
    """Never through a proxy, which would answer with its own machine's identity."""
    opener = urllib.request.build_opener(NoRedirects, urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, None, headers, method=method)
    with opener.open(request, timeout=TIMEOUT) as answer:
        return answer.read().decode()


def azure_metadata(service: str, path: str, query: dict[str, str]) -> Any:
    url = f"{service}/metadata/{path}?{urlencode(query)}"
    return json.loads(metadata(url, {"Metadata": "true"}))


def azure_token(service: str, resource: str) -> str:
    query = {"api-version": "2018-02-01", "resource": resource}
    return azure_metadata(service, "identity/oauth2/token", query)["access_token"]


def aws_metadata(service: str) -> Callable[[str], str]:
    """Returns a function that reads one path."""
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    session = metadata(f"{service}/latest/api/token", lifetime, "PUT")
    headers = {"X-aws-ec2-metadata-token": session}
    return lambda path: metadata(f"{service}/latest/meta-data/{path}", headers)


def aws_keys(read: Callable[[str], str]) -> dict[str, str]:
    roles = "iam/security-credentials/"
    return json.loads(read(roles + read(roles).strip()))


def google_token(service: str) -> str:
    url = f"{service}/computeMetadata/v1/instance/service-accounts/default/token"
    return json.loads(metadata(url, {"Metadata-Flavor": "Google"}))["access_token"]
