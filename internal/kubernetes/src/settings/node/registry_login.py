#!/usr/bin/python3 -B
"""registry_login.py CLOUD METADATA-URL API-URL: the kubelet's credential provider for a cloud's own registry.

It logs in as the machine. In API-URL, `{host}` stands for the host that the cloud wants to be asked.
"""

from __future__ import annotations

import base64
import json
import re
import sys
import time
from urllib.parse import urlencode

import cloud
import sigv4

# No token goes to another host, whatever the kubelet's patterns have let through.
REGISTRIES = {
    "aws": r"\d{12}\.dkr\.ecr(-fips)?\.([a-z0-9-]+)\.(amazonaws\.com(?:\.cn)?)",
    "azure": r"[a-z0-9-]+\.azurecr\.(io|cn|us)",
    "gcp": r"([a-z0-9-]+\.)?gcr\.io|[a-z0-9-]+\.pkg\.dev",
}

# Those of ECR's GetAuthorizationToken, whose body is `{}`.
ECR_HEADERS = {
    "content-type": "application/x-amz-json-1.1",
    "x-amz-target": "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
}


def aws(registry: re.Match[str], metadata: str, api: str) -> tuple[str, str, str]:
    keys = cloud.aws_keys(cloud.aws_metadata(metadata))
    is_fips, region, domain = registry.groups()
    url = (
        api.format(host=f"{'ecr-fips' if is_fips else 'api.ecr'}.{region}.{domain}")
        + "/"
    )
    now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    answer = cloud.call(url, signed_headers(url, region, keys, now), b"{}")
    login = base64.b64decode(answer["authorizationData"][0]["authorizationToken"])
    username, password = login.decode().split(":", 1)
    # It holds for twelve hours.
    return username, password, "6h"


def signed_headers(
    url: str, region: str, keys: dict[str, str], now: str
) -> dict[str, str]:
    request = sigv4.Request("ecr", "POST", url, ECR_HEADERS, sigv4.sha256("{}"))
    return request.signed_headers(region, keys, now)


def azure(registry: re.Match[str], metadata: str, api: str) -> tuple[str, str, str]:
    """Anyone can own a registry there, so the token is one that only registries accept."""
    token = cloud.azure_token(metadata, "https://containerregistry.azure.net")
    form = {"grant_type": "access_token", "service": registry[0], "access_token": token}
    url = api.format(host=registry[0]) + "/oauth2/exchange"
    answer = cloud.call(url, {}, urlencode(form).encode())
    return "00000000-0000-0000-0000-000000000000", answer["refresh_token"], "1h"


def gcp(_registry: re.Match[str], metadata: str, _api: str) -> tuple[str, str, str]:
    """The metadata service hands out one token until shortly before its end."""
    return "_token", cloud.google_token(metadata), "1m"


def main(name: str, metadata: str, api: str) -> None:
    host = json.load(sys.stdin)["image"].split("/")[0]
    registry = re.fullmatch(REGISTRIES[name], host)
    if not registry:
        sys.exit(f"{host!r} is no registry of this cloud")
    try:
        log_in = {"aws": aws, "azure": azure, "gcp": gcp}[name]
        username, password, duration = log_in(registry, metadata, api)
    except OSError as error:
        # The kubelet logs this, and tries the pod's own secrets.
        sys.exit(f"the node's identity cannot log in to {host}: {error}")
    response = {
        "apiVersion": "credentialprovider.kubelet.k8s.io/v1",
        "kind": "CredentialProviderResponse",
        "cacheKeyType": "Registry",
        "cacheDuration": duration,
        "auth": {host: {"username": username, "password": password}},
    }
    json.dump(response, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
