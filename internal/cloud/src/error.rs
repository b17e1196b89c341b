//! What can go wrong in asking a cloud.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What the user asked for cannot work on this target.
    #[error("{message}")]
    Unfit { message: String, hint: String },
    #[error("no valid credential sources found: {0}")]
    Credentials(String),
    #[error("{call} failed: {reason}")]
    Call {
        call: String,
        reason: String,
        /// Waiting may help: the cloud is throttling or unreachable, or the resource is in use.
        passing: bool,
    },
    #[error(transparent)]
    Variables(#[from] cctl_engine::Error),
}

impl Error {
    pub(crate) fn unfit(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Unfit { message: message.into(), hint: hint.into() }
    }

    pub fn is_passing(&self) -> bool {
        matches!(self, Self::Call { passing: true, .. })
    }
}

/// An error with all that led to it, since an HTTP client's own words name no cause.
pub(crate) fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let chain: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(ToString::to_string).collect();
    chain.join(": ")
}
