//! The kinds of resources that can have an ownership tag.

pub(super) const SCALING_GROUP: &str = "scaling group";
pub(super) const INSTANCE: &str = "instance";
pub(super) const LISTENER: &str = "listener";
pub(super) const LOAD_BALANCER: &str = "load balancer";
pub(super) const CLASSIC_LOAD_BALANCER: &str = "classic load balancer";
pub(super) const TARGET_GROUP: &str = "target group";
pub(super) const LAUNCH_TEMPLATE: &str = "launch template";
pub(super) const NAT_GATEWAY: &str = "NAT gateway";
pub(super) const ADDRESS: &str = "elastic IP";
pub(super) const INTERFACE: &str = "network interface";
pub(super) const VOLUME: &str = "volume";
pub(super) const SNAPSHOT: &str = "snapshot";
pub(super) const RULE: &str = "security group rule";
pub(super) const SECURITY_GROUP: &str = "security group";
pub(super) const ROUTE: &str = "route";
pub(super) const ASSOCIATION: &str = "route table association";
pub(super) const ROUTE_TABLE: &str = "route table";
pub(super) const SUBNET: &str = "subnet";
pub(super) const INTERNET_GATEWAY: &str = "internet gateway";
pub(super) const VPC: &str = "VPC";
pub(super) const INSTANCE_PROFILE: &str = "instance profile";
pub(super) const ROLE: &str = "role";
pub(super) const POLICY: &str = "inline policy";
pub(super) const ATTACHMENT: &str = "policy attachment";
pub(super) const OIDC_PROVIDER: &str = "OIDC provider";
pub(super) const BUCKET: &str = "bucket";
