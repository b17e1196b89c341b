//! What user-data and the running nodes tell of a cluster whose record is lost.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_cloud::NodeCredentials;
use futures_util::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::addons::{Installed, Inventory};
use crate::backups::BackupRecord;
use crate::bootstrap::SETTINGS_COPY;
use crate::settings::Settings;
use crate::{Api, Error, Host, Node, Result, Ssh, conceal, retry_ssh};

const PROOF: &str = "/etc/cctl/proof";
const JOIN: &str = "/etc/cctl/join.yaml";
/// The ConfigMap in kube-system that has a copy of the record's add-on revisions and inventory.
const ADDONS: &str = "cctl-addons";
/// A ConfigMap holds 1 MiB. A cluster with more objects than fit is attached without its inventory.
const LARGEST_INVENTORY: usize = 900_000;

/// The part of a node's user-data that the templates wrote.
#[derive(Default)]
pub struct UserData {
    pub public_keys: Vec<String>,
    files: BTreeMap<String, String>,
}

impl UserData {
    pub fn parse(text: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            path: String,
            content: String,
        }
        if text.starts_with("#cloud-config-archive") {
            return Self::parse(&serde_saphyr::from_str::<Vec<File>>(text).ok()?.first()?.content);
        }
        let mut config: Value = serde_saphyr::from_str(text).ok()?;
        let keys = config["users"][1].get("ssh_authorized_keys").or(config.get("ssh_authorized_keys"));
        let public_keys = keys.and_then(|keys| Vec::deserialize(keys).ok()).unwrap_or_default();
        let files =
            config.get_mut("write_files").and_then(|files| Vec::<File>::deserialize(files.take()).ok());
        Some(Self {
            public_keys,
            files: files.into_iter().flatten().map(|file| (file.path, file.content)).collect(),
        })
    }

    /// Only a node of Kubernetes has one.
    pub fn proof(&self) -> Option<&str> {
        self.files.get(PROOF).map(String::as_str)
    }

    /// The Kubernetes that it installs.
    pub fn version(&self) -> Option<&str> {
        self.files
            .get("/etc/cctl/settings")?
            .lines()
            .find_map(|line| line.strip_prefix("VERSION='v")?.strip_suffix('\''))
    }

    /// Whether it is from templates that leave the nodes' settings to cctl. Those of 0.1.0 do not.
    pub fn takes_settings(&self) -> bool {
        self.files.get("/etc/cctl/settings").is_some_and(|settings| settings.contains("GROUP_ID="))
    }

    /// The join token and the CA's hash.
    pub fn join_settings(&self) -> Option<(String, String)> {
        join_settings(self.files.get(JOIN)?)
    }
}

fn join_settings(configuration: &str) -> Option<(String, String)> {
    let settings = &serde_json::from_str::<Value>(configuration).ok()?["discovery"]["bootstrapToken"];
    Some((settings["token"].as_str()?.to_owned(), settings["caCertHashes"][0].as_str()?.to_owned()))
}

pub struct LiveKubernetes {
    pub ca_certificate: String,
    pub credentials: NodeCredentials,
    /// The control-plane nodes that answered.
    pub hosts: Vec<Host>,
    pub nodes: Vec<Node>,
    pub addons: Installed,
    pub inventory: Inventory,
    /// `None` if cctl 0.1.0 applied the cluster last.
    pub settings: Option<Settings>,
    pub backups: Option<BackupRecord>,
}

/// The secrets with which nodes vouch for their host keys, as far as the cloud shows them.
#[derive(Clone, Copy)]
pub struct Proofs<'a> {
    pub control_plane: Option<&'a str>,
    pub worker: Option<&'a str>,
}

impl LiveKubernetes {
    /// Without the control plane's proof, it trusts the first node that answers. `new_proof` is for a cluster
    /// that has no worker.
    pub async fn read(
        ssh: &Ssh,
        machines: &[(String, Ipv4Addr)],
        proofs: Proofs<'_>,
        new_proof: String,
    ) -> Result<Self> {
        let control_plane_proof = match proofs.control_plane {
            Some(proof) => proof.to_owned(),
            None => proof_of_any(ssh, machines).await?,
        };
        let proof = &control_plane_proof;
        let introduce = async |(name, address): &(String, Ipv4Addr)| {
            retry_ssh(async || ssh.introduce(name, *address, proof).await).await
        };
        let hosts = answered(join_all(machines.iter().map(introduce)).await)?;
        ssh.expect_at_endpoint(&hosts)?;

        let api = Api::new(ssh, hosts.clone());
        let nodes = api.nodes().await?;
        let all = nodes.iter().filter_map(|node| Some((node.name.clone(), node.address?)));
        let workers: Vec<_> =
            all.filter(|(_, address)| machines.iter().all(|(_, own)| own != address)).take(3).collect();
        let worker_proof = match proofs.worker {
            Some(proof) => proof.to_owned(),
            None if workers.is_empty() => new_proof,
            None => proof_of_any(ssh, &workers).await?,
        };
        let unreadable =
            || Error::failed(format!("cannot read {JOIN} on the control plane"), "try a newer cctl");
        let (first_token, ca_hash) =
            join_settings(&api.run(&format!("cat {JOIN}")).await?).ok_or_else(unreadable)?;
        let join_token = api.join_token().await?.unwrap_or(first_token);
        let credentials = NodeCredentials { ca_hash, join_token, control_plane_proof, worker_proof };
        conceal(&credentials, &ssh.secrets);
        let ca_certificate = api.run("cat /etc/kubernetes/pki/ca.crt").await?;
        let ((addons, inventory), settings) = (api.addon_revisions().await?, api.settings().await?);
        let backups = api.backup_record().await?;
        Ok(Self { ca_certificate, credentials, addons, inventory, settings, backups, hosts, nodes })
    }
}

async fn proof_of_any(ssh: &Ssh, machines: &[(String, Ipv4Addr)]) -> Result<String> {
    let read = async |(name, address): &(String, Ipv4Addr)| {
        retry_ssh(async || ssh.run(&ssh.trust(name, *address).await?, &format!("cat {PROOF}")).await).await
    };
    let proof = answered(join_all(machines.iter().map(read)).await)?.swap_remove(0);
    ssh.secrets.learn_with_base64(&proof);
    Ok(proof)
}

/// The answers, of which there is at least one. Only a node that is down may be left out.
fn answered<T>(outcomes: Vec<Result<T>>) -> Result<Vec<T>> {
    let (mut answers, mut down) = (Vec::new(), Error::ApiDown("the control plane has no machine".into()));
    for outcome in outcomes {
        match outcome {
            Ok(answer) => answers.push(answer),
            Err(error @ Error::Unreachable { .. }) => down = error,
            Err(error) => return Err(error),
        }
    }
    if answers.is_empty() { Err(down) } else { Ok(answers) }
}

impl Api<'_> {
    pub(crate) async fn keep_addon_revisions(&self, addons: &Installed, inventory: &Inventory) -> Result<()> {
        let metadata = json!({ "namespace": "kube-system", "name": ADDONS });
        let inventory = Some(json!(inventory).to_string()).filter(|text| text.len() <= LARGEST_INVENTORY);
        let data =
            json!({ "revisions": json!(addons).to_string(), "inventory": inventory.unwrap_or_default() });
        self.apply(&[json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data })])
            .await
    }

    async fn addon_revisions(&self) -> Result<(Installed, Inventory)> {
        let copies: Vec<Value> =
            self.list(&format!("configmaps -n kube-system --field-selector metadata.name={ADDONS}")).await?;
        let text = |key: &str| copies.first().and_then(|copy| copy["data"][key].as_str()).unwrap_or_default();
        Ok((
            serde_json::from_str(text("revisions")).unwrap_or_default(),
            serde_json::from_str(text("inventory")).unwrap_or_default(),
        ))
    }

    async fn settings(&self) -> Result<Option<Settings>> {
        let copies: Vec<Value> = self
            .list(&format!("configmaps -n kube-system --field-selector metadata.name={SETTINGS_COPY}"))
            .await?;
        let text = copies.first().and_then(|copy| copy["data"]["settings"].as_str());
        text.map(serde_json::from_str).transpose().map_err(|error| {
            Error::failed(format!("cannot read the ConfigMap {SETTINGS_COPY}: {error}"), "try a newer cctl")
        })
    }

    /// A node's own files keep the token that it joined with, which may have been replaced since.
    async fn join_token(&self) -> Result<Option<String>> {
        let secrets: Vec<Value> =
            self.list(&format!("secrets -n kube-system -l {}", crate::admission::LABEL)).await?;
        let part = |secret: &Value, key: &str| {
            Some(cctl_host::text(&BASE64_STANDARD.decode(secret["data"][key].as_str()?).ok()?).into_owned())
        };
        Ok(secrets.iter().find_map(|secret| {
            Some(format!("{}.{}", part(secret, "token-id")?, part(secret, "token-secret")?))
        }))
    }
}
