"""A cluster's folder in a bucket of S3, of Google's Cloud Storage, or of Azure's Blob Storage."""

from __future__ import annotations

import email.utils
import hashlib
import http.client
import json
import re
import time
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote, urlencode
from xml.etree import ElementTree

import cloud
import sigv4


class Bucket:
    def __init__(self, settings: dict[str, Any], secret: str) -> None:
        """`settings` has `url`, `folder`, `login` and `metadata`, and for S3 `region` and `accessKeyId`."""
        self.settings, self.secret = settings, secret
        self.prefix, self.login = settings["folder"] + "/", settings["login"]

    def sizes(self) -> dict[str, int]:
        """Of each object, by its name within the folder."""
        if self.login == "azure":
            query = {"restype": "container", "comp": "list"}
            entry, name, size = "Blob", "Name", "Content-Length"
            marker, next_marker = "marker", "NextMarker"
        else:
            query = {"list-type": "2"}
            entry, name, size = "Contents", "Key", "Size"
            marker, next_marker = "continuation-token", "NextContinuationToken"
        sizes = {}
        while True:
            with self.open("GET", "", {**query, "prefix": self.prefix}) as answer:
                page = ElementTree.parse(answer)
            for item in page.iterfind(f".//{{*}}{entry}"):
                own = item.findtext(f"{{*}}{name}").removeprefix(self.prefix)
                sizes[own] = int(item.findtext(f".//{{*}}{size}"))
            query[marker] = page.findtext(f"{{*}}{next_marker}")
            if not query[marker]:
                return sizes

    def upload(self, path: Path) -> None:
        with path.open("rb") as file:
            self.open("PUT", path.name, {}, file).close()

    def download(self, name: str, output: BinaryIO) -> None:
        with self.open("GET", name, {}) as answer:
            output.writelines(iter(lambda: answer.read(1 << 20), b""))
            if answer.length:
                raise OSError(f"the download of {name} broke off")

    def delete(self, name: str) -> None:
        self.open("DELETE", name, {}).close()

    def open(
        self,
        method: str,
        name: str,
        query: dict[str, str],
        file: BinaryIO | None = None,
    ) -> http.client.HTTPResponse:
        url = self.settings["url"] + (f"/{self.prefix}{name}" if name else "")
        if query:
            url += "?" + urlencode(sorted(query.items()), quote_via=quote)
        digest, headers = hashlib.sha256(), {}
        if file:
            while piece := file.read(1 << 20):
                digest.update(piece)
            headers["content-length"] = str(file.tell())
            headers["content-type"] = "application/octet-stream"
            file.seek(0)
        headers.update(self.authorization(method, url, digest.hexdigest()))
        request = urllib.request.Request(url, file, headers, method=method)
        try:
            opener = urllib.request.build_opener(cloud.NoRedirects)
            return opener.open(request, timeout=60)
        except urllib.error.HTTPError as error:
            # The rest of the answer may quote the request, with its token.
            code = re.search(rb"<Code>(\w+)", error.read())
            said = code[1].decode() if code else error.reason
            raise OSError(f"{method} {url} answered {error.code}: {said}") from None
        except urllib.error.URLError as error:
            raise OSError(f"cannot reach {url}: {error.reason}") from None

    def authorization(self, method: str, url: str, digest: str) -> dict[str, str]:
        service = self.settings["metadata"]
        try:
            if self.login == "azure":
                token = cloud.azure_token(service, "https://storage.azure.com/")
                return {
                    "authorization": f"Bearer {token}",
                    "x-ms-blob-type": "BlockBlob",
                    "x-ms-date": email.utils.formatdate(usegmt=True),
                    "x-ms-version": "2021-08-06",
                }
            if self.login == "gcp":
                return {"authorization": f"Bearer {cloud.google_token(service)}"}
            keys = {
                "AccessKeyId": self.settings.get("accessKeyId"),
                "SecretAccessKey": self.secret,
            }
            if not keys["AccessKeyId"]:
                keys = cloud.aws_keys(cloud.aws_metadata(service))
        except (OSError, json.JSONDecodeError) as error:
            raise OSError(f"the node's identity cannot log in: {error}") from None
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        own = {"x-amz-content-sha256": digest}
        request = sigv4.Request("s3", method, url, own, digest)
        return request.signed_headers(self.settings["region"], keys, now)
