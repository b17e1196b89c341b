//! The nodes' way out: the proxy, further CAs and the mirrors' logins.
//!
//! Two of these may hold passwords, and the join token can read `Settings`. So those have only fingerprints,
//! and the values come from the config: over SSH, or for a new worker from a Secret once it is admitted.

use aws_lc_rs::hmac;
use cctl_config::{Config, Proxy};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::machine::Files;
use crate::script::quote;

/// The Secret in kube-system that has the files, for nodes and add-ons.
pub(crate) const SECRET: &str = "cctl-outbound";

/// The label of the workloads that read that Secret.
pub(crate) const LABEL: &str = "cctl/outbound";

/// The metadata services, and Azure's own address for its platform.
const ALWAYS_DIRECT: [&str; 6] =
    ["localhost", "127.0.0.1", "169.254.169.254", "168.63.129.16", "metadata.google.internal", ".svc"];

/// An existing network may have nodes in further ranges than the one that its outputs name.
const PRIVATE_RANGES: [&str; 4] = ["10.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outbound {
    pub proxy: Option<String>,
    pub ca_certificates: Option<String>,
    pub mirror_logins: Option<String>,
}

impl Outbound {
    /// `key` is a secret of the cluster. `mirror_logins` is their fingerprint.
    pub fn new(config: &Config, key: &str, mirror_logins: Option<String>) -> Self {
        let key = hmac::Key::new(hmac::HMAC_SHA256, key.as_bytes());
        let fingerprint = |text: &str| hex::encode(&hmac::sign(&key, text.as_bytes()).as_ref()[..6]);
        Self {
            proxy: config.network.proxy.as_ref().map(|proxy| fingerprint(&json!(proxy).to_string())),
            ca_certificates: config.network.ca_certificates.as_deref().map(fingerprint),
            mirror_logins,
        }
    }

    /// It changes with all that Kubernetes' programs and the add-ons read, and is empty if they read nothing.
    pub(crate) fn revision(&self) -> String {
        self.proxy.iter().chain(&self.ca_certificates).map(String::as_str).collect()
    }
}

/// The Secret's data. `direct` has the nodes' range and the endpoint's names.
pub(super) fn files(config: &Config, direct: &[String], mirror_logins: &str) -> Files {
    let mut files = Files::new();
    let mut add =
        |name: &str, text: String| files.extend((!text.is_empty()).then(|| (name.to_owned(), text)));
    if let Some(proxy) = &config.network.proxy {
        let exceptions = no_proxy(config, proxy, direct);
        let values = [("HTTP_PROXY", &proxy.url), ("HTTPS_PROXY", &proxy.url), ("NO_PROXY", &exceptions)];
        // curl and apt read only some in each case.
        let lines =
            values.map(|(name, value)| format!("{name}={0}\n{1}={0}\n", quote(value), name.to_lowercase()));
        add("proxy.env", lines.concat());
        add("apt.conf", apt_conf(proxy));
        values.into_iter().for_each(|(name, value)| add(name, value.clone()));
    }
    add("ca.crt", config.network.ca_certificates.iter().map(|text| format!("{}\n", text.trim())).collect());
    add("registry-logins", mirror_logins.to_owned());
    files
}

fn no_proxy(config: &Config, proxy: &Proxy, direct: &[String]) -> String {
    let network = &config.network;
    let domain = config.kubernetes.as_ref().and_then(|own| own.kubeadm.setting(&["networking", "dnsDomain"]));
    let mut all = Vec::from(ALWAYS_DIRECT.map(str::to_owned));
    all.push(format!(".{}", domain.as_deref().unwrap_or("cluster.local")));
    all.extend([network.pod_cidr, network.service_cidr].map(|range| range.to_string()));
    all.extend(network.existing.iter().flat_map(|_| PRIVATE_RANGES.map(str::to_owned)));
    all.extend(direct.iter().chain(&proxy.no_proxy).cloned());
    all.join(",")
}

/// As the templates write it. apt's configuration has exceptions only for single hosts.
fn apt_conf(proxy: &Proxy) -> String {
    let hosts = proxy.no_proxy.iter().filter(|entry| !entry.starts_with('.') && !entry.contains([':', '/']));
    let settings = hosts.map(|host| format!("::{host} \"DIRECT\"")).chain([format!(" \"{}\"", proxy.url)]);
    settings.map(|rest| format!("Acquire::http::Proxy{rest};\nAcquire::https::Proxy{rest};\n")).collect()
}
