"""Starts moto with the testbed's images and some repairs. It takes the arguments of `moto_server`."""

import os
from pathlib import Path
from typing import Any

# moto reads this as it is imported.
os.environ["MOTO_AMIS_PATH"] = str(Path(__file__).with_name("images.json"))

import xmltodict
from moto.autoscaling.exceptions import ValidationError
from moto.autoscaling.models import FakeAutoScalingGroup
from moto.ec2.models.elastic_block_store import VolumeAttachment
from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion
from moto.ec2.models.nat_gateways import NatGateway
from moto.ec2.models.security_groups import SecurityGroupBackend, SecurityGroupRule
from moto.ec2.utils import parse_user_data
from moto.iam.access_control import IAMPolicyStatement, PermissionResult
from moto.moto_server.werkzeug_app import DomainDispatcherApplication
from moto.route53.exceptions import ResourceRecordAlreadyExists, Route53ClientError
from moto.route53.models import Route53Backend
from moto.s3.responses import S3Response
from moto.server import main
from moto.servicequotas.models import ServiceQuotasBackend

PROTOCOLS_WITH_PORTS = {"tcp", "6", "udp", "17", "icmp", "1", "icmpv6", "58"}

create_version = LaunchTemplate.create_version
create_rule = SecurityGroupRule.__init__
modify_rules = SecurityGroupBackend.modify_security_group_rules
change_records = Route53Backend.change_resource_record_sets
update_group = FakeAutoScalingGroup.update
set_launch_source = FakeAutoScalingGroup._set_launch_configuration
plain_template = FakeAutoScalingGroup.launch_template.fget
put_bucket = S3Response._bucket_response_put
judge_statement = IAMPolicyStatement.is_action_permitted


def create_usable_version(
    template: LaunchTemplate, data: dict[str, Any], description: str
) -> LaunchTemplateVersion:
    """moto 5.2.7 parses only the first version's user-data, and starts no instance from a later one.

    It also lists the template's own tags among those for what the first version launches.
    """
    if template.versions:
        data["UserData"] = parse_user_data(data.get("UserData"))
    data["TagSpecifications"] = [
        specification
        for specification in data.get("TagSpecifications", [])
        if specification["ResourceType"] != "launch-template"
    ]
    return create_version(template, data, description)


def update_only_what_is_named(group: FakeAutoScalingGroup, **named: Any) -> None:
    """moto 5.2.7 drops a mixed instances policy in each update that lacks one."""
    policy = group.mixed_instances_policy
    update_group(group, **named)
    if not named["launch_template"] and not named["mixed_instances_policy"]:
        group.mixed_instances_policy = policy


def set_launch_source_that_aws_takes(
    group: FakeAutoScalingGroup,
    configuration: str,
    launch_template: dict[str, Any],
    mixed_instances_policy: dict[str, Any] | None,
) -> None:
    """AWS refuses a mixed instances policy whose template asks for spot capacity itself."""
    set_launch_source(group, configuration, launch_template, mixed_instances_policy)
    if mixed_instances_policy:
        version = group.ec2_launch_template.get_version(group.launch_template_version)
        if version.data.get("InstanceMarketOptions"):
            raise ValidationError("The launch template requests Spot Instances")


def describe_plain_template(group: FakeAutoScalingGroup) -> dict[str, Any] | None:
    """moto 5.2.7 reports the template of a mixed instances policy a second time, beside it."""
    return None if group.mixed_instances_policy else plain_template(group)


def create_rule_of_any_protocol(
    rule: SecurityGroupRule,
    backend: Any,
    protocol: str,
    group: str,
    from_port: str | None,
    to_port: str | None,
    *others: Any,
    **named: Any,
) -> None:
    """moto 5.2.7 demands ports of a protocol that has none. EC2 reports -1 for them."""
    if str(protocol).lower() not in PROTOCOLS_WITH_PORTS:
        from_port = to_port = "-1"
    create_rule(rule, backend, protocol, group, from_port, to_port, *others, **named)


def modify_rules_of_any_protocol(
    backend: SecurityGroupBackend, group: str, rules: dict[str, dict[str, Any]]
) -> None:
    """The same, for a rule that changes."""
    for rule in rules.values():
        if str(rule.get("IpProtocol")).lower() not in PROTOCOLS_WITH_PORTS:
            rule.update(FromPort=-1, ToPort=-1)
    modify_rules(backend, group, rules)


def describe_rule(rule: SecurityGroupRule) -> str | None:
    """moto 5.2.7 keeps the description of a rule between two groups, and does not report it."""
    return rule.ip_range.get("Description") or rule.source_group.get("Description")


def goes_with_instance(attachment: VolumeAttachment) -> bool:
    """moto 5.2.7 reports this only of the instance, so that a root volume looks like one that stays."""
    device = attachment.instance.block_device_mapping.get(attachment.device)
    return bool(device and device.delete_on_termination)


def get_raised_quota(
    _: ServiceQuotasBackend, service_code: str, quota_code: str
) -> dict[str, Any]:
    """moto 5.2.7 has none of EC2's quotas, and enforces none. A test lowers one in its proxy."""
    return {"ServiceCode": service_code, "QuotaCode": quota_code, "Value": 10000.0}


def judge_for_a_user(
    statement: IAMPolicyStatement, *call: Any, **named: Any
) -> PermissionResult:
    """moto 5.2.7 applies a bucket's denial for some roles to every caller. No test calls S3 as a role."""
    condition = statement._statement.get("Condition", {}).get("ArnLike", {})
    if ":role/" in str(condition.get("aws:PrincipalArn")):
        return PermissionResult.NEUTRAL
    return judge_statement(statement, *call, **named)


def put_bucket_with_tags(
    response: S3Response, request: Any, name: str, query: dict[str, Any]
) -> Any:
    """moto 5.2.7 drops the tags that a bucket is created with."""
    answer = put_bucket(response, request, name, query)
    if not query and response.body:
        parsed = xmltodict.parse(response.body, force_list=["Tag"])
        tags = (parsed["CreateBucketConfiguration"].get("Tags") or {}).get("Tag")
        if tags:
            pairs = {tag["Key"]: tag["Value"] or "" for tag in tags}
            response.backend.put_bucket_tagging(name, pairs)
    return answer


def change_only_what_fits(
    backend: Route53Backend, zone: str, changes: list[dict[str, Any]]
) -> None:
    """moto 5.2.7 judges a change by the zone's history. Route 53 judges it by the records that exist."""
    for change in changes:
        record = change["ResourceRecordSet"]
        name, kind = record["Name"].rstrip(".") + ".", record["Type"]
        named = [
            own for own in backend.get_hosted_zone(zone).rrsets if own.name == name
        ]
        if change["Action"] == "CREATE":
            if any(kind in (own.type, "CNAME") or own.type == "CNAME" for own in named):
                raise ResourceRecordAlreadyExists(name, kind)
            change["Action"] = "UPSERT"
        elif change["Action"] == "DELETE":
            values = [value["Value"] for value in record.get("ResourceRecords", [])]
            held = [(own.type, own.alias_target, own.records) for own in named]
            if (kind, record.get("AliasTarget"), values) not in held:
                raise Route53ClientError(
                    "InvalidChangeBatch", f"{name} has no record with these values"
                )
    change_records(backend, zone, changes)


Route53Backend.change_resource_record_sets = change_only_what_fits
FakeAutoScalingGroup.update = update_only_what_is_named
FakeAutoScalingGroup._set_launch_configuration = set_launch_source_that_aws_takes
FakeAutoScalingGroup.launch_template = property(describe_plain_template)
# moto takes every unsigned request for an issuer's documents for Cognito's. The tests' issuers are buckets.
DomainDispatcherApplication.get_service_from_unsigned_path = lambda *_: (None, None)
S3Response._bucket_response_put = put_bucket_with_tags
IAMPolicyStatement.is_action_permitted = judge_for_a_user
ServiceQuotasBackend.get_service_quota = get_raised_quota
VolumeAttachment.delete_on_termination = property(goes_with_instance)
SecurityGroupRule.__init__ = create_rule_of_any_protocol
SecurityGroupRule.description = property(describe_rule)
SecurityGroupBackend.modify_security_group_rules = modify_rules_of_any_protocol
# moto reports no mode, and without one the provider reads neither the subnet nor the address.
NatGateway.availability_mode = "zonal"
LaunchTemplate.create_version = create_usable_version
# moto goes on reporting the tags that a template was created with.
LaunchTemplate.tags = property(LaunchTemplate.get_tags, lambda *_: None)
main()
