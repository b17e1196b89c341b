"""Neutron's back end."""

from typing import Any

from neutron_lib.plugins.ml2.api import MechanismDriver


class Unwired(MechanismDriver):  # type: ignore[misc]
    """Binds every port, and carries no packet."""

    connectivity = "l2"

    def initialize(self) -> None:
        pass

    def bind_port(self, context: Any) -> None:
        context.set_binding(
            context.segments_to_bind[0]["id"], "ovs", {}, status="ACTIVE"
        )
