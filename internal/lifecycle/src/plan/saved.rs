//! What a saved plan holds.
//!
//! It is not the engine's plan, which holds the state's secrets and covers only one stage of a roll. It
//! says what was shown and what that was made from. An apply plans again, and compares.

use std::collections::BTreeMap;

use cctl_cloud::{Identity, Stack};
use cctl_config::Config;
use cctl_engine::{Providers, Source};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{PlanInputs, Proposal, edits};
use crate::model::Inputs;

pub(crate) const KIND: &str = "cctl-plan";
pub(crate) const FORMAT: u64 = 1;

/// SHA-256 digests, by the name of what each is of.
pub(crate) type Digests = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SavedPlan {
    kind: String,
    version: u64,
    pub(crate) cctl: String,
    pub(crate) stack: Stack,
    pub(crate) identity: Identity,
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    pub(crate) rotate_join_token: bool,
    #[serde(default)]
    pub(crate) upgrade_images: bool,
    pub(crate) replace: Vec<String>,
    pub(crate) providers: Providers,
    /// As `-o json` has it, so with its secrets masked. It names the revision of each add-on that is due.
    pub(crate) plan: Value,
    pub(crate) config: Digests,
    /// Of what the variables take from the cloud and from the other stack.
    pub(crate) lookups: Digests,
    pub(crate) templates: Digests,
}

impl SavedPlan {
    pub(crate) fn new(
        config: Option<&Config>,
        inputs: &PlanInputs,
        source: &Source,
        proposal: &Proposal,
    ) -> Self {
        let PlanInputs { goal, state, nodes, .. } = inputs;
        // A check may not reach the cluster, so what only the cluster knows makes no plan stale.
        let mut proposal = proposal.clone();
        proposal.diff.volumes.clear();
        proposal.diff.objects.clear();
        let lookups = match &goal.inputs {
            Inputs::Cluster(cluster) => {
                json!({ "pins": cluster.pins, "identities": cluster.node_identities })
            }
            Inputs::Iam { options, .. } => json!({ "options": options }),
        };
        let templates =
            source.templates.iter().map(|(path, content)| (path.display().to_string(), digest(content)));
        Self {
            kind: KIND.to_owned(),
            version: FORMAT,
            cctl: env!("CARGO_PKG_VERSION").to_owned(),
            stack: proposal.stack,
            identity: proposal.identity.clone(),
            lineage: state.lineage.clone(),
            serial: state.serial,
            rotate_join_token: nodes.rotate_join_token,
            upgrade_images: nodes.upgrade_images,
            replace: nodes.replace.clone(),
            providers: goal.providers.clone(),
            plan: json!(proposal),
            config: config_digests(config, proposal.stack),
            lookups: digests(&lookups),
            templates: templates.collect(),
        }
    }
}

/// Digests of the keys that a stack's plan depends on.
pub(crate) fn config_digests(config: Option<&Config>, stack: Stack) -> Digests {
    let config = json!(config);
    match stack {
        Stack::Cluster => digests(&config),
        Stack::Iam => digests(&json!({ "tags": config["tags"], "state": config["state"] })),
    }
}

fn digests(value: &Value) -> Digests {
    edits::leaves("", value).into_iter().map(|(key, value)| (key, digest(value.to_string()))).collect()
}

fn digest(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}
