//! What cctl reads of Google's answers, which leave out every field that is empty.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use crate::json::answers;

answers! { "camelCase":
    /// `items` is a list, or in an aggregated list a map of zones and regions.
    Page<T> {
        #[serde(alias = "roles", alias = "accounts", alias = "managedInstances", alias = "managedZones")]
        pub items: Option<T>,
        pub next_page_token: Option<String>,
        #[serde(default)]
        pub unreachables: Vec<String>,
    }
    /// Any resource of Compute Engine. After the first three fields, each belongs to the kinds that it names.
    Resource {
        pub name: String,
        pub self_link: String,
        pub description: Option<String>,
        /// Disks and snapshots.
        #[serde(default)]
        pub labels: BTreeMap<String, String>,
        /// Disks: the instances that they are attached to.
        #[serde(default)]
        pub users: Vec<String>,
        /// Routes.
        pub next_hop_instance: Option<String>,
        /// Routers.
        #[serde(default)]
        pub nats: Vec<Name>,
        /// Firewall rules.
        #[serde(default)]
        pub target_tags: Vec<String>,
        /// Target pools.
        #[serde(default)]
        pub instances: Vec<String>,
        /// Backend services.
        #[serde(default)]
        pub backends: Vec<Backend>,
        /// Zonal resources.
        pub zone: Option<String>,
        /// Regional resources.
        pub region: Option<String>,
        /// What is in a network. An address names only its subnetwork, and an instance has both in its interfaces.
        pub network: Option<String>,
        pub subnetwork: Option<String>,
        #[serde(default)]
        pub network_interfaces: Vec<Interface>,
    }
    Backend { pub group: String }
    Name { pub name: String }
    Instance {
        pub name: String,
        pub self_link: String,
        pub description: Option<String>,
        pub status: String,
        #[serde(default)]
        pub network_interfaces: Vec<Interface>,
        #[serde(default)]
        pub service_accounts: Vec<AttachedAccount>,
        pub tags: Option<Tags>,
    }
    Interface {
        #[serde(rename = "networkIP")]
        pub network_ip: Option<String>,
        pub subnetwork: Option<String>,
        #[serde(default)]
        pub access_configs: Vec<serde::de::IgnoredAny>,
    }
    /// An instance, or the properties of an instance template.
    Machine {
        pub machine_type: String,
        pub zone: Option<String>,
        pub metadata: Metadata,
        pub disks: Vec<AttachedDisk>,
        pub network_interfaces: Vec<Interface>,
        #[serde(default)]
        pub service_accounts: Vec<AttachedAccount>,
    }
    MachineTemplate { pub properties: Machine }
    Metadata {
        #[serde(default)]
        pub items: Vec<MetadataItem>,
    }
    MetadataItem { pub key: String, pub value: Option<String> }
    /// An instance's has a source, and a template's has parameters.
    AttachedDisk { pub source: Option<String>, pub initialize_params: Option<Disk>, pub disk_encryption_key: Option<DiskEncryption> }
    DiskEncryption { pub kms_key_name: Option<String> }
    CryptoKey { pub purpose: String, pub primary: Option<KeyVersion> }
    KeyVersion { pub state: String }
    Disk { pub source_image: Option<String> }
    ManagedGroup {
        pub zone: Option<String>,
        #[serde(default)]
        pub target_size: u32,
        pub distribution_policy: Option<Distribution>,
        pub versions: Vec<GroupVersion>,
    }
    Distribution { pub zones: Vec<DistributionZone> }
    DistributionZone { pub zone: String }
    GroupVersion { pub instance_template: String }
    Address { pub address: String }
    Firewall {
        pub name: String,
        pub self_link: String,
        pub network: String,
        pub creation_timestamp: jiff::Timestamp,
        pub direction: Option<String>,
        #[serde(default)]
        pub disabled: bool,
        #[serde(default)]
        pub allowed: Vec<Ports>,
        #[serde(default)]
        pub denied: Vec<Ports>,
        #[serde(default)]
        pub source_ranges: Vec<String>,
        #[serde(default)]
        pub source_tags: Vec<String>,
        #[serde(default)]
        pub source_service_accounts: Vec<String>,
        #[serde(default)]
        pub destination_ranges: Vec<String>,
        #[serde(default)]
        pub target_tags: Vec<String>,
        #[serde(default)]
        pub target_service_accounts: Vec<String>,
    }
    Ports {
        #[serde(rename = "IPProtocol")]
        pub protocol: String,
        /// Each is one port or `FIRST-LAST`. None stands for all.
        #[serde(default)]
        pub ports: Vec<String>,
    }
    Tags {
        #[serde(default)]
        pub items: Vec<String>,
    }
    RolePermissions {
        #[serde(default)]
        pub included_permissions: Vec<String>,
    }
    Keys {
        #[serde(default)]
        pub keys: Vec<Name>,
    }
    StorageBucket { pub versioning: Option<Switch>, pub iam_configuration: Option<BucketAccess> }
    Switch {
        #[serde(default)]
        pub enabled: bool,
    }
    BucketAccess { pub public_access_prevention: Option<String> }
    InstanceTemplate { pub name: String, pub properties: TemplateProperties }
    TemplateProperties {
        #[serde(default)]
        pub service_accounts: Vec<AttachedAccount>,
    }
    AttachedAccount { pub email: String }
    /// An instance in a group. Only a managed group has an action for it.
    Member { pub instance: String, pub current_action: Option<String> }

    Operation {
        pub self_link: String,
        pub status: String,
        pub http_error_status_code: Option<u16>,
        pub error: Option<OperationErrors>,
    }
    OperationErrors { pub errors: Vec<OperationError> }
    OperationError { pub code: String, pub message: String }

    /// A project or a region.
    QuotaScope {
        #[serde(default)]
        pub quotas: Vec<Quota>,
    }
    Quota {
        pub metric: String,
        pub limit: Option<f64>,
        pub usage: Option<f64>,
    }
    Region { pub zones: Vec<String> }
    /// It is empty for a project that uses no Shared VPC.
    HostProject { pub name: Option<String> }
    MachineType {
        pub guest_cpus: u64,
        pub memory_mb: u64,
        pub architecture: Option<String>,
        #[serde(default)]
        pub is_shared_cpu: bool,
        #[serde(default)]
        pub accelerators: Vec<serde_json::Value>,
    }
    Image {
        pub self_link: String,
        pub architecture: Option<String>,
        pub disk_size_gb: String,
        #[serde(default)]
        pub guest_os_features: Vec<Feature>,
        pub deprecated: Option<Deprecation>,
    }
    Feature { pub r#type: String }
    Deprecation { pub state: Option<String> }
    Subnetwork { pub network: String, pub purpose: Option<String>, pub ip_cidr_range: Option<ipnet::Ipv4Net> }

    DnsZone { pub name: String, pub description: Option<String>, pub dns_name: String }
    /// A role or a service account. Its name is its path.
    IamResource { pub name: String, pub description: Option<String> }
    /// A workload identity pool, or its provider.
    PoolResource { pub state: String, pub description: Option<String> }
    IamOperation {
        pub name: String,
        #[serde(default)]
        pub done: bool,
        pub error: Option<IamError>,
    }
    IamError { pub message: String }
    /// It is written back, so it keeps the fields that cctl does not know.
    #[derive(serde::Serialize)]
    Policy {
        pub version: Option<u8>,
        #[serde(default)]
        pub bindings: Vec<Binding>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }
    #[derive(serde::Serialize)]
    Binding {
        pub role: String,
        #[serde(default)]
        pub members: Vec<String>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }
    AccessToken { pub access_token: String }
}

impl Machine {
    /// The key of the boot disk. An instance also names the key's version, which is left out.
    pub fn disk_key(&self) -> Option<String> {
        let name = self.disks.first()?.disk_encryption_key.as_ref()?.kms_key_name.as_ref()?;
        name.split("/cryptoKeyVersions/").next().map(str::to_owned)
    }
}

impl Binding {
    /// A field of the binding's condition, such as its `title` or `expression`.
    pub fn condition(&self, field: &str) -> Option<&str> {
        self.rest.get("condition")?[field].as_str()
    }
}

impl Operation {
    pub fn is_done(&self) -> bool {
        self.status == "DONE"
    }

    pub fn errors(&self) -> &[OperationError] {
        self.error.as_ref().map_or(&[], |error| &error.errors)
    }
}

impl std::fmt::Display for OperationError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}
