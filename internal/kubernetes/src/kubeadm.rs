//! kubeadm's configuration, as the templates write it for the node that starts the cluster.

use cctl_error::Hint;
use serde_json::{Value, json};

use crate::machine::Files;
use crate::script::emit;
use crate::{Error, Result};

pub(crate) const FILE: &str = "/etc/cctl/init.yaml";

pub(crate) struct Kubeadm {
    documents: Vec<Value>,
}

impl Kubeadm {
    pub fn new(documents: Vec<Value>) -> Self {
        Self { documents }
    }

    pub fn read(files: &Files) -> Result<Self> {
        let documents = files.get(FILE).and_then(|text| serde_saphyr::from_multiple(text).ok());
        let unreadable = || {
            Error::failed("the state lacks kubeadm's configuration", Hint::cli("run `cctl upgrade apply`"))
        };
        documents.map(|documents| Self { documents }).ok_or_else(unreadable)
    }

    pub fn document(&self, kind: &str) -> Value {
        self.documents.iter().find(|document| document["kind"] == kind).cloned().unwrap_or_default()
    }

    pub fn cluster(&self) -> Value {
        self.document("ClusterConfiguration")
    }

    pub fn text(&self) -> String {
        self.documents.iter().map(|document| format!("---\n{document}\n")).collect()
    }

    /// The ClusterConfiguration, with `@cctl-version` for a script to fill in.
    pub fn cluster_for_any_version(&self) -> String {
        let mut cluster = self.cluster();
        cluster["kubernetesVersion"] = "@cctl-version".into();
        cluster.to_string()
    }

    /// The whole text, in which `cctl-settings` also fills in the version and the patches' folder.
    pub fn for_running_node(&self) -> String {
        let mut documents = self.documents.clone();
        for document in &mut documents {
            if document["kind"] == "InitConfiguration" {
                document["patches"] = json!({ "directory": "@cctl-patches" });
            } else if document["kind"] == "ClusterConfiguration" {
                document["kubernetesVersion"] = "@cctl-version".into();
            }
        }
        Self { documents }.text()
    }

    /// What `kubeadm init` has decided for good.
    pub fn fixed_settings(&self) -> Value {
        let cluster = self.cluster();
        let keys = [
            "kubernetesVersion",
            "controlPlaneEndpoint",
            "networking",
            "encryptionAlgorithm",
            "caCertificateValidityPeriod",
        ];
        let registration = &self.document("InitConfiguration")["nodeRegistration"];
        json!([keys.map(|key| &cluster[key]), self.etcd_folder(), registration])
    }

    pub fn etcd_folder(&self) -> String {
        self.cluster()["etcd"]["local"]["dataDir"].as_str().unwrap_or("/var/lib/etcd").to_owned()
    }

    /// The load balancer's name, which the templates put first, and the one at which nodes reach it.
    pub fn endpoint_names(&self) -> Vec<String> {
        let cluster = self.cluster();
        let internal =
            cluster["controlPlaneEndpoint"].as_str().and_then(|endpoint| endpoint.strip_suffix(":6443"));
        let mut names =
            Vec::from_iter(cluster["apiServer"]["certSANs"][0].as_str().into_iter().chain(internal));
        names.dedup();
        names.into_iter().map(str::to_owned).collect()
    }

    pub fn pod_range(&self) -> String {
        self.cluster()["networking"]["podSubnet"].as_str().unwrap_or_default().to_owned()
    }

    /// Defines `configured ARGUMENT...`: kubeadm with the cluster's settings, so that it asks no API
    /// for them. The version is the node's own, since it may be behind.
    pub fn command(&self) -> String {
        format!(
            "configured() {{ {} | sed \"s/@cctl-version/$(kubeadm version -o short)/\" | kubeadm \"$@\" --config /dev/stdin; }}\n",
            emit(&self.cluster_for_any_version())
        )
    }

    /// The files with which `kubeadm init` takes over the data that it finds.
    pub fn for_existing_data(&self, files: &Files) -> Files {
        let check = format!("DirAvailable-{}", self.etcd_folder().replace('/', "-"));
        let text = |document: &Value| {
            let mut document = document.clone();
            if document["kind"] == "InitConfiguration" {
                document["nodeRegistration"]["ignorePreflightErrors"] = json!([check]);
            }
            format!("---\n{document}\n")
        };
        files
            .clone()
            .into_iter()
            .chain([(FILE.to_owned(), self.documents.iter().map(text).collect())])
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_check_of_the_configured_folder_is_waived() {
        let text = "kind: InitConfiguration\nnodeRegistration: { name: a }\n---\n\
                    kind: ClusterConfiguration\netcd: { local: { dataDir: /data/etcd } }\n";
        let files = Files::from([(FILE.to_owned(), text.to_owned())]);
        let before = Kubeadm::read(&files).unwrap();
        let after = Kubeadm::read(&before.for_existing_data(&files)).unwrap();
        let registration = json!({ "name": "a", "ignorePreflightErrors": ["DirAvailable--data-etcd"] });
        assert_eq!(after.documents[0]["nodeRegistration"], registration);
        assert_eq!(after.documents[1..], before.documents[1..]);
    }
}
