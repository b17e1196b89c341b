//! `providers schema`.

use super::{Call, Kind};
use crate::{Engine, Module, Result};

impl Engine {
    /// Those of an initialised module's providers, as JSON.
    pub async fn provider_schemas(&self, module: &Module) -> Result<Vec<u8>> {
        Call::new(self, module, "providers schema", Kind::Work).arg("-no-color").arg("-json").output().await
    }
}
