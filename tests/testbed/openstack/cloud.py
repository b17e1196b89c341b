"""Starts OpenStack's services, runs a command, and stops them: `cloud.py SHARE-FOLDER COMMAND...`."""

import contextlib
import grp
import os
import pwd
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import settings
from keystoneauth1 import identity, session

HERE = Path(__file__).resolve().parent
PATIENCE = 900
CATALOG = {
    "image": "9292",
    "placement": "8778",
    "network": "9696",
    "compute": "8774/v2.1",
    "volumev3": "8776/v3/%(project_id)s",
    # Version 1.31 of the provider asks for it when it imports an instance.
    "volumev2": "8776/v3/%(project_id)s",
    "load-balancer": "9876",
    # A test that needs it starts a stand-in, at its relay's address.
    "dns": "9001",
}
NEUTRON_SCHEMA = """
import sqlalchemy
from neutron.db.migration.models import head
head.get_metadata().create_all(sqlalchemy.create_engine("sqlite:///neutron.db"))
"""


class Cloud:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.servers: dict[str, subprocess.Popen[bytes]] = {}

    def spawn(self, name: str, *command: str) -> subprocess.Popen[bytes]:
        environment = {
            "PATH": "/usr/bin:/usr/sbin:/bin",
            "HOME": str(self.folder),
            "PYTHONPATH": f"{HERE}:{self.folder}",
            "PYTHONWARNINGS": "ignore",
            "PYTHONDONTWRITEBYTECODE": "1",
            "OS_KEYSTONE_CONFIG_FILES": str(self.folder / "keystone.conf"),
            "OS_PLACEMENT_CONFIG_DIR": str(self.folder),
        }
        with (self.folder / f"{name}.log").open("a") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def fail(self, name: str) -> None:
        sys.exit(f"{name} failed:\n{(self.folder / f'{name}.log').read_text()[-4000:]}")

    def run(self, name: str, code: str, *arguments: str) -> None:
        if self.spawn(name, sys.executable, "-c", code, *arguments).wait() != 0:
            self.fail(name)

    def manage(self, name: str, *commands: str) -> None:
        code = f"import sys; from {name}.cmd.manage import main; sys.exit(main())"
        for command in commands:
            self.run(name, code, "--config-file", f"{name}.conf", *command.split())

    def prepare(self) -> None:
        user, group = (
            pwd.getpwuid(os.getuid()).pw_name,
            grp.getgrgid(os.getgid()).gr_name,
        )
        steps = {
            "nova": [
                "api_db sync",
                f"cell_v2 map_cell0 --database_connection sqlite:///{self.folder}/cell0.db",
                "cell_v2 create_cell",
                "db sync",
            ],
            "keystone": [
                "db_sync",
                f"fernet_setup --keystone-user {user} --keystone-group {group}",
                (
                    f"bootstrap --bootstrap-password {settings.ADMIN['password']}"
                    f" --bootstrap-public-url {settings.IDENTITY} --bootstrap-region-id {settings.REGION}"
                ),
            ],
            "glance": ["db_sync"],
            "cinder": ["db sync"],
        }
        with ThreadPoolExecutor(2) as pool:
            jobs = [
                pool.submit(self.manage, name, *commands)
                for name, commands in steps.items()
            ]
            # Neutron's migrations do not run on SQLite.
            jobs.append(pool.submit(self.run, "neutron", NEUTRON_SCHEMA))
            for job in jobs:
                job.result()
        for database in self.folder.glob("*.db"):
            with contextlib.closing(sqlite3.connect(database)) as connection:
                connection.execute("pragma journal_mode=wal")

    def serve(self, **ports: int) -> None:
        for name, port in ports.items():
            scripts = {"keystone": "keystone-wsgi-public", "placement": "placement-api"}
            if name in scripts:
                command = [scripts[name], "--host", "127.0.0.1", "--port", str(port)]
            else:
                command = [
                    sys.executable,
                    str(HERE / "service.py"),
                    name,
                    "--config-file",
                    f"{name}.conf",
                ]
            self.servers[name] = self.spawn(name, *command)
        deadline = time.monotonic() + PATIENCE
        for name, port in ports.items():
            while not is_listening(port):
                if self.servers[name].poll() is not None or time.monotonic() > deadline:
                    self.fail(name)
                time.sleep(0.5)

    def start(self) -> None:
        self.prepare()
        self.serve(keystone=5000)
        admin = session.Session(identity.Password(**settings.ADMIN))

        def add(url: str, **body: object) -> str:
            return str(next(iter(admin.post(url, json=body).json().values()))["id"])

        for kind, place in CATALOG.items():
            service = add(
                f"{settings.IDENTITY}/services", service={"type": kind, "name": kind}
            )
            endpoint = {
                "service_id": service,
                "interface": "public",
                "region_id": settings.REGION,
            }
            add(
                f"{settings.IDENTITY}/endpoints",
                endpoint={**endpoint, "url": f"http://127.0.0.1:{place}"},
            )
        add(f"{settings.IDENTITY}/roles", role={"name": "load-balancer_member"})

        self.serve(placement=8778, glance=9292, neutron=9696, cinder=8776, octavia=9876)
        self.serve(nova=8774)
        self.manage("nova", "cell_v2 discover_hosts --by-service")

        neutron, nova = "http://127.0.0.1:9696/v2.0", "http://127.0.0.1:8774/v2.1"
        public = add(
            f"{neutron}/networks", network={"name": "public", "router:external": True}
        )
        add(
            f"{neutron}/subnets",
            subnet={"network_id": public, "cidr": "203.0.113.0/24", "ip_version": 4},
        )
        for size, name in enumerate(["m1.small", "m1.medium", "m1.large"], start=1):
            flavor = {
                "id": f"flavor-{size}",
                "name": name,
                "vcpus": 2 * size,
                "ram": 2048 * size,
                "disk": 0,
            }
            add(f"{nova}/flavors", flavor=flavor)

    def stop(self) -> None:
        for server in self.servers.values():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def running(share: Path) -> Iterator[Cloud]:
    cloud = Cloud(Path(tempfile.mkdtemp(prefix="cctl-openstack-")))
    print(
        f"Starting OpenStack. Its logs are in {cloud.folder}, and stay if a test fails.",
        file=sys.stderr,
    )
    try:
        settings.write(cloud.folder, share)
        cloud.start()
        yield cloud
    finally:
        cloud.stop()


def main() -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with running(Path(sys.argv[1])) as cloud:
        # The nodes' watcher reads the databases there.
        os.environ["CCTL_OPENSTACK"] = str(cloud.folder)
        code = subprocess.call(sys.argv[2:])
    if code == 0:
        shutil.rmtree(cloud.folder)
    return code


if __name__ == "__main__":
    sys.exit(main())
