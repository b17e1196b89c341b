//! Something precious that a run would destroy.

use cctl_engine::{Action, Address};
use serde_json::{Value, json};

use super::Edit;

#[derive(Clone, Debug)]
pub struct Threat {
    pub address: Address,
    pub action: Action,
    /// What would be lost.
    pub loss: &'static str,
    /// The attributes that force a replacement.
    pub forced_by: Vec<String>,
    pub cause: Cause,
    /// The keys of a group that goes and of one like it that comes, which may be meant as a rename.
    pub rename: Option<(String, String)>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Edits(Vec<Edit>),
    /// These attributes were changed outside cctl.
    Drift(Vec<String>),
    /// What exists, and is being adopted, is not what the templates describe.
    Adoption,
    /// `--replace` names its node.
    Request,
    /// It refers to another resource, which is made anew.
    Dependency,
    /// A volume depends on this node, which goes. `claim` is the one that has the volume.
    Node {
        node: String,
        claim: String,
    },
    /// The add-on of this name no longer has it, or is removed.
    Addon(String),
    /// It is one of the user's own, and may exist already although the state lacks it.
    LostState,
    /// The templates, the user's own files, an edit of the state, or a run that did not finish.
    Other,
}

impl Threat {
    pub fn to_json(&self) -> Value {
        let (cause, edits) = match &self.cause {
            Cause::Edits(edits) => ("edit", edits.as_slice()),
            Cause::Drift(_) => ("drift", &[][..]),
            Cause::Adoption => ("adoption", &[][..]),
            Cause::Request => ("request", &[][..]),
            Cause::Dependency => ("dependency", &[][..]),
            Cause::Node { .. } => ("node", &[][..]),
            Cause::Addon(_) => ("addon", &[][..]),
            Cause::LostState => ("lostState", &[][..]),
            Cause::Other => ("other", &[][..]),
        };
        json!({
            "address": self.address,
            "action": self.action,
            "loss": self.loss,
            "forcedBy": self.forced_by,
            "cause": cause,
            "keys": edits.iter().map(Edit::key).collect::<Value>(),
            "rename": self.rename.as_ref().map(|(from, to)| json!({ "from": from, "to": to })),
        })
    }
}
