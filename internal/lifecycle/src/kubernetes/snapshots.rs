//! The snapshots that cctl keeps in the workspace.

use cctl_kubernetes::Api;

use crate::Result;
use crate::run::Run;

impl Run<'_> {
    /// Takes a snapshot before the control plane changes, and says where it is.
    #[expect(dead_code)]
    pub(crate) async fn keep_snapshot(&self, _api: &Api<'_>) -> Result<()> {
        Ok(())
    }
}
