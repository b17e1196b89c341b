//! The engine's own lock on a state, which covers one call.

use std::fmt;

use jiff::Timestamp;

use crate::Diagnostic;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateLock {
    pub id: String,
    /// `user@host`.
    pub who: String,
    /// By the holder's clock.
    pub created: Option<Timestamp>,
}

impl StateLock {
    /// The engine names a lock's holder only in the text of an error.
    pub(crate) fn from_diagnostic(diagnostic: &Diagnostic) -> Option<Self> {
        let text = diagnostic.text();
        let (_, info) = text.split_once("Lock Info:")?;
        let field = |name| info.lines().find_map(|line| line.trim().strip_prefix(name)).map(str::trim);
        let created = field("Created:").and_then(|time| time.strip_suffix(" +0000 UTC"));
        let id = field("ID:")?;
        // With the `http` backend, Terraform describes the lock that it asked for. Of the one that
        // is held, it gives only the id.
        let held = text.split_once("ID=").and_then(|(_, rest)| rest.split_whitespace().next());
        Some(match held.filter(|held| *held != id) {
            Some(held) => Self { id: held.to_owned(), who: "an unknown user".to_owned(), created: None },
            None => Self {
                id: id.to_owned(),
                who: field("Who:")?.to_owned(),
                created: created.and_then(|time| format!("{time}Z").parse().ok()),
            },
        })
    }

    pub fn host(&self) -> &str {
        self.who.rsplit('@').next().unwrap_or_default()
    }
}

impl fmt::Display for StateLock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "an engine run of {}", self.who)?;
        self.created.map_or(Ok(()), |created| write!(f, " since {created:.0}"))
    }
}
