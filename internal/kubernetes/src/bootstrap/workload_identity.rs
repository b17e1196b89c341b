//! Letting the pods of the config's service accounts log in to the cloud.

use cctl_cloud::Identity;
use cctl_cloud::federation::Federation;
use cctl_engine::State;

use super::Bootstrap;
use crate::{Api, Result};

impl Bootstrap<'_> {
    /// The keys come first, so that no pod gets a token that the cloud cannot verify.
    pub async fn configure_workload_identity(
        &self,
        api: &Api<'_>,
        cloud: &dyn Federation,
        identity: &Identity,
        state: &State,
    ) -> Result<()> {
        let mut logins = Vec::new();
        if self.config.kubernetes.iter().any(|kubernetes| !kubernetes.service_accounts.is_empty()) {
            let keys = self.retry(async || api.signing_keys().await).await?;
            self.retry(async || Ok(cloud.publish(identity, state, keys.trim()).await?)).await?;
            logins = cloud.logins(state)?;
        }
        self.retry(async || api.apply_logins(&logins).await).await
    }
}
