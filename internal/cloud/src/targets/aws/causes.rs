//! The config keys that can replace or remove each precious resource.

use cctl_engine::Address;

use super::parts::{CONTROL_PLANE, SCALING_GROUP};
use crate::causes::{BALANCER, Causes, DNS, GROUP, INSTANCE_TYPE, Keys, NETWORK, NODE_COUNT, pick};

const NODE: Causes = &[
    ("", NODE_COUNT),
    ("ami", &["nodeGroups.*.image", "provider.aws.image", "nodeGroups.*.instanceType"]),
    ("instance_type", INSTANCE_TYPE),
    ("cpu_options", &["provider.aws.enableSnp"]),
    ("root_block_device[0].kms_key_id", &["provider.aws.diskEncryptionKey"]),
    ("subnet_id", &["nodeGroups.*.zones", "network.cidr", "network.existing"]),
];

pub(super) fn of(address: &Address, attribute: &str) -> Keys {
    match address.resource() {
        CONTROL_PLANE => pick(attribute, NODE, &[]),
        SCALING_GROUP => GROUP,
        "aws_lb.api" => BALANCER,
        "aws_vpc.this" | "aws_subnet.private" | "aws_subnet.public" => NETWORK,
        "aws_eip.nat" | "aws_nat_gateway.this" => &["network.natGateways"],
        "aws_route53_record.cctl_api" => DNS,
        _ => &[],
    }
}
