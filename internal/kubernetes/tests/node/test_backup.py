"""The schedule, the three kinds of bucket against stand-ins, and the metrics."""

import hashlib
import io
import re
import tempfile
import unittest
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import parse_qs, urlsplit

import backup
import metrics
from stand_in import Call, serve
from stores import Bucket

HOUR, START = 3600, 1_800_000_000
SCHEDULE = {"every": 6 * HOUR, "keep": 2}


class Server:
    """A bucket that lists one object on each page, and the metadata service of each cloud."""

    def __init__(self, test: unittest.TestCase, login: str) -> None:
        self.login, self.is_down = login, False
        self.objects = {"other-1/20200101T000000Z.snapshot.age": "", "own-1/notes": ""}
        url = serve(test, self.answer)
        settings = {"url": f"{url}/b", "folder": "own-1", "region": "r"}
        self.bucket = Bucket({**settings, "login": login, "metadata": url}, "")

    def answer(self, call: Call) -> tuple[int, Any]:
        url = urlsplit(call.path)
        if not url.path.startswith("/b"):
            keys = {"AccessKeyId": "id", "SecretAccessKey": "key", "Token": "token"}
            is_json = not url.path.endswith(("/api/token", "credentials/"))
            return 200, {"access_token": "token", **keys} if is_json else "text"
        if self.is_down or not self.admits(call):
            return 403, "<Error><Code>Denied</Code><Token>token</Token></Error>"
        key = url.path.removeprefix("/b/")
        if call.method == "PUT":
            self.objects[key] = call.body.decode()
        elif call.method == "DELETE":
            del self.objects[key]
        elif url.query:
            return 200, self.page({k: v[0] for k, v in parse_qs(url.query).items()})
        return 200, self.objects.get(key, "") if call.method == "GET" else ""

    def admits(self, call: Call) -> bool:
        headers = call.headers
        if self.login == "aws":
            digest = hashlib.sha256(call.body).hexdigest()
            signed = headers["x-amz-security-token"], headers["x-amz-content-sha256"]
            return signed == ("token", digest)
        is_whole = self.login == "gcp" or headers["x-ms-blob-type"] == "BlockBlob"
        return is_whole and headers["authorization"] == "Bearer token"

    def page(self, query: dict[str, str]) -> str:
        after = query.get(
            "marker" if self.login == "azure" else "continuation-token", ""
        )
        own = sorted(key for key in self.objects if key.startswith(query["prefix"]))
        key, *rest = (key for key in own if key > after)
        size, more = len(self.objects[key]), key if rest else ""
        if self.login == "azure":
            blob = f"<Name>{key}</Name><Properties><Content-Length>{size}</Content-Length></Properties>"
            return f"<R><Blobs><Blob>{blob}</Blob></Blobs><NextMarker>{more}</NextMarker></R>"
        item = f"<Contents><Key>{key}</Key><Size>{size}</Size></Contents>"
        return f'<R xmlns="urn:s3">{item}<NextContinuationToken>{more}</NextContinuationToken></R>'


class Schedule(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder, self.taken = Path(folder.name), 0

    def take(self, file: BinaryIO) -> None:
        self.taken += 1
        file.write(b"snapshot %d" % self.taken)

    def at(self, hours: int, bucket: Bucket | None) -> int:
        now = START + hours * HOUR
        return backup.back_up(SCHEDULE, self.folder, bucket, self.take, now) - START

    def test_only_the_clusters_own_old_snapshots_go(self) -> None:
        for login in ("aws", "azure", "gcp"):
            self.setUp()
            server = Server(self, login)
            server.objects["own-1/29990101T000000Z.snapshot.age"] = ""
            for hours in (0, 6, 12):
                self.assertEqual(self.at(hours, server.bucket), hours * HOUR)
            left = sorted(server.objects.values())
            self.assertEqual(left, ["", "", "", "snapshot 2", "snapshot 3"], login)
            self.assertEqual(len(list(self.folder.iterdir())), 2)
            output = io.BytesIO()
            server.bucket.download(max(backup.sizes_in(self.folder)), output)
            self.assertEqual(output.getvalue(), b"snapshot 3")

    def test_a_refused_upload_is_repeated_with_the_same_snapshot(self) -> None:
        server = Server(self, "gcp")
        server.is_down = True
        with self.assertRaisesRegex(OSError, "answered 403: Denied$"):
            self.at(0, server.bucket)
        server.is_down = False
        self.assertEqual((self.at(1, server.bucket), self.taken), (0, 1))
        self.assertIn("snapshot 1", server.objects.values())

    def test_a_failed_snapshot_leaves_no_file_and_costs_none(self) -> None:
        def fail(file: BinaryIO) -> None:
            file.write(b"half")
            raise OSError

        self.at(0, None)
        self.at(6, None)
        before = sorted(self.folder.iterdir())
        with self.assertRaises(OSError):
            backup.back_up(SCHEDULE, self.folder, None, fail, START + 12 * HOUR)
        self.assertEqual(sorted(self.folder.iterdir()), before)

    def test_a_clock_that_has_gone_back_stops_nothing(self) -> None:
        due = [backup.is_due(START, SCHEDULE, START + it * HOUR) for it in (-1, 5, 6)]
        self.assertEqual(due, [True, False, True])


class Metrics(unittest.TestCase):
    def test_the_sample_alerts_use_only_metrics_that_exist(self) -> None:
        status = {"lastSuccess": 5, "error": "refused", "isEtcdHealthy": False}
        text = metrics.text(status, 60, {"dbSize": "7"}, {"pki/ca.crt": 9})
        self.assertIn("\ncctl_backup_failing 1\n", text)
        self.assertIn('_seconds{file="pki/ca.crt"} 9\n', text)
        rules = (Path(__file__).parents[4] / "examples/alerts.yaml").read_text()
        used = set(re.findall(r"\bcctl_\w+", rules))
        self.assertEqual(used, set(re.findall(r"(?m)^cctl_\w+", text)))
