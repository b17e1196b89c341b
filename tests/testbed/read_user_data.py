"""Reads user-data with cloud-init's own code. It runs inside the guest.

Standard input is a JSON list of texts. For each, standard output has what `cloud-init schema` says
against its cloud-config parts, the configuration that they merge into, and its scripts.
"""

import io
import json
import sys
import tempfile
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

from cloudinit import handlers, helpers, user_data
from cloudinit.cmd.main import main
from cloudinit.handlers.cloud_config import CloudConfigPartHandler


def complaint(folder: Path, text: str) -> str | None:
    """What `cloud-init schema` says, unless that is only that the text is valid."""
    file = folder / "part"
    file.write_text(text, encoding="utf-8")
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said), suppress(SystemExit):
        main(["cloud-init", "schema", "--config-file", str(file)])
    is_clean = said.getvalue().strip().endswith(f"Valid schema {file}")
    return None if is_clean and "deprecat" not in said.getvalue() else said.getvalue()


def read(folder: Path, text: str) -> dict[str, object]:
    paths = helpers.Paths({"cloud_dir": str(folder), "run_dir": str(folder)})
    merger = CloudConfigPartHandler(paths)
    configs: list[str] = []
    scripts: list[str] = []

    def take(_: object, name: str, payload: str, headers: dict[str, str]) -> None:
        kind = headers["Content-Type"]
        {"text/cloud-config": configs, "text/x-shellscript": scripts}[kind].append(
            payload
        )
        if kind == "text/cloud-config":
            merger.handle_part(None, kind, name, payload, None, headers)

    handlers.walk(user_data.UserDataProcessor(paths).process(text.encode()), take, None)
    return {
        "complaints": [said for part in configs if (said := complaint(folder, part))],
        "config": merger.cloud_buf,
        "scripts": scripts,
    }


with tempfile.TemporaryDirectory() as scratch:
    print(json.dumps([read(Path(scratch), text) for text in json.load(sys.stdin)]))
