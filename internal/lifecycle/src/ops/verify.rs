//! Testing the running cluster from inside. It takes no lock and needs no credentials for the cloud.

use cctl_cloud::Stack;
use cctl_kubernetes::verify::{self, Check, Event, Expectations, Options};

use super::stack;
use crate::exec::ssh_access::SshAccess;
use crate::invocation::Invocation;
use crate::model::Result;

pub async fn verify(invocation: &Invocation, options: &Options) -> Result<Vec<Check>> {
    let status = stack(invocation, Stack::Cluster).await?;
    let cluster = status.entry.cluster()?;
    cluster.check_not_restoring()?;
    let access = SshAccess::initialized(invocation, cluster, &status.state)?;
    let kubernetes = cluster.config.kubernetes.as_ref().expect("Kubernetes runs");
    let expectations = Expectations::new(
        invocation.target(&status.entry.identity.target)?.profile,
        kubernetes,
        cluster.installed_addons(),
    );
    let observer = |event| match event {
        Event::Step(step) => invocation.step(step),
        Event::Notice(notice) => invocation.notice(notice),
    };

    Ok(verify::run(&access.api(), expectations, options, &invocation.stop, &observer).await?)
}
