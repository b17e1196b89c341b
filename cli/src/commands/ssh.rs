//! `cctl ssh`.

use std::io::{self, IsTerminal};

use cctl_lifecycle::{Error, Kind, Result};
use clap::Args;
use serde_json::json;

use super::Report;
use crate::context::Context;
use crate::failure::exit_code;

#[derive(Args)]
pub struct Arguments {
    /// A name from `cctl status`, a private address, or GROUP-INDEX of the control plane
    node: String,
    /// A command for the node's shell, as with ssh. Its exit code is cctl's
    #[arg(last = true)]
    command: Vec<String>,
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        if context.terminal.is_json() {
            return Err(Error::new(
                Kind::Usage,
                "a session's output is no JSON document",
                "leave out -o json",
            ));
        }
        let (lifecycle, has_terminal) =
            (context.lifecycle()?, io::stdin().is_terminal() && io::stdout().is_terminal());
        let mut session = lifecycle.session(&self.node, &self.command, has_terminal).await?;
        context.terminal.clear();
        let ended = lifecycle.stop.unless_requested(session.command.kill_on_drop(true).status()).await?;
        let ended = ended.map_err(|error| {
            Error::new(Kind::Failed, format!("cannot run ssh: {error}"), "check its installation")
        })?;
        let code = cctl_host::unix::exit_code(ended);
        Ok(Report { exit_code: code.unwrap_or(exit_code(Kind::Failed)), ..Report::new("", json!({})) })
    }
}
