//! A remote state backend of the engine's own.

use serde_json::{Map, Value};

use crate::{Version, tfvars};

/// The settings of a `backend` block. They hold no credentials: those come from the environment.
#[derive(Clone, Debug, PartialEq)]
pub struct Backend {
    pub kind: &'static str,
    pub settings: Map<String, Value>,
}

impl Backend {
    pub(crate) fn to_hcl(&self) -> String {
        let backend = hcl::Block::builder("backend")
            .add_label(self.kind)
            .add_attributes(tfvars::attributes(&self.settings))
            .build();
        tfvars::format(&hcl::Block::builder("terraform").add_block(backend).build())
    }

    /// A feature that the lowest supported engines lack, and the version that brought it to both.
    pub(crate) fn requirement(&self) -> Option<(&'static str, Version)> {
        self.settings.contains_key("use_lockfile").then_some(("state in S3", Version(1, 10, 0)))
    }
}
