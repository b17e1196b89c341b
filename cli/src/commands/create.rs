//! `cctl create`.

use cctl_cloud::Stack;
use cctl_lifecycle::{Converged, CreateOptions, Mode, Operation, Result};
use clap::Args;
use serde_json::json;

use super::Report;
use super::upgrade::Permits;
use crate::context::Context;
use crate::render::{self, paint};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    /// Show the plan, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// If the creation fails, remove what it made
    #[arg(long)]
    rollback_on_failure: bool,
    #[command(flatten)]
    permits: Permits,
}

impl Arguments {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let options = self.options();
        Ok(report(Stack::Cluster, options.mode, context.lifecycle()?.create(&options).await?))
    }

    pub fn options(self) -> CreateOptions {
        let mode = if self.dry_run { Mode::Check } else { Mode::Apply };
        CreateOptions {
            mode,
            rollback_on_failure: self.rollback_on_failure,
            allow_destroy: self.permits.addresses(),
        }
    }
}

pub fn report(stack: Stack, mode: Mode, created: Option<Converged>) -> Report {
    let Some(Converged { proposal, state, applied }) = created else {
        let subject = if stack == Stack::Cluster { "The cluster exists" } else { "The identities exist" };
        let text = format!(
            "{subject} already, so nothing was done. `{}` applies changes.\n",
            Operation::Upgrade.command(stack)
        );
        return Report::new(text, json!({ "applied": false }));
    };
    if mode == Mode::Check {
        return Report::new("This was a dry run, so nothing was changed.\n", json!({ "applied": false }));
    }
    let (outputs, done) = (render::outputs_json(&state), paint::good("Created"));
    let text = match (stack, outputs.get("endpoint")) {
        (Stack::Cluster, Some(endpoint)) => format!(
            "{done} {}. Its endpoint is {}.\n",
            proposal.identity.full_name(),
            render::value_text(endpoint)
        ),
        _ => format!("{done} {}.\n{}", proposal.identity.full_name(), render::outputs_text(&state)),
    };
    Report::new(text, json!({ "applied": applied, "outputs": outputs }))
}
