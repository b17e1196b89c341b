//! A node's taint, which a config writes as kubectl does.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Taint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub effect: String,
}

impl Taint {
    pub(crate) const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane:NoSchedule";

    /// `KEY=VALUE:EFFECT`, or `KEY:EFFECT`. The config's rules judge the parts.
    pub(crate) fn new(text: &str) -> Self {
        let (pair, effect) = text.rsplit_once(':').unwrap_or((text, ""));
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        Self { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() }
    }

    /// Whether it keeps ordinary pods away.
    pub fn repels(&self) -> bool {
        self.effect != "PreferNoSchedule"
    }
}

impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { key, value, effect } = self;
        write!(f, "{key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
    }
}
