"""The replacement of a machine, against a metadata service and a cloud of the test's own, on loopback."""

import json
import unittest
from typing import Any
from urllib.parse import parse_qsl

import machines
import sigv4
from stand_in import Call, serve

GROUP = "demo-1-worker-abc"
KEYS = {"AccessKeyId": "id", "SecretAccessKey": "secret", "Token": "token"}
SCALE_SET = f"/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/{GROUP}"
INSTANCES = "/compute.googleapis.com/compute/v1/projects/p/zones/z/instances"
MANAGER = f"projects/7/regions/r/instanceGroupManagers/{GROUP}"


def made_by(group: str) -> Any:
    items = [{"key": "created-by", "value": group}]
    return {"selfLink": "link", "metadata": {"items": items}}


METADATA = {
    "/latest/api/token": "session",
    "/latest/meta-data/placement/region": "eu-west-1",
    "/latest/meta-data/services/domain": "amazonaws.com",
    "/latest/meta-data/iam/security-credentials/": "role",
    "/latest/meta-data/iam/security-credentials/role": KEYS,
    "/metadata/instance/compute": {
        "azEnvironment": "Test",
        "subscriptionId": "s",
        "resourceGroupName": "g",
    },
    "/metadata/identity/oauth2/token": {"access_token": "token"},
    "/computeMetadata/v1/instance/service-accounts/default/token": {
        "access_token": "token"
    },
}
MACHINES = {
    f"{SCALE_SET}/virtualMachines/36": {},
    f"{INSTANCES}/{GROUP}-own1": made_by(MANAGER),
    f"{INSTANCES}/{GROUP}-alie": made_by(f"{MANAGER}x"),
}


class Replacing(unittest.TestCase):
    def answer(self, call: Call) -> tuple[int, Any]:
        path = call.path.split("?")[0]
        if path in METADATA:
            return 200, METADATA[path]
        if path == "/autoscaling.eu-west-1.amazonaws.com/":
            return self.auto_scaling(call)
        if call.headers["Authorization"] != "Bearer token":
            return 401, ""
        if call.method == "POST":
            self.changes.append((path, json.loads(call.body)))
            return 202, ""
        return (200, MACHINES[path]) if path in MACHINES else (404, "")

    def auto_scaling(self, call: Call) -> tuple[int, Any]:
        if "/eu-west-1/autoscaling/" not in call.headers["Authorization"]:
            return 403, ""
        fields = dict(parse_qsl(call.body.decode()))
        if fields["Action"] != "DescribeAutoScalingGroups":
            self.changes.append(fields)
        is_own = fields.get("AutoScalingGroupNames.member.1") == GROUP
        return 200, f"<InstanceId>{'i-12' if is_own else 'i-34'}</InstanceId>"

    def replace(self, cloud: str, nodes: list[tuple[str, str]]) -> list[Any]:
        """Replaces whichever of these it can. Returns the changes in the cloud."""
        url, self.changes = serve(self, self.answer), []
        settings = {
            "cloud": cloud,
            "repairedGroups": [GROUP],
            "metadata": url,
            "api": url + "/{host}",
            "scaleSets": {"metadata": url, "managers": {"test": url}, "prefix": ""},
        }
        found = [
            machines.of(settings)(
                {"metadata": {"name": name}, "spec": {"providerID": it}}
            )
            for name, it in nodes
        ]
        self.assertEqual(self.changes, [])
        for replace in filter(None, found):
            replace()
        return self.changes

    def test_aws_terminates_only_an_instance_of_the_group_and_keeps_its_size(
        self,
    ) -> None:
        ids = ["aws:///z/i-12", "aws:///z/i-1", "aws:///z/i-34", ""]
        expected = {
            "Action": "TerminateInstanceInAutoScalingGroup",
            "Version": "2011-01-01",
            "InstanceId": "i-12",
            "ShouldDecrementDesiredCapacity": "false",
        }
        self.assertEqual(self.replace("aws", [("n", it) for it in ids]), [expected])

    def test_azure_reimages_only_an_instance_of_the_scale_set(self) -> None:
        names = [f"{GROUP}000010", f"{GROUP}000011", "demo-2-worker-abc000010", "n"]
        expected = [(f"{SCALE_SET}/virtualMachines/36/reimage", {})]
        self.assertEqual(self.replace("azure", [(it, "") for it in names]), expected)

    def test_gcp_recreates_only_an_instance_of_the_managed_group(self) -> None:
        ids = [f"gce://p/z/{GROUP}-{it}" for it in ("own1", "alie", "gone")] + [""]
        path = f"/compute.googleapis.com/compute/v1/{MANAGER}/recreateInstances"
        expected = [(path, {"instances": ["link"]})]
        self.assertEqual(self.replace("gcp", [("n", it) for it in ids]), expected)

    def test_the_signature_is_the_one_that_botocore_makes(self) -> None:
        url = "https://autoscaling.eu-west-1.amazonaws.com/"
        form = {"content-type": "application/x-www-form-urlencoded"}
        post = sigv4.Request("autoscaling", "POST", url, form, sigv4.sha256("Action=A"))
        headers = post.signed_headers("eu-west-1", KEYS, "20260102T030405Z")
        self.assertEqual(
            headers["authorization"].split("Signature=")[1],
            "a3a865894575eafc31d3e23b79fcf2e5151df580f0efda9f3cd88a0a0b63055d",
        )
