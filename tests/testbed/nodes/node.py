"""One instance, booted as a node in namespaces of its own."""

import json
import os
import shutil
import subprocess
from ipaddress import IPv4Network
from pathlib import Path

import cgroups
from aws import Instance
from vpc import GATEWAY, Vpc

HERE = Path(__file__).resolve().parent

# These would act on the machine's kernel or devices, or wait for what a node lacks.
MASKED = """
    systemd-modules-load.service modprobe@.service systemd-binfmt.service systemd-pstore.service
    systemd-udevd.service systemd-udev-trigger.service systemd-remount-fs.service
    systemd-networkd.service systemd-networkd.socket console-getty.service
    proc-sys-fs-binfmt_misc.automount sys-kernel-config.mount sys-kernel-debug.mount
    sys-kernel-tracing.mount sys-fs-fuse-connections.mount dev-hugepages.mount
    fstrim.timer e2scrub_all.timer apt-daily.timer apt-daily-upgrade.timer
""".split()  # noqa: SIM905
CLOUD_INIT = {
    "network": {"config": "disabled"},
    "growpart": {"mode": "off"},
    "resize_rootfs": False,
}


class Node:
    def __init__(self, instance: Instance, run: Path, groups: list[Path]) -> None:
        self.instance = instance
        self.folder = run / instance.name
        self.groups = [group / instance.id for group in groups]

    def boot(self, guest: Path, vpc: Vpc) -> None:
        instance = self.instance
        for group in self.groups:
            cgroups.make(group)
        vpc.ip(f"route replace {instance.network} dev vpc")
        vpc.names[instance.dns_name] = instance.address
        environment = {
            "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
            "GUEST": str(guest),
            "VPC": vpc.path,
            "GATEWAY": GATEWAY,
            "ADDRESS": f"{instance.address}/{IPv4Network(instance.network).prefixlen}",
            "PORT": instance.id[:15],
        }
        with (self.folder / "boot.log").open("w") as log:
            self.process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", HERE / "boot.sh", *self.groups],
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def write_disk(self, guest: Path, user_data: bytes) -> None:
        """Writes how the node's files differ from the guest's."""
        instance, changes = self.instance, self.folder / "changes"
        meta_data = {
            "instance-id": instance.id,
            "local-hostname": instance.dns_name,
            "availability-zone": instance.zone,
        }
        domain = instance.dns_name.split(".", 1)[1]
        files = {
            "var/lib/cloud/seed/nocloud/user-data": user_data,
            "var/lib/cloud/seed/nocloud/meta-data": json.dumps(meta_data).encode(),
            "etc/cloud/cloud.cfg.d/92-namespace.cfg": json.dumps(CLOUD_INIT).encode(),
            "etc/fstab": b"",
            "etc/hostname": instance.name.encode(),
            "etc/hosts": b"127.0.0.1 localhost\n",
            "etc/resolv.conf": f"nameserver {GATEWAY}\nsearch {domain}\n".encode(),
        }
        for path, content in files.items():
            (changes / path).parent.mkdir(parents=True, exist_ok=True)
            (changes / path).write_bytes(content)
        shutil.copytree(HERE / "overlay", changes, dirs_exist_ok=True)
        (changes / "etc/systemd/system").mkdir(parents=True, exist_ok=True)
        for unit in MASKED:
            (changes / "etc/systemd/system" / unit).symlink_to("/dev/null")

        # containerd's overlays cannot lie on the node's own. It changes only its databases in place.
        images, own = guest / "var/lib/containerd", self.folder / "containerd"
        if images.exists():
            subprocess.run(["cp", "--archive", "--link", images, own], check=True)
            for database in list(own.glob("*/*.db")):
                os.unlink(database)
                shutil.copy(images / database.relative_to(own), database)

    def stop(self) -> None:
        cgroups.remove(self.groups)
        self.process.wait()

    def remove(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)
