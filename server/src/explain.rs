//! An error as a log, a status or a termination message has it.

use std::fmt;

use cctl_engine::{Diagnostic, Error as EngineError};
use cctl_lifecycle::Error as LifecycleError;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// The cause and, where one is known, the next step. It holds no secret.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    /// For a condition, if the failed action's own says too little.
    pub reason: Option<&'static str>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), reason: None }
    }

    pub fn because(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    /// For `map_err`: gives this reason to a failure that has none.
    pub fn or_because(reason: &'static str) -> impl FnOnce(Self) -> Self {
        move |failure| Self { reason: failure.reason.or(Some(reason)), ..failure }
    }

    /// For `map_err`: says what could not be done.
    pub fn api(work: impl fmt::Display) -> impl FnOnce(kube::Error) -> Self {
        move |error| match error {
            kube::Error::Api(status) => Self::new(format!("cannot {work}: {}", status.message)),
            other => Self::new(format!("cannot {work}: {other}")),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<EngineError> for Failure {
    fn from(error: EngineError) -> Self {
        Self::new(engine_text(&error))
    }
}

impl From<cctl_resource::Fault> for Failure {
    fn from(fault: cctl_resource::Fault) -> Self {
        Self::new(fault.to_string()).because("InvalidSpec")
    }
}

impl From<LifecycleError> for Failure {
    fn from(error: LifecycleError) -> Self {
        Self::new(lifecycle_text(&error))
    }
}

fn engine_text(error: &EngineError) -> String {
    let EngineError::Failed(failure) = error else { return error.to_string() };
    failure.diagnostics.iter().fold(error.to_string(), |text, one| text + "\n\n" + &diagnostic_text(one))
}

/// Gardener looks for the lines that start with `Error: `.
fn diagnostic_text(diagnostic: &Diagnostic) -> String {
    let resource = diagnostic.address.as_ref().map(|address| format!("with {address}"));
    let place: Vec<_> = resource.into_iter().chain(diagnostic.place().map(|at| format!("on {at}"))).collect();
    let lines = [&format!("Error: {}", diagnostic.summary), &place.join(", "), &diagnostic.detail];
    lines.into_iter().filter(|line| !line.is_empty()).map(String::as_str).collect::<Vec<_>>().join("\n")
}

fn lifecycle_text(error: &LifecycleError) -> String {
    let details: String = match error {
        LifecycleError::Engine(error) => return engine_text(error),
        LifecycleError::Unfinished(unfinished) => return lifecycle_text(&unfinished.cause),
        LifecycleError::Kubernetes(
            cctl_kubernetes::Error::Stuck { troubles, .. }
            | cctl_kubernetes::Error::ChartFailed { troubles, .. },
        ) => troubles.iter().map(|one| format!("\n{}: {}", one.subject, one.reason)).collect(),
        LifecycleError::Kubernetes(cctl_kubernetes::Error::SettingsRejected(troubles)) => troubles
            .iter()
            .map(|one| format!("\n{}: {}\n{}", one.subject, one.reason, one.log.join("\n")))
            .collect(),
        LifecycleError::VolumesAtRisk(threats) => {
            threats.iter().map(|threat| format!("\n{}: {}", threat.address, threat.loss)).collect()
        }
        _ => String::new(),
    };
    let next = error.hint().and_then(|hint| Some(format!("\nnext: {}", hint.for_server()?)));
    format!("{error}{details}{}", next.unwrap_or_default())
}

/// The start of a text, for a field that takes this many bytes.
pub fn shortened(text: &str, bytes: usize) -> String {
    match text.len() > bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(bytes - '…'.len_utf8())]),
        false => text.to_owned(),
    }
}
