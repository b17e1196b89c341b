//! `cctl upgrade` and `cctl iam upgrade`.

use cctl_engine::Address;
use cctl_lifecycle::{Approval, Converged, Mode, NodeOptions, Operation, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::Report;
use super::create::TimeLimit;
use crate::context::Context;
use crate::failure::CHANGES_PENDING;
use crate::render::{self, paint};

#[derive(Subcommand)]
pub enum Command<Flags: Args> {
    /// Show what would change, and change nothing
    Check {
        /// Exit with 3 if there are changes
        #[arg(long)]
        exit_code: bool,
    },
    /// Show what will change, ask, and apply exactly that
    Apply(Flags),
}

#[derive(Args)]
pub struct ClusterFlags {
    #[command(flatten)]
    permits: Permits,
    #[command(flatten)]
    time_limit: TimeLimit,
    /// Give new nodes another join token, and refuse the old one
    #[arg(long)]
    rotate_join_token: bool,
    /// Give this control-plane node, as GROUP-INDEX, a new machine. May be repeated
    #[arg(long, value_name = "NODE")]
    replace: Vec<String>,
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

impl Command<ClusterFlags> {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let lifecycle = context.lifecycle()?;
        Ok(match self {
            Self::Check { exit_code } => report(
                lifecycle.upgrade(Mode::Check, Approval::default(), NodeOptions::default()).await?,
                exit_code,
            ),
            Self::Apply(ClusterFlags { permits, time_limit, rotate_join_token, replace }) => {
                let nodes = NodeOptions { rotate_join_token, replace, ..time_limit.options() };
                report(
                    lifecycle
                        .upgrade(
                            Mode::Apply,
                            Approval { allow_destroy: permits.addresses(), plan_file: None },
                            nodes,
                        )
                        .await?,
                    false,
                )
            }
        })
    }
}

impl Command<Permits> {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let lifecycle = context.lifecycle()?;
        Ok(match self {
            Self::Check { exit_code } => {
                report(lifecycle.upgrade_iam(Mode::Check, Approval::default()).await?, exit_code)
            }
            Self::Apply(permits) => report(
                lifecycle
                    .upgrade_iam(
                        Mode::Apply,
                        Approval { allow_destroy: permits.addresses(), plan_file: None },
                    )
                    .await?,
                false,
            ),
        })
    }
}

fn report(upgraded: Converged, wants_code: bool) -> Report {
    let (diff, apply) = (&upgraded.proposal.diff, Operation::Upgrade.command(upgraded.proposal.stack));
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
    Report { exit_code: if pending && wants_code { CHANGES_PENDING } else { 0 }, ..Report::new(text, json) }
}
