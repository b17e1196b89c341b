//! A client certificate, signed where the CA's key is. It needs no running API server.

use std::time::Duration;

use serde_json::Value;

use crate::api::first_to_run;
use crate::script::quote;
use crate::{Error, Host, Result, Ssh};

/// Each part is base64 of PEM, as in a kubeconfig.
pub struct Signed {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

pub async fn sign(
    ssh: &Ssh,
    control_plane: &[Host],
    user: &str,
    groups: &[String],
    lifetime: Duration,
) -> Result<Signed> {
    let host = first_to_run(ssh, control_plane, "ls /var/lib/cctl/joined").await?;
    // The flag's values are read as CSV.
    let group = |group: &String| format!(" --org={}", quote(&format!("\"{}\"", group.replace('"', "\"\""))));
    let script = format!(
        "kubeadm kubeconfig user --client-name={} --validity-period={}s{} --config /dev/stdin <<END\n\
         apiVersion: kubeadm.k8s.io/v1beta4\n\
         kind: ClusterConfiguration\n\
         kubernetesVersion: $(kubeadm version -o short)\n\
         END",
        quote(user),
        lifetime.as_secs(),
        groups.iter().map(group).collect::<String>(),
    );
    // The parser's error would quote the key.
    let file: Value = serde_saphyr::from_str(&ssh.run(host, &script).await?).unwrap_or_default();
    let part = |pointer| {
        let missing = || Error::failed("kubeadm printed no credential", "try a newer cctl");
        file.pointer(pointer).and_then(Value::as_str).map(str::to_owned).ok_or_else(missing)
    };
    Ok(Signed {
        ca: part("/clusters/0/cluster/certificate-authority-data")?,
        certificate: part("/users/0/user/client-certificate-data")?,
        key: part("/users/0/user/client-key-data")?,
    })
}
