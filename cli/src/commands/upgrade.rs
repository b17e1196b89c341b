//! `cctl upgrade` and `cctl iam upgrade`.

use cctl_cloud::Stack;
use cctl_engine::Address;
use cctl_lifecycle::{Mode, Operation, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::Report;
use crate::context::Context;
use crate::failure::CHANGES_PENDING;
use crate::render::{self, paint};

#[derive(Subcommand)]
pub enum Command {
    /// Show what would change, and change nothing
    Check {
        /// Exit with 3 if there are changes
        #[arg(long)]
        exit_code: bool,
    },
    /// Show what will change, ask, and apply exactly that
    Apply(Permits),
}

#[derive(Args)]
pub struct Permits {
    /// Let the plan delete or replace this precious resource. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    allow_destroy: Vec<String>,
}

impl Permits {
    pub fn addresses(self) -> Vec<Address> {
        self.allow_destroy.into_iter().map(Address::new).collect()
    }
}

impl Command {
    pub async fn run(self, context: &Context, stack: Stack) -> Result<Report> {
        let (mode, wants_code, permits) = match self {
            Self::Check { exit_code } => (Mode::Check, exit_code, Vec::new()),
            Self::Apply(permits) => (Mode::Apply, false, permits.addresses()),
        };
        let lifecycle = context.lifecycle()?;
        let upgraded = match stack {
            Stack::Cluster => lifecycle.upgrade(mode, &permits).await?,
            Stack::Iam => lifecycle.upgrade_iam(mode, &permits).await?,
        };
        let (diff, apply) = (&upgraded.proposal.diff, Operation::Upgrade.command(stack));
        let pending = !upgraded.applied && !diff.is_empty();
        let text = match (pending, diff.threats().is_empty()) {
            _ if upgraded.applied => {
                format!("{} {}.\n", paint::good("Upgraded"), upgraded.proposal.identity.full_name())
            }
            (false, _) => "No changes.\n".to_owned(),
            (true, true) => format!("`{apply}` applies this.\n"),
            (true, false) => {
                format!("`{apply}` will refuse this, unless --allow-destroy names each precious resource.\n")
            }
        };
        let json = json!({ "applied": upgraded.applied, "changesPending": pending, "outputs": render::outputs_json(&upgraded.state) });
        Ok(Report {
            exit_code: if pending && wants_code { CHANGES_PENDING } else { 0 },
            ..Report::new(text, json)
        })
    }
}
