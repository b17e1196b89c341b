"""Reads the names in a signing request (RFC 2986).

It reads the DER itself, because a name with a line break could hide others in openssl's text.
"""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass
from ipaddress import ip_address

COMMON_NAME = bytes.fromhex("550403")
ORGANIZATION = bytes.fromhex("55040a")
ALTERNATIVE_NAMES = bytes.fromhex("551d11")
EXTENSION_REQUEST = bytes.fromhex("2a864886f70d01090e")
DNS_NAME, IP_ADDRESS = 0x82, 0x87


@dataclass(frozen=True)
class Names:
    # None unless the subject is exactly that of a node.
    node: str | None
    # Each as `DNS:NAME`, `IP:ADDRESS` or `other`, in alphabetical order.
    alternatives: list[str]


def digest(pem: bytes) -> str:
    """It covers the request's key and its names."""
    return hashlib.sha256(pem).hexdigest()


def read(pem: bytes) -> Names:
    """Raises ValueError unless the text is one request and nothing else."""
    first, *lines, last = pem.strip().splitlines()
    if (first, last) != (
        b"-----BEGIN CERTIFICATE REQUEST-----",
        b"-----END CERTIFICATE REQUEST-----",
    ):
        raise ValueError("it is no signing request")
    [request] = contents(base64.b64decode(b"".join(lines), validate=True))
    information, _, _ = contents(request)
    _, subject, _, attributes = contents(information)
    return Names(node_in(subject), sorted(alternatives_in(attributes)))


def node_in(subject: bytes) -> str | None:
    pairs = [contents(pair) for part in contents(subject) for pair in contents(part)]
    fields = dict(pairs)
    name = fields.get(COMMON_NAME, b"").decode()
    is_node = len(pairs) == 2 and fields.get(ORGANIZATION) == b"system:nodes"
    return (
        name.split(":", 2)[2] if is_node and name.startswith("system:node:") else None
    )


def alternatives_in(attributes: bytes) -> list[str]:
    found = []
    for kind, values in map(contents, contents(attributes)):
        lists = contents(values) if kind == EXTENSION_REQUEST else []
        for extension in (it for one in lists for it in contents(one)):
            identifier, *_, value = contents(extension)
            if identifier == ALTERNATIVE_NAMES:
                [names] = contents(value)
                found += [spell(*name) for name in elements(names)]
    return found


def spell(tag: int, value: bytes) -> str:
    if tag == IP_ADDRESS:
        return f"IP:{ip_address(value)}"
    return f"DNS:{value.decode()}" if tag == DNS_NAME else "other"


def contents(data: bytes) -> list[bytes]:
    return [content for _, content in elements(data)]


def elements(data: bytes) -> list[tuple[int, bytes]]:
    """The tag and the content of each DER element in a row."""
    found = []
    while data:
        (tag, length), start = data[:2], 2
        if length > 0x7F:
            start += length & 0x7F
            length = int.from_bytes(data[2:start], "big")
        if start + length > len(data):
            raise ValueError("it is cut short")
        found.append((tag, data[start : start + length]))
        data = data[start + length :]
    return found
