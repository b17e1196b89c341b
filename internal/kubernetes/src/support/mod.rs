//! Reading what a bug report needs from the nodes and from the API. It is unmasked until it has passed `Redactor`.

mod redact;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

pub use self::redact::Redactor;
use crate::{Api, Host, Result, Ssh, retry_ssh};

/// Each file, with the arguments of kubectl. Tables leave out the pods' environments and all annotations.
pub const TABLES: [(&str, &str); 6] = [
    ("version", "version"),
    ("nodes", "get nodes -o wide"),
    ("pods", "get pods -A -o wide"),
    ("workloads", "get deployments,daemonsets,statefulsets,poddisruptionbudgets -A -o wide"),
    ("certificate-requests", "get certificatesigningrequests"),
    ("events", "get events -A --sort-by .metadata.creationTimestamp"),
];

/// Helm's releases are large archives that no log quotes. `namespace` is a key of each token's Secret.
const SECRET_VALUES: &str = r#"kubectl get secrets -A --field-selector 'type!=helm.sh/release.v1' -o go-template='
{{- range .items}}{{range $key, $value := .data}}{{if ne $key "namespace"}}{{$value}}{{"\n"}}{{end}}{{end}}{{end}}'"#;

impl Api<'_> {
    /// `arguments` are those of one of `TABLES`.
    pub async fn table(&self, arguments: &'static str) -> Result<String> {
        self.run(&format!("kubectl {arguments} 2>&1")).await
    }

    /// Has the redactor mask the value of each of the cluster's Secrets.
    pub async fn teach_secrets(&self, redactor: &Redactor) -> Result<()> {
        for encoded in self.run(SECRET_VALUES).await?.lines() {
            redactor.learn(encoded);
            redactor.learn(cctl_host::text(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).trim());
        }
        Ok(())
    }
}

/// A node's versions, its state and the ends of its logs. It needs no API. Without `with_addons`, the only pods
/// whose logs it reads are the control plane's.
pub async fn node_report(ssh: &Ssh, host: &Host, with_addons: bool) -> Result<String> {
    let script = format!("WITH_ADDONS={with_addons}\n{}", include_str!("report.sh"));
    retry_ssh(async || ssh.run(host, &script).await).await
}
