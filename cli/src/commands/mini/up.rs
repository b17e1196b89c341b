//! `cctl mini up`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use cctl_engine::files;
use cctl_kubernetes::kubeconfig;
use cctl_lifecycle::ops::{self, CreateOptions, Mode, NodeList};
use cctl_lifecycle::{
    Code, Consent, Error, Frontend, Invocation, NodeOptions, Operation, Result, StackRecord,
};
use clap::Args;

use super::claim::{Claim, Claimant};
use super::settings::{self, Settings};
use crate::arguments::duration;
use crate::commands::Report;
use crate::commands::kubeconfig::{Lifetime, describe, login_name};
use crate::context::Context;
use crate::render::{self, paint};

#[derive(Args)]
#[group(skip)]
pub struct Arguments {
    #[command(flatten)]
    settings: Settings,
    /// How long Kubernetes may take to be ready [default: 30m, or 1h under emulation]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    lifetime: Lifetime,
    /// Write the credential to a file in the workspace, and leave your kubeconfig alone
    #[arg(long)]
    no_merge: bool,
    /// Make it the current context of your kubeconfig
    #[arg(long, conflicts_with = "no_merge")]
    r#use: bool,
}

impl Arguments {
    pub async fn run(self, context: &Context, claim: &Claim) -> Result<Report> {
        let mut invocation = context.invocation_in(claim.workspace())?;
        let status = super::status(&invocation, claim).await?;
        let entry = status.cluster.map(|cluster| cluster.entry);
        self.settle_config(&mut invocation, claim, entry.as_ref())?;

        let minutes = if invocation.config.as_ref().is_some_and(settings::is_emulated) { 60 } else { 30 };
        let time_limit = self.timeout.unwrap_or(Duration::from_mins(minutes));
        let nodes = NodeOptions { time_limit, ..NodeOptions::default() };
        let running =
            entry.filter(|entry| !matches!(entry.unfinished, Some(Operation::Create | Operation::Terminate)));
        // The command is the consent, except to the user's own edits of a cluster that is in use.
        if running.as_ref().is_none_or(|entry| super::applied_config(entry) == invocation.config.as_ref()) {
            // That does not extend to an engine's download, which takes someone to ask.
            invocation.releases.retain(|_| context.terminal.consent() != Consent::Absent);
            invocation.frontend =
                Arc::new(Claimant { claim: claim.clone(), terminal: context.terminal.clone() });
        }
        if running.is_none() {
            let options = CreateOptions {
                mode: Mode::Apply,
                rollback_on_failure: false,
                allow_destroy: Vec::new(),
                allows_same_name: true,
            };
            ops::create(&invocation, &options, nodes).await?;
        } else {
            ops::upgrade(&invocation, Mode::Apply, Default::default(), nodes).await?;
            wait_for_boot(&invocation, claim, status.nodes, time_limit).await?;
        }
        self.hand_over(context, &invocation, claim).await
    }

    /// Until there is a cluster, the flags say it all. Until it is complete, they can correct it.
    fn settle_config(
        &self,
        invocation: &mut Invocation,
        claim: &Claim,
        entry: Option<&StackRecord>,
    ) -> Result<()> {
        let present = entry.and_then(|entry| invocation.config.as_ref().or(super::applied_config(entry)));
        let wanted = self.settings.lay_over(present.cloned().unwrap_or_else(settings::defaults))?;
        if entry.is_some_and(|entry| entry.was_created) && present != Some(&wanted) {
            return Err(Error::new(
                Code::FileExists,
                "the local cluster exists, with other settings than these flags give",
                format!(
                    "leave the flags out, or run `{} down` first. For another size, edit {} and run this without them",
                    claim.mini(),
                    invocation.workspace.config_file().display()
                ),
            ));
        }
        if invocation.config.as_ref() != Some(&wanted) {
            claim.note(|_| ())?;
            files::write(&invocation.workspace.config_file(), wanted.to_yaml())?;
            invocation.config = Some(wanted);
        }
        Ok(())
    }

    async fn hand_over(&self, context: &Context, invocation: &Invocation, claim: &Claim) -> Result<Report> {
        let credential = ops::credential(
            invocation,
            &login_name(),
            &[kubeconfig::ADMINISTRATORS.into()],
            self.lifetime.ttl,
        )
        .await?;
        let merge = || -> Result<_> {
            let paths = kubeconfig::search_path()?;
            claim.note(|made| made.kubeconfigs.extend(paths.iter().flat_map(std::path::absolute)))?;
            Ok(kubeconfig::merge(&credential, &paths, self.r#use)?)
        };
        // The cluster is up, whatever state the user's kubeconfig is in.
        let merged = (!self.no_merge).then(merge);
        let merged = merged
            .and_then(|merged| merged.inspect_err(|error| context.terminal.notice(&error.to_string())).ok());
        let is_merged = merged.is_some();
        let stored = merged.map_or_else(
            || kubeconfig::write(&credential, &invocation.workspace.kubeconfig_file(), true),
            Ok,
        )?;

        let (next, mut json) = describe(context, &credential, &stored, is_merged);
        json["workspace"] = claim.folder.display().to_string().into();
        let text = format!(
            "The local cluster {} is {}. `{} status` shows it, and `ssh` and `kubeconfig` work the same way.\n{next}",
            credential.cluster,
            paint::good("ready"),
            render::harmless(&claim.cctl()),
        );
        Ok(Report::new(text, json))
    }
}

/// The VM starts with the host, so it may be on and not ready, with nothing for a plan to do.
async fn wait_for_boot(
    invocation: &Invocation,
    claim: &Claim,
    mut seen: Option<NodeList>,
    limit: Duration,
) -> Result<()> {
    let kubernetes = invocation.config.as_ref().and_then(|config| config.kubernetes.as_ref());
    let can_be_ready = kubernetes.is_some_and(|kubernetes| kubernetes.addons.has_pod_network());
    let (start, mut is_fresh) = (Instant::now(), false);
    loop {
        let fault = match seen.unwrap_or(Ok(Vec::new())) {
            Ok(nodes) => nodes.into_iter().find_map(|node| node.fault).filter(|_| can_be_ready),
            Err(Error::Kubernetes(
                error @ (cctl_kubernetes::Error::Unreachable { .. }
                | cctl_kubernetes::Error::ApiDown(_)
                | cctl_kubernetes::Error::Command { .. }),
            )) => Some(error.to_string()),
            Err(error) => return Err(error),
        };
        let Some(fault) = fault else { return Ok(()) };
        if is_fresh && start.elapsed() > limit {
            let hint = format!(
                "look at it with `{} ssh control-plane-0`, or start over with `{} down`",
                claim.cctl(),
                claim.mini()
            );
            return Err(Error::new(
                Code::SystemError,
                format!("the node is not ready in time: {fault}"),
                hint,
            ));
        }
        invocation.stop.sleep(Duration::from_secs(if is_fresh { 5 } else { 0 })).await?;
        (seen, is_fresh) = (ops::status(invocation).await?.nodes, true);
    }
}
