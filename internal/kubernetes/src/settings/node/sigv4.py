"""AWS's Signature Version 4."""

from __future__ import annotations

import hashlib
import hmac
from dataclasses import dataclass
from urllib.parse import urlsplit


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(frozen=True)
class Request:
    service: str
    method: str
    # Its query must be sorted and encoded already.
    url: str
    # Their names are in lower case.
    headers: dict[str, str]
    # The SHA-256 of the body.
    digest: str

    def signed_headers(
        self, region: str, keys: dict[str, str], now: str
    ) -> dict[str, str]:
        url = urlsplit(self.url)
        headers = {**self.headers, "host": url.netloc, "x-amz-date": now}
        if "Token" in keys:
            headers["x-amz-security-token"] = keys["Token"]
        names = ";".join(sorted(headers))
        lines = [f"{name}:{headers[name]}" for name in sorted(headers)]
        canonical = [self.method, url.path, url.query, *lines, "", names, self.digest]
        scope = f"{now[:8]}/{region}/{self.service}/aws4_request"
        text = "\n".join(["AWS4-HMAC-SHA256", now, scope, sha256("\n".join(canonical))])
        signature = f"AWS4{keys['SecretAccessKey']}".encode()
        for part in [*scope.split("/"), text]:
            signature = hmac.digest(signature, part.encode(), "sha256")
        fields = f"Credential={keys['AccessKeyId']}/{scope}, SignedHeaders={names}, Signature={signature.hex()}"
        return {**headers, "authorization": f"AWS4-HMAC-SHA256 {fields}"}
