//! `Configuration`, as KubeVela's terraform-controller has it in both of its versions.

use std::collections::BTreeMap;

use cctl_engine::Providers;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Reference, structural};

/// A Terraform module that the operator applies. It has exactly one of `hcl`, `JSON` and `remote`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[expect(dead_code, reason = "what a deletion needs is read from the bare spec, which may be faulty")]
pub struct ConfigurationSpec {
    /// The module, in HCL.
    pub hcl: Option<String>,
    /// The module, in Terraform's JSON.
    #[serde(rename = "JSON")]
    pub json: Option<String>,
    /// The URL of a git repository with the module.
    pub remote: Option<String>,
    /// The module's folder in the repository.
    pub path: Option<String>,
    /// What to check out. It is looked up again only when the spec changes.
    pub git_ref: Option<GitRef>,
    /// A Secret with `ssh-privatekey` and `known_hosts`, for the repository and for modules in git.
    pub git_credentials_secret_reference: Option<Reference>,
    /// The module's variables.
    pub variable: Option<Map<String, Value>>,
    /// More variables for the engine's environment.
    #[serde(rename = "JobEnv")]
    pub job_env: Option<Map<String, Value>>,
    /// Where the state is. By default, in a Secret in this namespace.
    pub backend: Option<BackendSpec>,
    /// The Provider with the credentials. Its name and its namespace are `default` unless they are given.
    pub provider_ref: Option<Reference>,
    /// Uses no Provider.
    #[serde(default)]
    pub inline_credentials: bool,
    /// A region in place of the Provider's.
    pub custom_region: Option<String>,
    /// The earlier name of `customRegion`.
    pub region: Option<String>,
    /// The Secret that gets all outputs. Its namespace is `default` unless it is given.
    pub write_connection_secret_to_ref: Option<Reference>,
    /// With `false`, the resources and the state outlive this object.
    pub delete_resource: Option<bool>,
    /// Lets this object go even if the destroy fails or cannot start. The state is then kept.
    pub force_delete: Option<bool>,
    /// A Secret with `credentials.tfrc.json`, for private registries.
    pub terraform_credentials_secret_reference: Option<Reference>,
    /// A ConfigMap with `.terraformrc`, in place of the engine's own settings.
    #[serde(rename = "terraformRCConfigMapReference")]
    pub terraform_rc_config_map_reference: Option<Reference>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct GitRef {
    pub branch: Option<String>,
    /// It wins over `branch`.
    pub tag: Option<String>,
    /// A commit's id. It wins over both.
    pub commit: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BackendSpec {
    /// The end of the default backend's Secret's name, in place of this object's name.
    pub secret_suffix: Option<String>,
    /// The default backend is always the cluster that the run is in, so this can only be `true`.
    pub in_cluster_config: Option<bool>,
    /// A `backend "kubernetes"` or `backend "s3"` block, with the same settings as the two fields.
    pub inline: Option<String>,
    /// `kubernetes` or `s3`: which of the two fields holds.
    pub backend_type: Option<String>,
    pub kubernetes: Option<KubernetesBackend>,
    pub s3: Option<S3Backend>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    Kubernetes(KubernetesBackend),
    S3(S3Backend),
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KubernetesBackend {
    pub secret_suffix: String,
    /// By default this object's own.
    pub namespace: Option<String>,
    /// It can only be `true`.
    pub in_cluster_config: Option<bool>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct S3Backend {
    pub bucket: String,
    pub key: String,
    /// By default that of the credentials.
    pub region: Option<String>,
}

impl KubernetesBackend {
    /// With the suffix for a name.
    pub fn place(&self) -> Reference {
        Reference { name: self.secret_suffix.clone(), namespace: self.namespace.clone() }
    }
}

impl Backend {
    pub fn for_engine(&self) -> cctl_engine::Backend {
        let (kind, mut settings) = match self {
            Self::Kubernetes(own) => ("kubernetes", json!(own)),
            Self::S3(own) => ("s3", json!(own)),
        };
        if kind == "s3" {
            settings["use_lockfile"] = true.into();
        }
        cctl_engine::Backend { kind, settings: settings.as_object().cloned().unwrap_or_default() }
    }
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ConfigurationFacts {
    /// How the resources are, in terraform-controller's words.
    pub apply: Progress,
    /// How their removal goes.
    pub destroy: Option<Progress>,
    /// How many resources the state holds.
    pub resources: usize,
    /// The state's id. A state with another one is not used while there are resources.
    pub lineage: Option<String>,
    /// The commit that was last applied.
    pub commit: Option<String>,
    /// The providers' versions. They stay until the module no longer allows them.
    #[schemars(with = "BTreeMap<String, String>")]
    pub providers: Providers,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Progress {
    pub state: Option<String>,
    pub message: Option<String>,
    /// The region that the run was given.
    pub region: Option<String>,
    /// The outputs that are not sensitive. One that is no text is written as JSON.
    pub outputs: Option<BTreeMap<String, Output>>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Output {
    pub value: String,
}

pub fn schema() -> [Value; 2] {
    [structural::of::<ConfigurationSpec>(), structural::status_with::<ConfigurationFacts>()]
}
