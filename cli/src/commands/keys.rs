//! `cctl keys`.

use cctl_kubernetes::keys::KeyKind;
use cctl_lifecycle::Result;
use cctl_lifecycle::ops::{self, RotateOptions};
use clap::Subcommand;
use serde_json::json;

use super::Report;
use super::create::TimeLimit;
use crate::context::Context;
use crate::render::paint;

#[derive(Subcommand)]
pub enum Command {
    /// Replace a key that the API servers share, or go on with that
    #[command(subcommand)]
    Rotate(Rotate),
}

#[derive(Subcommand)]
pub enum Rotate {
    /// Replace the key that encrypts Secrets in etcd
    Encryption(TimeLimit),
    /// Replace the key that signs service accounts' tokens. A second run, 25 hours later, drops the old one
    Signing {
        /// Drop the old key in this run, and restart the kubelets so that pods get new tokens first
        #[arg(long)]
        now: bool,
        #[command(flatten)]
        time_limit: TimeLimit,
    },
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Report> {
        let (kind, is_urgent, time_limit) = match self {
            Self::Rotate(Rotate::Encryption(time_limit)) => (KeyKind::Encryption, false, time_limit),
            Self::Rotate(Rotate::Signing { now, time_limit }) => (KeyKind::Signing, now, time_limit),
        };
        let options = RotateOptions { kind, is_urgent, time_limit: time_limit.options().time_limit };
        let resume_after = ops::rotate_key(&context.invocation()?, options).await?;
        let text = match resume_after {
            None => format!(
                "{} the {kind} key. Earlier snapshots still hold the old one.\n",
                paint::good("Rotated")
            ),
            Some(time) => format!(
                "The new key signs all tokens, and the old one is still accepted while pods renew theirs.\n\
                 To drop it, run this again after {time:.0}, or with --now.\n"
            ),
        };
        let rotation =
            json!({ "key": kind, "finished": resume_after.is_none(), "resumeAfter": resume_after });
        Ok(Report::new(text, json!({ "rotation": rotation })))
    }
}
