"""What a moto says should be running."""

import base64
from dataclasses import dataclass
from typing import Any

import boto3


@dataclass(frozen=True)
class Instance:
    id: str
    dns_name: str
    address: str
    network: str
    zone: str
    kind: str
    is_running: bool

    @property
    def name(self) -> str:
        return self.dns_name.split(".")[0]


@dataclass(frozen=True)
class HealthCheck:
    protocol: str
    path: str
    interval: int
    healthy_after: int
    unhealthy_after: int


@dataclass(frozen=True)
class Listener:
    host: str
    port: int
    check: HealthCheck
    targets: frozenset[tuple[str, int]]


class Aws:
    def __init__(self, endpoint: str, region: str) -> None:
        session = boto3.Session("dummy", "dummy", region_name=region)
        self.ec2 = session.client("ec2", endpoint_url=endpoint)
        self.elb = session.client("elbv2", endpoint_url=endpoint)

    def instances(self) -> dict[str, Instance]:
        states = ["running", "stopping", "stopped"]
        existing = [{"Name": "instance-state-name", "Values": states}]
        reservations = self.ec2.describe_instances(Filters=existing)["Reservations"]
        vpcs = {it["VpcId"]: it["CidrBlock"] for it in self.ec2.describe_vpcs()["Vpcs"]}
        return {
            it["InstanceId"]: Instance(
                it["InstanceId"],
                it["PrivateDnsName"],
                it["PrivateIpAddress"],
                vpcs[it["VpcId"]],
                it["Placement"]["AvailabilityZone"],
                it["InstanceType"],
                it["State"]["Name"] == "running",
            )
            for reservation in reservations
            for it in reservation["Instances"]
        }

    def user_data(self, instance: Instance) -> bytes:
        """For a scaling group's instance, moto gives what its launch template had then."""
        answer = self.ec2.describe_instance_attribute(
            InstanceId=instance.id, Attribute="userData"
        )
        return base64.b64decode(answer["UserData"].get("Value", ""))

    def balancers(self) -> dict[str, str]:
        """Each load balancer's ARN, by its DNS name."""
        found = self.elb.describe_load_balancers()["LoadBalancers"]
        return {it["DNSName"]: it["LoadBalancerArn"] for it in found}

    def listeners(
        self, host: str, arn: str, instances: dict[str, Instance]
    ) -> list[Listener]:
        found = self.elb.describe_listeners(LoadBalancerArn=arn)["Listeners"]
        return [self.listener(host, it, instances) for it in found]

    def listener(
        self, host: str, listener: dict[str, Any], instances: dict[str, Instance]
    ) -> Listener:
        action = listener["DefaultActions"][0]
        arn = (
            action.get("TargetGroupArn")
            or action["ForwardConfig"]["TargetGroups"][0]["TargetGroupArn"]
        )
        group = self.elb.describe_target_groups(TargetGroupArns=[arn])["TargetGroups"][
            0
        ]
        check = HealthCheck(
            group["HealthCheckProtocol"],
            group.get("HealthCheckPath", "/"),
            group["HealthCheckIntervalSeconds"],
            group["HealthyThresholdCount"],
            group["UnhealthyThresholdCount"],
        )
        registered = self.elb.describe_target_health(TargetGroupArn=arn)
        targets = frozenset(
            (instances[target["Id"]].address, target.get("Port", group["Port"]))
            for target in (
                it["Target"] for it in registered["TargetHealthDescriptions"]
            )
            if target["Id"] in instances
        )
        return Listener(host, listener["Port"], check, targets)
