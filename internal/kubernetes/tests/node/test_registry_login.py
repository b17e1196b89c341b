"""The credential provider, run as the kubelet runs it, against stand-ins on loopback."""

import base64
import json
import subprocess
import sys
import unittest
from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qs

import registry_login
from stand_in import Call, serve

KEYS = {"AccessKeyId": "ASIADUMMY", "SecretAccessKey": "dummy", "Token": "session"}
ECR = "123456789012.dkr.ecr.eu-west-1.amazonaws.com"


def aws(call: Call) -> tuple[int, Any]:
    roles = "/latest/meta-data/iam/security-credentials/"
    if (call.method, call.path) == ("PUT", "/latest/api/token"):
        return (
            (200, "v2")
            if call.headers["X-aws-ec2-metadata-token-ttl-seconds"]
            else (400, "")
        )
    if (
        call.path in (roles, f"{roles}node")
        and call.headers["X-aws-ec2-metadata-token"] == "v2"
    ):
        return 200, "node" if call.path == roles else KEYS
    if (call.method, call.path, call.body) == (
        "POST",
        "/api.ecr.eu-west-1.amazonaws.com/",
        b"{}",
    ):
        url, now = (
            f"http://{call.headers['Host']}{call.path}",
            call.headers["X-Amz-Date"],
        )
        wanted = registry_login.signed_headers(url, "eu-west-1", KEYS, now)
        if all(call.headers[name] == value for name, value in wanted.items()):
            token = base64.b64encode(b"AWS:from:ecr").decode()
            return 200, {"authorizationData": [{"authorizationToken": token}]}
    return 401, ""


def azure(call: Call) -> tuple[int, Any]:
    path, _, query = call.path.partition("?")
    if path == "/metadata/identity/oauth2/token" and call.headers["Metadata"] == "true":
        return 200, {"access_token": f"for {parse_qs(query)['resource'][0]}"}
    form = {
        "grant_type": ["access_token"],
        "service": ["own.azurecr.io"],
        "access_token": ["for https://containerregistry.azure.net"],
    }
    if (path, parse_qs(call.body.decode())) == (
        "/own.azurecr.io/oauth2/exchange",
        form,
    ):
        return 200, {"refresh_token": "from-acr"}
    return 401, ""


def gcp(call: Call) -> tuple[int, Any]:
    is_token = (
        call.path == "/computeMetadata/v1/instance/service-accounts/default/token"
    )
    if is_token and call.headers["Metadata-Flavor"] == "Google":
        return 200, {"access_token": "from-google"}
    return 403, ""


class Provider(unittest.TestCase):
    def provide(
        self,
        cloud: str,
        answer: Callable[[Call], tuple[int, Any]],
        host: str,
        **environment: str,
    ) -> subprocess.CompletedProcess[str]:
        url = serve(self, answer)
        return subprocess.run(
            [
                sys.executable,
                "-B",
                registry_login.__file__,
                cloud,
                url,
                url + "/{host}",
            ],
            input=json.dumps(
                {"kind": "CredentialProviderRequest", "image": f"{host}/team/app:1"}
            ),
            env=environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def test_each_cloud_gives_a_login_for_its_registry(self) -> None:
        for answer, host, username, password in [
            (aws, ECR, "AWS", "from:ecr"),
            (
                azure,
                "own.azurecr.io",
                "00000000-0000-0000-0000-000000000000",
                "from-acr",
            ),
            (gcp, "europe-docker.pkg.dev", "_token", "from-google"),
        ]:
            ended = self.provide(answer.__name__, answer, host)
            self.assertEqual(ended.stderr, "")
            expected = {host: {"username": username, "password": password}}
            self.assertEqual(json.loads(ended.stdout)["auth"], expected)

    def test_the_signature_is_the_one_that_botocore_makes(self) -> None:
        url = "https://api.ecr.eu-west-1.amazonaws.com/"
        headers = registry_login.signed_headers(
            url, "eu-west-1", KEYS, "20260102T030405Z"
        )
        signature = headers["authorization"].split("Signature=")[1]
        self.assertEqual(
            signature,
            "baa94520b6a384e5f78854ffed35833e3958cb960a9ec76612e0092f45e63a97",
        )

    def test_no_token_is_fetched_for_another_host(self) -> None:
        calls = []
        for cloud, host in [
            ("aws", f"{ECR}.test"),
            ("azure", "own.azurecr.io.test"),
            ("gcp", "notgcr.io"),
        ]:
            ended = self.provide(
                cloud, lambda call: calls.append(call) or (500, ""), host
            )
            self.assertEqual((ended.returncode, ended.stdout, calls), (1, "", []))

    def test_the_metadata_service_is_not_asked_through_the_proxy(self) -> None:
        proxy = serve(self, lambda _: (502, ""))
        self.assertIn(
            "from-google", self.provide("gcp", gcp, "gcr.io", http_proxy=proxy).stdout
        )
        self.assertIn("502", self.provide("aws", aws, ECR, http_proxy=proxy).stderr)

    def test_a_machine_without_an_identity_says_so(self) -> None:
        ended = self.provide("azure", lambda _: (400, ""), "own.azurecr.io")
        self.assertIn(
            "the node's identity cannot log in to own.azurecr.io", ended.stderr
        )
