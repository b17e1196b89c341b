//! What cctl reads of Azure Resource Manager's answers.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json::answers;

answers! { "camelCase":
    Page<T> { pub value: Vec<T>, pub next_link: Option<String> }
    /// The envelope of any resource. Its properties are read only once it is known to be of interest.
    Envelope {
        pub id: String,
        pub name: String,
        #[serde(default)]
        pub tags: BTreeMap<String, String>,
        /// For a disk, the id of its VM.
        pub managed_by: Option<String>,
        pub location: Option<String>,
        #[serde(default)]
        pub zones: Vec<String>,
        pub sku: Option<Size>,
        pub identity: Option<AssignedIdentities>,
        #[serde(default)]
        pub properties: Value,
    }
    Size { pub name: Option<String>, pub capacity: Option<u32> }
    /// The properties of a VM, or the profile of a scale set's VMs.
    Machine {
        pub hardware_profile: Option<HardwareProfile>,
        pub storage_profile: MachineStorage,
        pub os_profile: Option<OsProfile>,
    }
    ScaleSet { pub virtual_machine_profile: Machine }
    HardwareProfile { pub vm_size: String }
    MachineStorage {
        pub image_reference: ImageReference,
        pub os_disk: Option<ImageDisk>,
        pub disk_controller_type: Option<String>,
    }
    /// It has one of the ids, or else the four parts of a URN.
    ImageReference {
        #[serde(alias = "communityGalleryImageId", alias = "sharedGalleryImageId")]
        pub id: Option<String>,
        pub publisher: Option<String>,
        pub offer: Option<String>,
        pub sku: Option<String>,
        pub version: Option<String>,
    }
    OsProfile { pub linux_configuration: Option<LinuxConfiguration> }
    LinuxConfiguration { pub ssh: Option<SshKeys> }
    SshKeys { pub public_keys: Vec<SshKey> }
    SshKey { pub key_data: String }
    PublicAddress { pub ip_address: Option<String> }
    Frontends {
        #[serde(rename = "frontendIPConfigurations")]
        pub frontend_ip_configurations: Vec<Unnamed<IpConfiguration>>,
    }
    SecurityRules {
        #[serde(default)]
        pub security_rules: Vec<Named<SecurityRule>>,
    }
    /// Of each pair, a rule has one.
    SecurityRule {
        pub access: String,
        pub direction: String,
        pub protocol: String,
        pub source_address_prefix: Option<String>,
        #[serde(default)]
        pub source_address_prefixes: Vec<String>,
        pub destination_address_prefix: Option<String>,
        #[serde(default)]
        pub destination_address_prefixes: Vec<String>,
        pub destination_port_range: Option<String>,
        #[serde(default)]
        pub destination_port_ranges: Vec<String>,
    }
    Federation { pub issuer: String, pub subject: Option<String> }
    Named<T> { pub name: String, pub properties: T }
    Unnamed<T> { pub properties: T }
    Name { pub name: String }
    Reference { pub id: String }
    AssignedIdentities {
        #[serde(default)]
        pub user_assigned_identities: BTreeMap<String, IgnoredAny>,
    }
    Provisioning { pub provisioning_state: Option<String> }

    Metadata { pub authentication: Authentication, pub resource_manager: String, pub suffixes: Suffixes }
    Suffixes { pub storage: String }
    Authentication { pub login_endpoint: String }
    Principal { pub principal_id: String }
    Role { pub id: String, pub name: String, pub properties: RoleProperties }
    RoleProperties {
        pub role_name: String,
        #[serde(default)]
        pub permissions: Vec<Permissions>,
    }
    Permissions {
        #[serde(default)]
        pub actions: Vec<String>,
        #[serde(default)]
        pub data_actions: Vec<String>,
    }
    RoleAssignment { pub role_definition_id: String, pub principal_id: String, pub scope: String, pub description: Option<String> }
    Assignment { pub id: String, pub properties: RoleAssignment }

    VirtualNetwork { pub location: String, pub properties: Network }
    Network {
        pub address_space: Option<Ranges>,
        #[serde(default)]
        pub subnets: Vec<Named<Subnet>>,
        #[serde(default)]
        pub virtual_network_peerings: Vec<Peering>,
    }
    Peering { pub id: String, pub name: String }
    Subnet {
        pub network_security_group: Option<Reference>,
        pub nat_gateway: Option<Reference>,
        pub route_table: Option<Reference>,
        #[serde(default)]
        pub ip_configurations: Vec<Reference>,
        #[serde(default, rename = "applicationGatewayIPConfigurations")]
        pub application_gateway_ip_configurations: Vec<Reference>,
        #[serde(default)]
        pub service_association_links: Vec<Reference>,
        #[serde(flatten)]
        pub ranges: Ranges,
    }
    /// A subnet has one of the two, depending on how it was made.
    Ranges {
        pub address_prefix: Option<String>,
        #[serde(default)]
        pub address_prefixes: Vec<String>,
    }
    NatGateway {
        #[serde(default)]
        pub public_ip_addresses: Vec<Reference>,
    }
    SecurityGroup {
        #[serde(default)]
        pub security_rules: Vec<Name>,
    }
    Balancer {
        #[serde(default)]
        pub load_balancing_rules: Vec<Name>,
        #[serde(default)]
        pub probes: Vec<Name>,
        #[serde(default)]
        pub backend_address_pools: Vec<Name>,
    }
    Interface {
        pub virtual_machine: Option<Reference>,
        pub network_security_group: Option<Reference>,
        pub ip_configurations: Vec<Unnamed<IpConfiguration>>,
    }
    IpConfiguration {
        #[serde(rename = "privateIPAddress")]
        pub private_ip_address: Option<String>,
        #[serde(default)]
        pub load_balancer_backend_address_pools: Vec<Reference>,
    }

    Disk { pub creation_data: CreationData }
    CreationData { pub create_option: String }
    ScaleSetVm { pub id: String, pub instance_id: String, pub properties: VmState }
    VmState { pub provisioning_state: Option<String>, pub instance_view: Option<InstanceView> }
    InstanceView {
        #[serde(default)]
        pub statuses: Vec<Status>,
    }
    Status { pub code: String }

    /// The properties of a marketplace image, a managed one, or a gallery's definition or version.
    Image {
        pub architecture: Option<String>,
        pub plan: Option<IgnoredAny>,
        pub purchase_plan: Option<IgnoredAny>,
        pub image_deprecation_status: Option<Deprecation>,
        pub storage_profile: Option<ImageStorage>,
    }
    Deprecation { pub image_state: Option<String>, pub scheduled_deprecation_time: Option<String> }
    ImageStorage {
        #[serde(alias = "osDiskImage")]
        pub os_disk: Option<ImageDisk>,
    }
    ImageDisk {
        #[serde(rename = "diskSizeGB", alias = "sizeInGB")]
        pub size: Option<u64>,
        pub managed_disk: Option<ManagedDisk>,
    }
    ManagedDisk { pub disk_encryption_set: Option<Reference> }
    EncryptionSet { pub location: String, pub properties: Encryption }
    Encryption { pub encryption_type: Option<String>, pub active_key: Option<ActiveKey> }
    /// A key in another subscription has no `source_vault`.
    ActiveKey { pub key_url: String, pub source_vault: Option<Reference> }
    VaultKey { pub attributes: KeyAttributes }
    KeyAttributes { pub enabled: bool }

    #[derive(Clone)]
    Sku {
        pub resource_type: String,
        pub name: String,
        /// The name of its quota, such as `standardDASv5Family`.
        pub family: Option<String>,
        #[serde(default)]
        pub capabilities: Vec<Capability>,
        #[serde(default)]
        pub location_info: Vec<Zones>,
        #[serde(default)]
        pub restrictions: Vec<Restriction>,
    }
    #[derive(Clone)]
    Capability { pub name: String, pub value: String }
    #[derive(Clone)]
    Restriction { pub r#type: String, pub restriction_info: Option<Zones> }
    #[derive(Clone)]
    Zones {
        #[serde(default)]
        pub zones: Vec<String>,
    }
    StorageAccount {
        pub provisioning_state: String,
        pub allow_blob_public_access: Option<bool>,
        pub primary_endpoints: Option<StorageEndpoints>,
    }
    StorageEndpoints { pub blob: String }
    StorageKeys { pub keys: Vec<StorageKey> }
    StorageKey { pub value: String }
    BlobService {
        #[serde(default)]
        pub is_versioning_enabled: bool,
    }

    Usage { pub name: UsageName, pub limit: i64, pub current_value: i64 }
    UsageName { pub value: String }
}

impl Envelope {
    /// Azure ignores the letter case of a tag's name.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

impl Machine {
    pub fn disk_encryption_set(&self) -> Option<String> {
        let disk = self.storage_profile.os_disk.as_ref()?.managed_disk.as_ref()?;
        Some(disk.disk_encryption_set.as_ref()?.id.clone())
    }
}

impl ImageReference {
    /// The id or the URN.
    pub fn into_name(self) -> String {
        let Self { id, publisher, offer, sku, version } = self;
        id.unwrap_or_else(|| [publisher, offer, sku, version].map(Option::unwrap_or_default).join(":"))
    }
}

impl Ranges {
    pub fn ipv4(&self) -> impl Iterator<Item = ipnet::Ipv4Net> {
        self.address_prefixes.iter().chain(&self.address_prefix).filter_map(|range| range.parse().ok())
    }
}
