//! The commented file that `config generate` writes.

use serde_json::Value;

use crate::Provider;

/// `instance_type` is a size of the target that suits a first cluster.
pub fn starter(name: &str, provider: &Provider, instance_type: &str) -> String {
    let target = provider.name();
    let settings = serde_json::to_value(provider).unwrap_or_default();
    let settings = settings[target].as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let settings: String = settings.map(|(key, value)| format!("    {key}: {}\n", scalar(value))).collect();
    let [name, instance_type] = [name, instance_type].map(|text| scalar(&text.into()));
    format!(
        "\
# A cluster for cctl. This file holds no secrets, and belongs in version control.
# `cctl config validate` checks it, and `cctl config schema` describes every key.
version: v1
name: {name}

# Without `image`, a stock image is looked up once, then pinned.
provider:
  {target}:
{settings}
nodeGroups:
  control-plane:
    role: control-plane
    count: 3 # 1, 3 or 5
    instanceType: {instance_type}
    diskSize: 30 # GiB
  workers:
    role: worker
    count: 2
    instanceType: {instance_type}
    diskSize: 30

# The API and SSH are open to all addresses, unless you list ranges.
# network:
#   allowedSources:
#     api: [192.0.2.0/24]
#     ssh: [192.0.2.0/24]

# Without keys of your own, one is made and kept in cctl-data/secrets.
# ssh:
#   publicKeys: [ssh-ed25519 AAAA...]

# tags:
#   team: platform

# The state stays in cctl-data, unless you name a backend. In CI, name one.
# state:
#   s3: {{ bucket: my-state, key: my-cluster, region: eu-central-1 }}

# deletionProtection: true
"
    )
}

/// Bare where every YAML reader takes it as the same text. JSON is YAML too.
fn scalar(value: &Value) -> String {
    let reserved = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"];
    let bare = value.as_str().filter(|text| {
        text.starts_with(|c: char| c.is_ascii_lowercase())
            && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c))
            && !reserved.contains(text)
    });
    bare.map_or_else(|| value.to_string(), str::to_owned)
}
