//! What the rotation of a key needs of the nodes and of the API.

use async_trait::async_trait;
use cctl_cloud::NodeId;
use cctl_kubernetes::keys::{Key, KeyKind, Keyring};

use crate::model::Result;

#[async_trait(?Send)]
pub trait KeyRotation {
    async fn keyring(&self, node: &NodeId, kind: KeyKind) -> Result<Keyring>;

    /// Has a node make a key like the one that it uses. It stores nothing.
    async fn new_key(&self, node: &NodeId, kind: KeyKind, generation: u32) -> Result<Key>;

    /// Writes a node's keys, and restarts its API server and its controller manager.
    async fn install_keys(&self, node: &NodeId, kind: KeyKind, keys: &[Key]) -> Result<()>;

    /// Returns once the key of this generation has encrypted every Secret.
    async fn reencrypt_secrets(&self, generation: u32) -> Result<()>;

    /// `NAMESPACE/NAME` of each Secret that holds a service account's token.
    async fn token_secrets(&self) -> Result<Vec<String>>;

    async fn reissue_token_secrets(&self) -> Result<()>;

    /// Has the kubelets give their pods new tokens. Returns the Nodes that it could not reach.
    async fn refresh_pod_tokens(&self) -> Result<Vec<String>>;
}
