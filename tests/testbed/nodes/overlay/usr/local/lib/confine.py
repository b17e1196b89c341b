"""Keeps a namespace node's containers from the machine's kernel. It takes runc's arguments.

A privileged container would get a writable /proc/sys and /sys of the machine. kubeadm's kube-proxy
is one, and runs with the rights over the node's network that it needs. Any other is refused.
"""

import json
import sys


def option(name: str) -> str:
    return sys.argv[sys.argv.index(name) + 1]


def refuse(reason: str) -> None:
    # containerd reports the last error in runc's log.
    with open(option("--log"), "a") as log:
        print(json.dumps({"level": "error", "msg": reason}), file=log)
    sys.exit(reason)


def main() -> None:
    path = f"{option('--bundle')}/config.json"
    with open(path) as file:
        spec = json.load(file)
    linux, process = spec["linux"], spec["process"]

    if "/proc/sys" not in linux.get("readonlyPaths", []):
        image = spec.get("annotations", {}).get("io.kubernetes.cri.image-name", "")
        if not image.startswith("registry.k8s.io/kube-proxy:"):
            refuse("a namespace node runs no privileged container")
        rights = ["CAP_NET_ADMIN", "CAP_NET_RAW"]
        process["capabilities"] = dict.fromkeys(
            ["bounding", "effective", "permitted"], rights
        )
        linux["readonlyPaths"] = [
            f"/proc/{it}" for it in ("bus", "fs", "irq", "sys", "sysrq-trigger")
        ]
        linux["devices"], linux["resources"]["devices"] = (
            [],
            [{"allow": False, "access": "rwm"}],
        )
        for mount in spec["mounts"]:
            if mount["type"] in ("sysfs", "cgroup"):
                mount["options"] = ["nosuid", "noexec", "nodev", "ro"]

    # When memory runs out, no container is to be spared in place of the machine's own programs.
    with open("/proc/self/oom_score_adj") as file:
        process["oomScoreAdj"] = max(process.get("oomScoreAdj", 0), int(file.read()))
    with open(path, "w") as file:
        json.dump(spec, file)


main()
