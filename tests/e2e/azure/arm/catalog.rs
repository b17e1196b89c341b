//! What the stand-in's regions offer. It never changes.

use serde_json::{Value, json};

pub const REGION: &str = "swedencentral";
/// It lists its sizes, and takes no resource of a new tenant.
pub const CLOSED_REGION: &str = "westeurope";
pub const REGION_WITHOUT_ZONES: &str = "westcentralus";

/// The newest stock image, though not the last in the alphabet.
pub const STOCK_VERSION: &str = "24.04.202610010";

/// The quota that all sizes here count against.
pub const FAMILY: &str = "standardDASv5Family";

fn zones(region: &str) -> &'static [&'static str] {
    if region == REGION { &["1", "2", "3"] } else { &[] }
}

pub fn locations() -> Vec<Value> {
    let location = |name: &str| {
        let mapping = |zone| json!({ "logicalZone": zone, "physicalZone": format!("{name}-az{zone}") });
        let mappings: Vec<_> = zones(name).iter().map(mapping).collect();
        let id = format!("/subscriptions/{}/locations/{name}", super::SUBSCRIPTION);
        json!({ "id": id, "name": name, "displayName": name, "metadata": { "regionType": "Physical" }, "availabilityZoneMappings": mappings })
    };
    [REGION, REGION_WITHOUT_ZONES, CLOSED_REGION].map(location).into()
}

pub fn sizes(region: &str) -> Vec<Value> {
    let size = |name: &str, own: &[(&str, &str)], restrictions: Value| {
        let usual = [
            ("vCPUs", "2"),
            ("MemoryGB", "8"),
            ("CpuArchitectureType", "x64"),
            ("PremiumIO", "True"),
            ("LowPriorityCapable", "True"),
        ];
        let usual = usual.iter().filter(|(name, _)| own.iter().all(|(other, _)| other != name));
        let capabilities: Vec<_> =
            own.iter().chain(usual).map(|(name, value)| json!({ "name": name, "value": value })).collect();
        json!({
            "resourceType": "virtualMachines", "name": name, "family": FAMILY, "capabilities": capabilities,
            "locationInfo": [{ "location": region, "zones": zones(region) }], "restrictions": restrictions,
        })
    };
    let not_in_zone_one = json!([{ "type": "Zone", "restrictionInfo": { "zones": ["1"] } }]);
    vec![
        json!({ "resourceType": "disks", "name": "Premium_LRS" }),
        size("Standard_D2as_v5", &[], json!([])),
        size("Standard_D4as_v5", &[("vCPUs", "4"), ("MemoryGB", "16")], json!([])),
        size("Standard_D2as_v6", &[("DiskControllerTypes", "NVMe")], json!([])),
        size("Standard_B1ls", &[("vCPUs", "1"), ("MemoryGB", "0.5")], json!([])),
        size("Standard_E2as_v5", &[], not_in_zone_one),
        size("Standard_M8ms", &[], json!([{ "type": "Location" }])),
        size("Standard_A2_v2", &[("PremiumIO", "False"), ("LowPriorityCapable", "False")], json!([])),
        size("Standard_NC4as_T4_v3", &[("vCPUs", "4"), ("GPUs", "1")], json!([])),
        size("Standard_DC2as_v5", &[("ConfidentialComputingType", "SNP")], json!([])),
        size(
            "Standard_D2ps_v5",
            &[("CpuArchitectureType", "Arm64"), ("TrustedLaunchDisabled", "True")],
            json!([]),
        ),
    ]
}

pub fn capability(size: &str, name: &str) -> Option<String> {
    let size = sizes(REGION).into_iter().find(|own| own["name"] == size)?;
    let capability = size["capabilities"].as_array()?.iter().find(|own| own["name"] == name)?;
    capability["value"].as_str().map(str::to_owned)
}

/// `path` is what follows `/publishers/`, in lower case.
pub fn marketplace(path: &str) -> Option<Value> {
    let versions = ["24.04.202404230", STOCK_VERSION, "24.04.9"];
    let (sku, version) = path.split_once("/skus/")?.1.split_once("/versions")?;
    let architecture = match sku {
        "server" | "cvm" | "with-plan" => "x64",
        "server-arm64" => "Arm64",
        _ => return None,
    };
    let plan = (sku == "with-plan").then(|| json!({ "name": sku }));
    match version.strip_prefix('/') {
        None => Some(versions.map(|name| json!({ "name": name })).into()),
        Some(version) => versions
            .contains(&version)
            .then(|| json!({ "properties": { "architecture": architecture, "plan": plan } })),
    }
}

/// `path` is what follows `/communitygalleries/`, in lower case.
pub fn community(path: &str) -> Option<Value> {
    ["public-1234/images/node", "public-1234/images/node/versions/1.2.3"]
        .contains(&path)
        .then(|| json!({ "properties": { "architecture": "x64" } }))
}
