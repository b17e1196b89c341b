//! What can go wrong with nodes and with the cluster.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The user's input cannot work.
    #[error("{message}")]
    Unfit { message: String, hint: String },
    #[error("{message}")]
    Failed { message: String, hint: String },
    #[error(transparent)]
    Cloud(#[from] cctl_cloud::Error),
    #[error(transparent)]
    Engine(#[from] cctl_engine::Error),
}

impl Error {
    pub fn unfit(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Unfit { message: message.into(), hint: hint.into() }
    }

    pub fn failed(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Failed { message: message.into(), hint: hint.into() }
    }
}
