//! `cctl iam`.

use cctl_cloud::Stack;
use cctl_lifecycle::{Error, IamRequest, Kind, Result};
use clap::{Args, Subcommand};
use serde_json::json;

use super::{Report, create, status, target_names, terminate, upgrade};
use crate::context::Context;
use crate::render;

#[derive(Subcommand)]
pub enum Command {
    /// Create the nodes' identities, or resume an unfinished creation
    Create(Create),
    /// Show the identities
    Show,
    /// Show or apply changes to the identities
    #[command(subcommand)]
    Upgrade(upgrade::Command),
    /// Remove the identities, once no node uses them
    Destroy,
}

#[derive(Args)]
pub struct Create {
    /// Where the cluster runs
    #[arg(value_parser = target_names())]
    target: String,
    /// The region in which the identities may act [default: the one in cctl.yaml]
    #[arg(long)]
    region: Option<String>,
    /// The start of the identities' names [default: the name in cctl.yaml]
    #[arg(long)]
    prefix: Option<String>,
    #[command(flatten)]
    creation: create::Arguments,
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Report> {
        match self {
            Self::Create(arguments) => arguments.run(context).await,
            Self::Show => {
                let iam = context.lifecycle()?.stack(Stack::Iam).await?;
                let text =
                    format!("{}\n{}", status::headline(Stack::Iam, &iam), render::outputs_text(&iam.state));
                Ok(Report::new(text, json!({ "iam": status::stack_json(&iam) })))
            }
            Self::Upgrade(command) => command.run(context, Stack::Iam).await,
            Self::Destroy => {
                Ok(terminate::report("identities", context.lifecycle()?.destroy_iam().await?.as_slice()))
            }
        }
    }
}

impl Create {
    async fn run(self, context: &Context) -> Result<Report> {
        let lifecycle = context.lifecycle()?;
        let config = lifecycle.config.as_ref().filter(|config| config.provider.name() == self.target);
        let configured_region =
            config.zip(cctl_cloud::target(&self.target)).map(|(config, target)| target.region(config));
        let missing = |flag| {
            Error::new(
                Kind::Usage,
                format!("--{flag} is missing"),
                "add it, or run `cctl config generate` first",
            )
        };
        let request = IamRequest {
            region: self.region.or(configured_region.map(str::to_owned)).ok_or_else(|| missing("region"))?,
            prefix: self
                .prefix
                .or(config.map(|config| config.name.clone()))
                .ok_or_else(|| missing("prefix"))?,
            target: self.target,
        };
        if let Some(region) = configured_region.filter(|region| *region != request.region) {
            context.terminal.notice(&format!(
                "cctl.yaml names the region {region}, where these identities will not work"
            ));
        }
        let options = self.creation.options();
        Ok(create::report(Stack::Iam, options.mode, lifecycle.create_iam(&request, &options).await?))
    }
}
