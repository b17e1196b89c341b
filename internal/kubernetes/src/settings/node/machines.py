"""Has a scaling group replace one of its machines, as the control plane's identity.

Each cloud's `replacement` takes a Node, changes nothing, and returns the call that would replace its machine.
It has none unless the cloud lists that machine in one of `groups`, whose names hold the cluster's uid: a Node
says of itself what it likes, and restored data may have those of another cluster.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode

import cloud
import sigv4
from repair import Replacement
from scale_sets import ScaleSets


def get(url: str, headers: dict[str, str]) -> Any:
    """None for what does not exist."""
    try:
        return cloud.call(url, headers)
    except HTTPError as error:
        if error.code != 404:
            raise
        return None


@dataclass(frozen=True)
class Aws:
    groups: list[str]
    metadata: str
    api: str

    def call(self, action: str, fields: dict[str, str]) -> str:
        read = cloud.aws_metadata(self.metadata)
        region = read("placement/region")
        host = f"autoscaling.{region}.{read('services/domain')}"
        url = self.api.format(host=host) + "/"
        body = urlencode({"Action": action, "Version": "2011-01-01", **fields})
        own = {"content-type": "application/x-www-form-urlencoded"}
        now = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
        request = sigv4.Request("autoscaling", "POST", url, own, sigv4.sha256(body))
        headers = request.signed_headers(region, cloud.aws_keys(read), now)
        return cloud.send(url, headers, body.encode())

    def replacement(self, node: Any) -> Replacement | None:
        instance = node["spec"].get("providerID", "").rpartition("/")[2]
        for group in self.groups:
            name = {"AutoScalingGroupNames.member.1": group}
            listed = self.call("DescribeAutoScalingGroups", name)
            if f"<InstanceId>{instance}</InstanceId>" in listed:
                fields = {
                    "InstanceId": instance,
                    "ShouldDecrementDesiredCapacity": "false",
                }
                return lambda: self.call("TerminateInstanceInAutoScalingGroup", fields)
        return None


@dataclass(frozen=True)
class Azure:
    groups: list[str]
    scale_sets: ScaleSets

    def replacement(self, node: Any) -> Replacement | None:
        """A deleted instance would shrink its scale set, so it gets a new disk instead."""
        name = node["metadata"]["name"]
        # The last six characters are the instance's id, in base 36.
        if name[:-6] not in self.groups or not name[-6:].isalnum():
            return None
        manager, group, headers = self.scale_sets.log_in()
        scale_set = f"{manager}{group}/providers/Microsoft.Compute/virtualMachineScaleSets/{name[:-6]}"
        instance = f"{scale_set}/virtualMachines/{int(name[-6:], 36)}"
        if get(f"{instance}?api-version=2024-07-01", headers) is None:
            return None
        headers = {**headers, "Content-Type": "application/json"}
        url = f"{instance}/reimage?api-version=2024-07-01"
        return lambda: cloud.send(url, headers, b"{}")


@dataclass(frozen=True)
class Gcp:
    groups: list[str]
    metadata: str
    api: str

    def replacement(self, node: Any) -> Replacement | None:
        pattern = r"gce://([\w.:-]+)/([\w-]+)/([\w-]+)"
        parts = re.fullmatch(pattern, node["spec"].get("providerID", ""))
        if not parts or parts[3].rpartition("-")[0] not in self.groups:
            return None
        headers = {
            "Authorization": f"Bearer {cloud.google_token(self.metadata)}",
            "Content-Type": "application/json",
        }
        root = self.api.format(host="compute.googleapis.com") + "/compute/v1"
        path = "projects/{}/zones/{}/instances/{}".format(*parts.groups())
        instance = get(f"{root}/{path}", headers) or {}
        items = instance.get("metadata", {}).get("items", [])
        # The path of its managed group, which is in a zone or in a region.
        group = next((it["value"] for it in items if it["key"] == "created-by"), "")
        if group.rpartition("/")[2] not in self.groups:
            return None
        body = json.dumps({"instances": [instance["selfLink"]]}).encode()
        return lambda: cloud.send(f"{root}/{group}/recreateInstances", headers, body)


def of(settings: Any) -> Callable[[Any], Replacement | None]:
    groups = settings["repairedGroups"]
    if settings["cloud"] == "azure":
        return Azure(groups, ScaleSets(**settings["scaleSets"])).replacement
    kind = {"aws": Aws, "gcp": Gcp}[settings["cloud"]]
    return kind(groups, settings["metadata"], settings["api"]).replacement
