//! What cctl reads of AWS's answers. EC2 writes its names in camelCase, and the other services in PascalCase.

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::Deserialize;

use crate::aws::api::{CLASSIC_ELB, EC2, ELB, IAM, Listed, SCALING, STS, Service};
use crate::json::answers;

/// Says which call lists a type, and where its answer has the entries.
macro_rules! listed {
    ($($type:ty: $service:ident $action:literal $path:literal;)*) => {
        $(impl Listed for $type {
            const SERVICE: &Service = &$service;
            const ACTION: &str = $action;
            const PATH: &str = $path;
        })*
    };
}

listed! {
    AccountAttribute: EC2 "DescribeAccountAttributes" "accountAttributeSet/item";
    ElasticIp: EC2 "DescribeAddresses" "addressesSet/item";
    Image: EC2 "DescribeImages" "imagesSet/item";
    Instance: EC2 "DescribeInstances" "reservationSet/item/instancesSet/item";
    InstanceType: EC2 "DescribeInstanceTypes" "instanceTypeSet/item";
    Interface: EC2 "DescribeNetworkInterfaces" "networkInterfaceSet/item";
    InternetGateway: EC2 "DescribeInternetGateways" "internetGatewaySet/item";
    LaunchTemplate: EC2 "DescribeLaunchTemplates" "launchTemplates/item";
    NatGateway: EC2 "DescribeNatGateways" "natGatewaySet/item";
    LaunchData: EC2 "DescribeLaunchTemplateVersions" "launchTemplateVersionSet/item/launchTemplateData";
    NetworkAcl: EC2 "DescribeNetworkAcls" "networkAclSet/item";
    RegionName: EC2 "DescribeRegions" "regionInfo/item/regionName";
    UserData: EC2 "DescribeInstanceAttribute" "userData/value";
    VpcEndpoint: EC2 "DescribeVpcEndpoints" "vpcEndpointSet/item";
    BalancerDetails: ELB "DescribeLoadBalancers" "LoadBalancers/member";
    ClassicBalancerDetails: CLASSIC_ELB "DescribeLoadBalancers" "LoadBalancerDescriptions/member";
    ListenerDetails: ELB "DescribeListeners" "Listeners/member";
    Offering: EC2 "DescribeInstanceTypeOfferings" "instanceTypeOfferingSet/item";
    RouteTable: EC2 "DescribeRouteTables" "routeTableSet/item";
    Rule: EC2 "DescribeSecurityGroupRules" "securityGroupRuleSet/item";
    SecurityGroup: EC2 "DescribeSecurityGroups" "securityGroupInfo/item";
    Snapshot: EC2 "DescribeSnapshots" "snapshotSet/item";
    Subnet: EC2 "DescribeSubnets" "subnetSet/item";
    Volume: EC2 "DescribeVolumes" "volumeSet/item";
    Vpc: EC2 "DescribeVpcs" "vpcSet/item";
    Activity: SCALING "DescribeScalingActivities" "Activities/member";
    ScalingGroup: SCALING "DescribeAutoScalingGroups" "AutoScalingGroups/member";
    ClassicBalancer: CLASSIC_ELB "DescribeLoadBalancers" "LoadBalancerDescriptions/member/LoadBalancerName";
    Balancer: ELB "DescribeLoadBalancers" "LoadBalancers/member/LoadBalancerArn";
    Listener: ELB "DescribeListeners" "Listeners/member/ListenerArn";
    TargetGroup: ELB "DescribeTargetGroups" "TargetGroups/member/TargetGroupArn";
    TagDescription: ELB "DescribeTags" "TagDescriptions/member";
    InstanceProfile: IAM "ListInstanceProfiles" "InstanceProfiles/member";
    NamedInstanceProfile: IAM "GetInstanceProfile" "InstanceProfile";
    Role: IAM "ListRoles" "Roles/member";
    TrustPolicy: IAM "GetRole" "Role/AssumeRolePolicyDocument";
    PolicyDocument: IAM "GetRolePolicy" "PolicyDocument";
    InlinePolicy: IAM "ListRolePolicies" "PolicyNames/member";
    AttachedPolicy: IAM "ListAttachedRolePolicies" "AttachedPolicies/member/PolicyArn";
    OidcProvider: IAM "ListOpenIDConnectProviders" "OpenIDConnectProviderList/member/Arn";
    ProviderTag: IAM "ListOpenIDConnectProviderTags" "Tags/member";
    RoleTag: IAM "ListRoleTags" "Tags/member";
    Account: STS "GetCallerIdentity" "Account";
}

/// Declares entries of which only an id or a name is read.
macro_rules! ids {
    ($($type:ident),*) => {
        $(#[derive(Deserialize)]
        pub(super) struct $type(pub String);

        impl AsRef<str> for $type {
            fn as_ref(&self) -> &str {
                &self.0
            }
        })*
    };
}

ids!(
    Account,
    AttachedPolicy,
    Balancer,
    ClassicBalancer,
    InlinePolicy,
    Listener,
    OidcProvider,
    PolicyDocument,
    RegionName,
    TargetGroup,
    TrustPolicy,
    UserData
);

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct ProviderTag(pub Tag);

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct RoleTag(pub Tag);

/// An EC2 resource that can be searched for by its tags.
pub(super) trait Tagged: Listed {
    fn id(&self) -> &str;
    fn tags(&self) -> &List<Tag>;
}

/// Declares an EC2 resource, with the name of its id and its other fields.
macro_rules! tagged {
    ($($type:ident($id:ident) { $($fields:tt)* })*) => {
        $(#[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $type {
            pub $id: String,
            #[serde(default)]
            pub tag_set: List<Tag>,
            $($fields)*
        }

        impl Tagged for $type {
            fn id(&self) -> &str {
                &self.$id
            }

            fn tags(&self) -> &List<Tag> {
                &self.tag_set
            }
        })*
    };
}

tagged! {
    ElasticIp(allocation_id) {
        pub public_ipv4_pool: Option<String>,
        pub service_managed: Option<String>,
    }
    Instance(instance_id) {
        pub instance_state: InstanceState,
        pub instance_type: String,
        /// `spot`, for example. An on-demand instance has none.
        pub instance_lifecycle: Option<String>,
        pub private_ip_address: Option<String>,
        pub vpc_id: Option<String>,
        pub iam_instance_profile: Option<ProfileReference>,
        pub placement: Option<Placement>,
        pub cpu_options: Option<CpuOptions>,
        pub image_id: String,
        pub root_device_name: Option<String>,
        #[serde(default)]
        pub network_interface_set: List<InstanceInterface>,
        #[serde(default)]
        pub group_set: List<GroupReference>,
    }
    Interface(network_interface_id) {
        #[serde(default)]
        pub requester_managed: bool,
        pub attachment: Option<Attachment>,
        pub description: Option<String>,
    }
    InternetGateway(internet_gateway_id) {
        #[serde(default)]
        pub attachment_set: List<GatewayAttachment>,
    }
    LaunchTemplate(launch_template_id) {}
    NatGateway(nat_gateway_id) {
        pub state: String,
        #[serde(default)]
        pub nat_gateway_address_set: List<NatAddress>,
    }
    RouteTable(route_table_id) {
        #[serde(default)]
        pub route_set: List<Route>,
        #[serde(default)]
        pub association_set: List<Association>,
    }
    Rule(security_group_rule_id) {
        pub is_egress: bool,
        /// `-1` for all.
        pub ip_protocol: String,
        pub from_port: Option<i32>,
        pub to_port: Option<i32>,
        pub cidr_ipv4: Option<String>,
        pub cidr_ipv6: Option<String>,
        pub prefix_list_id: Option<String>,
        pub description: Option<String>,
        pub referenced_group_info: Option<GroupReference>,
    }
    SecurityGroup(group_id) {
        pub group_name: String,
        pub vpc_id: Option<String>,
    }
    Snapshot(snapshot_id) {}
    Subnet(subnet_id) {
        pub availability_zone: String,
        pub available_ip_address_count: u64,
    }
    Volume(volume_id) {
        pub status: String,
        pub kms_key_id: Option<String>,
        #[serde(default)]
        pub attachment_set: List<Attachment>,
    }
    VpcEndpoint(vpc_endpoint_id) {
        pub state: String,
    }
    Vpc(vpc_id) {
        pub owner_id: String,
        pub cidr_block: ipnet::Ipv4Net,
        #[serde(default)]
        pub cidr_block_association_set: List<VpcRange>,
    }
}

answers! { "camelCase":
    AccountAttribute {
        pub attribute_name: String,
        #[serde(default)]
        pub attribute_value_set: List<AttributeValue>,
    }
    Association {
        pub route_table_association_id: String,
        pub subnet_id: Option<String>,
        #[serde(default)]
        pub main: bool,
    }
    Attachment {
        #[serde(default)]
        pub delete_on_termination: bool,
        pub instance_id: Option<String>,
    }
    AclEntry { pub rule_number: u32, pub rule_action: String, pub protocol: String, pub egress: bool, pub cidr_block: Option<String> }
    NetworkAcl {
        pub network_acl_id: String,
        #[serde(default)]
        pub default: bool,
        #[serde(default)]
        pub entry_set: List<AclEntry>,
        #[serde(default)]
        pub association_set: List<serde::de::IgnoredAny>,
    }
    LaunchData {
        pub image_id: String,
        pub instance_type: String,
        pub user_data: Option<String>,
        #[serde(default)]
        pub block_device_mapping_set: List<BlockDevice>,
    }
    AttributeValue { pub attribute_value: String }
    BlockDevice { pub device_name: String, pub ebs: Option<Ebs> }
    CpuOptions { pub core_count: u64, pub threads_per_core: u64 }
    Ebs { pub volume_size: Option<u64>, pub kms_key_id: Option<String> }
    GatewayAttachment { pub vpc_id: String }
    Gpu { pub manufacturer: Option<String> }
    GpuInfo {
        #[serde(default)]
        pub gpus: List<Gpu>,
    }
    GroupReference { pub group_id: Option<String> }
    Image {
        pub image_id: String,
        pub name: Option<String>,
        pub architecture: Option<String>,
        pub root_device_name: Option<String>,
        pub boot_mode: Option<String>,
        #[serde(default)]
        pub block_device_mapping: List<BlockDevice>,
    }
    InstanceInterface { pub association: Option<PublicAddress> }
    PublicAddress { pub public_ip: Option<String>, pub ip_owner_id: Option<String> }
    InstanceState { pub name: String }
    InstanceType {
        pub instance_type: String,
        pub processor_info: Processor,
        pub v_cpu_info: Vcpus,
        pub memory_info: Memory,
        pub gpu_info: Option<GpuInfo>,
        #[serde(default)]
        pub supported_usage_classes: List<String>,
        #[serde(default)]
        pub supported_boot_modes: List<String>,
    }
    Memory { pub size_in_mi_b: u64 }
    NatAddress { pub public_ip: Option<String>, pub network_interface_id: Option<String> }
    Offering { pub instance_type: String, pub location: String }
    Placement { pub tenancy: Option<String>, pub availability_zone: Option<String> }
    Processor {
        pub supported_architectures: List<String>,
        #[serde(default)]
        pub supported_features: List<String>,
    }
    ProfileReference { pub arn: Option<String> }
    RangeState { pub state: String }
    Route {
        pub destination_cidr_block: Option<String>,
        pub gateway_id: Option<String>,
        pub nat_gateway_id: Option<String>,
        pub state: Option<String>,
    }
    Tag {
        #[serde(alias = "Key")]
        pub key: String,
        #[serde(default, alias = "Value")]
        pub value: String,
    }
    Vcpus { pub default_v_cpus: u64 }
    VpcRange { pub cidr_block: ipnet::Ipv4Net, pub cidr_block_state: RangeState }
}

answers! { "PascalCase":
    Activity { pub description: Option<String>, pub status_code: String, pub status_message: Option<String> }
    BalancerDetails {
        pub load_balancer_arn: String,
        #[serde(rename = "DNSName")]
        pub dns_name: Option<String>,
        #[serde(default)]
        pub security_groups: List<String>,
        pub vpc_id: Option<String>,
    }
    ClassicBalancerDetails {
        pub load_balancer_name: String,
        #[serde(default)]
        pub security_groups: List<String>,
        #[serde(rename = "VPCId")]
        pub vpc_id: Option<String>,
    }
    DescribedKey { pub key_metadata: KeyMetadata }
    KeyMetadata { pub key_state: String, pub key_spec: String, pub key_manager: String }
    KeyPolicy { pub policy: String }
    KeyGrants {
        #[serde(default)]
        pub grants: Vec<KeyGrant>,
        #[serde(default)]
        pub truncated: bool,
    }
    KeyGrant { pub grantee_principal: Option<String> }
    ListenerDetails { pub listener_arn: String, pub port: Option<u16> }
    GroupMember { pub instance_id: String, pub lifecycle_state: String }
    InstanceProfile {
        pub instance_profile_name: String,
        pub path: String,
        #[serde(default)]
        pub roles: List<Role>,
    }
    Role { pub role_name: String, pub path: String }
    ScalingGroup {
        pub auto_scaling_group_name: String,
        pub min_size: u32,
        pub desired_capacity: u32,
        #[serde(default)]
        pub availability_zones: List<String>,
        /// Only a group that is being deleted has one.
        pub status: Option<String>,
        #[serde(default)]
        pub instances: List<GroupMember>,
        #[serde(default)]
        pub tags: List<Tag>,
    }
    TagDescription {
        #[serde(alias = "LoadBalancerName")]
        pub resource_arn: String,
        #[serde(default)]
        pub tags: List<Tag>,
    }
}

#[derive(Deserialize)]
pub(super) struct NamedInstanceProfile(pub InstanceProfile);

/// EC2 calls a list's entries `item`, and the other services call them `member`.
#[derive(Deserialize)]
pub(super) struct List<T> {
    #[serde(default = "Vec::new", alias = "member")]
    item: Vec<T>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { item: Vec::new() }
    }
}

impl<T> FromIterator<T> for List<T> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self { item: items.into_iter().collect() }
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.item
    }
}

impl List<String> {
    pub fn has(&self, wanted: &str) -> bool {
        self.iter().any(|entry| entry == wanted)
    }
}

impl List<Tag> {
    pub fn by_key(&self) -> BTreeMap<&str, &str> {
        self.iter().map(|tag| (tag.key.as_str(), tag.value.as_str())).collect()
    }
}

impl Instance {
    pub fn elastic_addresses(&self) -> impl Iterator<Item = &str> {
        let public = self.network_interface_set.iter().filter_map(|interface| interface.association.as_ref());
        let elastic =
            public.filter(|address| address.ip_owner_id.as_ref().is_some_and(|owner| owner != "amazon"));
        elastic.filter_map(|address| address.public_ip.as_deref())
    }
}

impl Route {
    pub fn is_default(&self) -> bool {
        self.destination_cidr_block.as_deref() == Some("0.0.0.0/0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::aws::xml;

    #[test]
    fn a_volume_without_an_id_is_an_error() {
        let read = |fields: &str| {
            let answer = format!(
                "<DescribeVolumesResponse><volumeSet><item>{fields}</item></volumeSet></DescribeVolumesResponse>"
            );
            xml::read::<Volume>(&answer, Volume::PATH)
        };
        let tagged = "<status>available</status><tagSet><item><key>a</key><value/></item></tagSet>";
        let volumes = read(&format!("<volumeId>vol-1</volumeId>{tagged}")).unwrap();
        assert_eq!((volumes[0].id(), volumes[0].tags().by_key()), ("vol-1", [("a", "")].into()));
        assert!(read(tagged).is_err_and(|error| error.contains("volumeId")));
    }
}
