//! An error or warning from the engine or a provider.

use serde::{Deserialize, Serialize};

use crate::{Address, Secrets};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    #[serde(other)]
    Warning,
}

/// The engine's `snippet` is left out, because it quotes the values of variables.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Diagnostic {
    pub severity: Severity,
    pub summary: String,
    #[serde(default)]
    pub detail: String,
    #[serde(default)]
    pub address: Option<Address>,
    #[serde(default, skip_serializing)]
    pub(crate) range: Option<Range>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Range {
    pub filename: String,
    pub start: Position,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub(crate) struct Position {
    pub line: usize,
}

impl Diagnostic {
    /// Whether `init` could not get a provider.
    pub fn lacks_a_provider(&self) -> bool {
        ["Failed to query available provider", "Failed to resolve provider", "Failed to install provider"]
            .iter()
            .any(|start| self.summary.starts_with(start))
    }

    /// For the commands that report in plain text.
    pub(crate) fn from_text(text: &str) -> Self {
        // What precedes the error is a warning, such as that of a missing CLI configuration file.
        let text = text.split_once("Error: ").map_or(text, |(_, error)| error).trim();
        let (summary, detail) = text.split_once('\n').unwrap_or((text, ""));
        Self {
            severity: Severity::Error,
            summary: summary.trim().to_owned(),
            detail: detail.trim().to_owned(),
            address: None,
            range: None,
        }
    }

    pub(crate) fn masked(mut self, secrets: &Secrets) -> Self {
        self.summary = secrets.mask(&self.summary);
        self.detail = secrets.mask(&self.detail);
        self
    }

    /// For example `main.tf line 3`.
    pub fn place(&self) -> Option<String> {
        self.range.as_ref().map(|range| format!("{} line {}", range.filename, range.start.line))
    }

    /// Takes its place away, and returns the line if that is in this file.
    pub fn take_line_in(&mut self, file: &str) -> Option<usize> {
        self.range.take().filter(|range| range.filename == file).map(|range| range.start.line)
    }

    pub fn text(&self) -> String {
        format!("{}\n{}", self.summary, self.detail)
    }
}
