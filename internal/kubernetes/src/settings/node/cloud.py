"""Calls to a cloud's metadata service and to its APIs."""

from __future__ import annotations

import json
import urllib.request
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
