"""Asks Azure whether a machine is one of the cluster's.

Azure's firewall rules know the nodes only by their subnet, and an existing subnet may have others.
"""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass
from urllib.error import HTTPError

import cloud

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScaleSets:
    metadata: str
    # The URL of the resource manager, by the name of each of Azure's clouds.
    managers: dict[str, str]
    # What the name of each of the cluster's scale sets starts with.
    prefix: str

    def objection(self, name: str, address: str) -> str | None:
        """Without the right or a way to ask, it has none, and the subnet decides."""
        # A scale set ends each name with the instance's id, as six digits of base 36.
        parts = re.fullmatch(
            f"({re.escape(self.prefix)}[a-z0-9]+)([a-z0-9]{{6}})", name
        )
        try:
            manager, group, headers = self.log_in()
            scale_sets = (
                f"{manager}{group}/providers/Microsoft.Compute/virtualMachineScaleSets"
            )
            if not parts:
                return (
                    f"{name} is not the name of an instance of the cluster's scale sets"
                )
            instance = f"{scale_sets}/{parts[1]}/virtualMachines/{int(parts[2], 36)}"
            url = f"{instance}/networkInterfaces?api-version=2018-10-01"
            interfaces = cloud.call(url, headers)["value"]
        except OSError as error:
            if isinstance(error, HTTPError) and error.code not in (400, 401, 403):
                return f"Azure answered {error.code} when asked for the instance {name}"
            log.warning("Azure cannot be asked for %s: %s", name, error)
            return None
        addresses = [
            configuration["properties"].get("privateIPAddress")
            for interface in interfaces
            for configuration in interface["properties"]["ipConfigurations"]
        ]
        return (
            None if address in addresses else f"Azure has not given {address} to {name}"
        )

    def log_in(self) -> tuple[str, str, dict[str, str]]:
        """The resource manager, the path of this machine's resource group, and the headers of a call."""
        version = {"api-version": "2021-02-01"}
        own = cloud.azure_metadata(self.metadata, "instance/compute", version)
        manager = self.managers[own["azEnvironment"].lower()]
        group = f"/subscriptions/{own['subscriptionId']}/resourceGroups/{own['resourceGroupName']}"
        token = cloud.azure_token(self.metadata, f"{manager}/")
        return manager, group, {"Authorization": f"Bearer {token}"}
