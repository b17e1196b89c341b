"""Prints what 200 objects cost the operator, and fails if it takes too much memory. tests/bench.sh starts it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workspace import peak_megabytes

PROJECT, TOOLS = Path(__file__).parents[2], Path(os.environ["CCTL_TOOLS"])
ENGINE = TOOLS / "engines/bin/terraform"
OBJECTS, AT_ONCE, REST_SECONDS, LIMIT_MEGABYTES = 200, 4, 60, 100
MODULE = """
resource "terraform_data" "a" { input = "a value of the usual length" }
output "id" { value = terraform_data.a.id }
"""


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.environment = {
            "HOME": str(folder),
            "KUBECONFIG": str(folder / "kubeconfig"),
            "CHECKPOINT_DISABLE": "1",
        }

    def kubectl(self, arguments: str, manifest: object = None) -> str:
        command = [TOOLS / "kubectl/bin/kubectl", *arguments.split()]
        return subprocess.check_output(
            command,
            input=json.dumps(manifest),
            env=self.environment,
            cwd=PROJECT,
            text=True,
        )

    def install(self) -> Path:
        """Returns the operator's kubeconfig."""
        self.kubectl("apply --kustomize deploy")
        self.kubectl("apply --namespace default --filename deploy/namespace.yaml")
        self.kubectl("wait --for condition=Established customresourcedefinitions --all")
        run = {"name": "run", "env": [{"name": "CCTL_ENGINE", "value": str(ENGINE)}]}
        patch = {"template": {"spec": {"containers": [run]}}}
        self.kubectl(
            "-n cctl-system patch podtemplate cctld-run --patch-file /dev/stdin", patch
        )
        file = json.loads((self.folder / "kubeconfig").read_text())
        file["users"][0]["user"]["token"] = self.kubectl(
            "-n cctl-system create token cctld-operator"
        ).strip()
        (self.folder / "operator").write_text(json.dumps(file))
        return self.folder / "operator"

    def converge(self) -> float:
        def manifest(name: str) -> object:
            spec = {
                "hcl": MODULE,
                "inlineCredentials": True,
                "writeConnectionSecretToRef": {"name": name},
            }
            return {
                "apiVersion": "terraform.core.oam.dev/v1beta2",
                "kind": "Configuration",
                "metadata": {"name": name},
                "spec": spec,
            }

        start, items = (
            time.perf_counter(),
            [manifest(f"object{n}") for n in range(OBJECTS)],
        )
        self.kubectl(
            "apply --filename -", {"apiVersion": "v1", "kind": "List", "items": items}
        )
        while (states := self.kubectl("get configurations --no-headers")).count(
            "Available"
        ) < OBJECTS:
            assert "Failed" not in states and "Error" not in states, states
            time.sleep(3)
        return time.perf_counter() - start

    def bare(self) -> float:
        """The same modules with the same backend, as many at once."""

        def apply(number: int) -> None:
            module = self.folder / f"bare{number}"
            module.mkdir()
            settings = f'secret_suffix = "{module.name}"\nconfig_path = "{self.folder}/kubeconfig"'
            (module / "main.tf").write_text(
                f'{MODULE}terraform {{\nbackend "kubernetes" {{\n{settings}\n}}\n}}\n'
            )
            for call in (["init"], ["apply", "-auto-approve"]):
                subprocess.check_output(
                    [ENGINE, *call], cwd=module, env=self.environment
                )

        start = time.perf_counter()
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(apply, range(OBJECTS)))
        return time.perf_counter() - start

    def calls(self) -> Counter[str]:
        """The operator's, so far."""
        entries = map(json.loads, (self.folder / "audit.log").read_text().splitlines())
        return Counter(
            f"{one['verb']} {one['objectRef']['resource']}" for one in entries
        )


def measure(fleet: Fleet, cctld: str) -> bool:
    command = [
        cctld,
        "operator",
        "-n",
        "cctl-system",
        "--listen=127.0.0.1:0",
        f"--max-runs={AT_ONCE}",
    ]
    operator = subprocess.Popen(
        command, env={"KUBECONFIG": fleet.install()}, stderr=subprocess.DEVNULL
    )
    try:
        seconds = fleet.converge()
        time.sleep(5)
        busy = fleet.calls()
        time.sleep(REST_SECONDS)
        resting, megabytes = fleet.calls() - busy, peak_megabytes(operator.pid)
    finally:
        operator.kill()
    jobs, bare = busy["create jobs"], fleet.bare()
    print(
        f"{OBJECTS} objects converge in {seconds / bare:.2f} × the bare engine's time: {seconds:.0f} s, bare {bare:.0f} s"
    )
    print(
        f"That takes {jobs} Jobs, and {busy.total() / OBJECTS:.0f} calls of the operator for each object"
    )
    print(f"Calls in {REST_SECONDS} s at rest: {dict(resting)}")
    print(f"The operator's peak memory is {megabytes:.0f} MB (limit {LIMIT_MEGABYTES})")
    return 0 < megabytes <= LIMIT_MEGABYTES and jobs == OBJECTS


def main(cctld: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        script = PROJECT / "tests/testbed/control_plane/main.py"
        command = [sys.executable, "-B", script, folder, "2379", "2380", "6443", cctld]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        ) as control_plane:
            control_plane.stdout.readline()
            holds = measure(Fleet(Path(folder)), cctld)
    raise SystemExit(not holds)


main(sys.argv[1])
