//! The status of an object that has runs. It is all that the operator remembers.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Reference;

/// What the operator has done and found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Status {
    /// The generation that the conditions are about.
    pub observed_generation: Option<i64>,
    /// The last generation that was applied to the end.
    pub applied_generation: Option<i64>,
    /// Ready, Reconciling and Drifted.
    pub conditions: Vec<Condition>,
    /// The plan that waits for approval.
    pub plan: Option<HeldPlan>,
    /// The run that is under way.
    pub run: Option<Run>,
    /// The last attempt, which may have failed before it had a Job.
    pub last_run: Option<Run>,
    /// How many runs have had a Job.
    pub runs: u64,
    /// How many runs have applied a plan.
    pub applies: u64,
    /// How many attempts in a row have failed.
    pub failures: u32,
    /// The runs that nobody has seen end. Their locks are not released unasked.
    pub unconfirmed_runs: Vec<u64>,
    /// Where the state is.
    pub backend: Option<String>,
    /// The Secret with the outputs or the kubeconfig.
    pub secret: Option<Reference>,
    /// After a destroy, whether the backend still records something, such as kept volumes.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_state: bool,
    #[serde(flatten)]
    #[schemars(skip)]
    pub own: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub observed_generation: Option<i64>,
    #[schemars(with = "String")]
    pub last_transition_time: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// What it is to do.
    pub action: Action,
    /// Whether it may apply an approved plan.
    pub is_approved: bool,
    /// The object's generation when it began.
    pub generation: i64,
    /// A digest of that generation, the annotations and what the spec refers to. A new one starts a run at once.
    pub trigger: String,
    /// The name of its Job.
    pub job: Option<String>,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    #[schemars(with = "Option<String>")]
    pub ended_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    // The spec has changed.
    Apply,
    // Look for drift.
    Check,
    // Look for drift, and undo it if that destroys nothing.
    Correct,
    Destroy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Outcome {
    Applied,
    InSync,
    Held,
    Destroyed,
    #[default]
    Failed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HeldPlan {
    /// The value of the annotation `cctl.dev/approve` that applies exactly this plan.
    pub id: String,
    /// How many resources it creates, updates, replaces and deletes.
    pub summary: String,
    /// The first hundred changes, those that destroy first. The Job's log has all.
    pub changes: Vec<String>,
    /// The addresses of the precious resources that it destroys.
    pub guarded: Vec<String>,
}

impl Status {
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind)
    }

    /// `holds` is `None` if it is unknown.
    pub fn set(&mut self, kind: &str, holds: Option<bool>, reason: &str, message: &str) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let since =
            self.condition(kind).filter(|old| old.status == status).map(|old| old.last_transition_time);
        let new = Condition {
            r#type: kind.to_owned(),
            status: status.to_owned(),
            reason: reason.to_owned(),
            message: message.to_owned(),
            observed_generation: self.observed_generation,
            last_transition_time: since.unwrap_or_else(now),
        };
        match self.conditions.iter_mut().find(|old| old.r#type == kind) {
            Some(old) => *old = new,
            None => self.conditions.push(new),
        }
    }

    /// The fields that are the kind's own.
    pub fn facts<T: serde::de::DeserializeOwned>(&self) -> crate::explain::Result<T> {
        super::parse("status", &Value::Object(self.own.clone()))
    }
}

/// In whole seconds, as Kubernetes has its times.
fn now() -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).expect("it is in range")
}
