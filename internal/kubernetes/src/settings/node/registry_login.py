#!/usr/bin/python3 -B
"""registry_login.py CLOUD METADATA-URL API-URL: the kubelet's credential provider for a cloud's own registry.

It logs in as the machine. In API-URL, `{host}` stands for the host that the cloud wants to be asked.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import re
import sys
import time
from collections.abc import Callable
from urllib.parse import urlencode, urlsplit

import cloud

# No token goes to another host, whatever the kubelet's patterns have let through.
REGISTRIES = {
    "aws": r"\d{12}\.dkr\.ecr(-fips)?\.([a-z0-9-]+)\.(amazonaws\.com(?:\.cn)?)",
    "azure": r"[a-z0-9-]+\.azurecr\.(io|cn|us)",
    "gcp": r"([a-z0-9-]+\.)?gcr\.io|[a-z0-9-]+\.pkg\.dev",
}

# The service, the headers and the body of ECR's GetAuthorizationToken.
ECR_LOGIN = (
    "ecr",
    {
        "content-type": "application/x-amz-json-1.1",
        "x-amz-target": "AmazonEC2ContainerRegistry_V20150921.GetAuthorizationToken",
    },
    "{}",
)


def aws_metadata(metadata: str) -> Callable[[str], str]:
    """Returns a function that reads one path."""
    lifetime = {"X-aws-ec2-metadata-token-ttl-seconds": "60"}
    session = cloud.metadata(f"{metadata}/latest/api/token", lifetime, "PUT")
    headers = {"X-aws-ec2-metadata-token": session}
    return lambda path: cloud.metadata(f"{metadata}/latest/meta-data/{path}", headers)


def aws_keys(read: Callable[[str], str]) -> dict[str, str]:
    roles = "iam/security-credentials/"
    return json.loads(read(roles + read(roles).strip()))


def aws(registry: re.Match[str], metadata: str, api: str) -> tuple[str, str, str]:
    keys = aws_keys(aws_metadata(metadata))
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
    url: str,
    region: str,
    keys: dict[str, str],
    now: str,
    post: tuple[str, dict[str, str], str] = ECR_LOGIN,
) -> dict[str, str]:
    """Those of a POST, under AWS's Signature Version 4."""
    service, own_headers, body = post
    headers = {
        **own_headers,
        "host": urlsplit(url).netloc,
        "x-amz-date": now,
        "x-amz-security-token": keys["Token"],
    }
    headers = dict(sorted(headers.items()))
    names, scope = ";".join(headers), f"{now[:8]}/{region}/{service}/aws4_request"
    lines = [f"{name}:{value}" for name, value in headers.items()]
    request = "\n".join(
        ["POST", urlsplit(url).path, "", *lines, "", names, sha256(body)]
    )
    text = "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256(request)])
    signature = f"AWS4{keys['SecretAccessKey']}".encode()
    for part in [*scope.split("/"), text]:
        signature = hmac.digest(signature, part.encode(), "sha256")
    fields = f"Credential={keys['AccessKeyId']}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
    return {**headers, "authorization": f"AWS4-HMAC-SHA256 {fields}"}


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def azure(registry: re.Match[str], metadata: str, api: str) -> tuple[str, str, str]:
    """Anyone can own a registry there, so the token is one that only registries accept."""
    token = cloud.azure_token(metadata, "https://containerregistry.azure.net")
    form = {"grant_type": "access_token", "service": registry[0], "access_token": token}
    url = api.format(host=registry[0]) + "/oauth2/exchange"
    answer = cloud.call(url, {}, urlencode(form).encode())
    return "00000000-0000-0000-0000-000000000000", answer["refresh_token"], "1h"


def gcp_token(metadata: str) -> str:
    url = f"{metadata}/computeMetadata/v1/instance/service-accounts/default/token"
    answer = json.loads(cloud.metadata(url, {"Metadata-Flavor": "Google"}))
    return answer["access_token"]


def gcp(_registry: re.Match[str], metadata: str, _api: str) -> tuple[str, str, str]:
    """The metadata service hands out one token until shortly before its end."""
    return "_token", gcp_token(metadata), "1m"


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
