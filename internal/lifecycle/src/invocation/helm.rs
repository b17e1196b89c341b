//! The Helm that a run uses: found, or downloaded.

use std::path::PathBuf;

use cctl_kubernetes::Error::HelmMissing;
use cctl_kubernetes::{Helm, HelmDownload};

use super::{Consent, Event, Invocation, Question};
use crate::model::{Error, Result};

/// Returns the program's path in the user's cache.
pub async fn install_helm(invocation: &Invocation) -> Result<PathBuf> {
    let download = HelmDownload::pinned().ok_or(HelmMissing)?;
    let progress = |transfer: cctl_cloud::Transfer| invocation.frontend.event(Event::Transfer(transfer));
    invocation.unless_stopped(download.install(&progress)).await
}

/// If there is none, it offers the download to whoever can take it.
pub(crate) async fn find_helm(invocation: &Invocation) -> Result<Helm> {
    let find = || invocation.unless_stopped(Helm::find(&invocation.session.secrets));
    let missing = match find().await {
        Err(missing @ Error::Kubernetes(HelmMissing)) => missing,
        found => return found,
    };
    let Some(download) = HelmDownload::pinned().filter(|_| invocation.frontend.consent() != Consent::Absent)
    else {
        return Err(missing);
    };
    match invocation.confirm(Question::DownloadHelm(&download)).await {
        Err(Error::Declined) => return Err(missing),
        answer => answer?,
    }
    install_helm(invocation).await?;
    find().await
}
