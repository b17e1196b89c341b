"""Prints the Secrets that etcd does not hold under the key named in the argument.

Each line has a namespace and up to 100 names.
"""

import base64
import http.client
import json
import ssl
import sys
from collections.abc import Iterator

PKI = "/etc/kubernetes/pki/etcd"
START, END = b"/registry/secrets/", b"/registry/secrets0"


def stored_secrets() -> Iterator[tuple[bytes, bytes]]:
    """Each one's path in etcd and its value, a page at a time."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(f"{PKI}/ca.crt")
    context.load_cert_chain(
        f"{PKI}/healthcheck-client.crt", f"{PKI}/healthcheck-client.key"
    )
    etcd = http.client.HTTPSConnection("127.0.0.1", 2379, context=context, timeout=60)
    path, page = START, {"more": True}
    while page.get("more"):
        key, end = (base64.b64encode(bound).decode() for bound in (path + b"\0", END))
        etcd.request(
            "POST",
            "/v3/kv/range",
            json.dumps({"key": key, "range_end": end, "limit": 100}),
        )
        answer = etcd.getresponse()
        if answer.status != 200:
            sys.exit(f"etcd answers with the status {answer.status}")
        page = json.load(answer)
        for item in page.get("kvs", []):
            path = base64.b64decode(item["key"])
            yield path, base64.b64decode(item["value"])
    # Every cluster has cctl's own.
    if path == START:
        sys.exit("etcd has no Secret where they should be")


def main() -> None:
    prefix = f"k8s:enc:secretbox:v1:{sys.argv[1]}:".encode()
    stale: dict[str, list[str]] = {}
    for path, value in stored_secrets():
        if not value.startswith(prefix):
            namespace, name = path[len(START) :].decode().split("/")
            stale.setdefault(namespace, []).append(name)
    for namespace, names in stale.items():
        for first in range(0, len(names), 100):
            print(namespace, *names[first : first + 100])


if __name__ == "__main__":
    main()
