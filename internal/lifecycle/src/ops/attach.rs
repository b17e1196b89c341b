//! `cctl attach`: rebuilding a lost workspace from the cloud, the nodes and the config.
//!
//! The record is written first, with the operation unfinished. So `terminate` works from then on, whatever
//! else fails, and every other change is refused until the state is whole.

use cctl_cloud::{Cloud, Identity, LiveCluster, Stack, Target, dns};
use cctl_config::{Config, Role};
use cctl_engine::{Action, Address};
use cctl_error::{Code, ErrorKind, Hint};
use cctl_kubernetes::{Authority, LiveKubernetes, Ssh};

use super::converge::{apply_plan, finish, leave_draft};
use super::iam::iam_request;
use super::list::in_configured_account;
use super::locked::{Subject, locked};
use super::planning::{open_draft, plan_stage, propose, read_inputs};
use super::request::Request;
use super::{ApplyOptions, Mode, workload_identity};
use crate::exec::{Run, ssh_access};
use crate::invocation::{Invocation, Question};
use crate::model::{ClusterRecord, Error, Inputs, Operation, Result, StackRecord};
use crate::plan::attachment::{Existing, real_changes, stops_nodes};
use crate::plan::live_record::{self, BootFacts};
use crate::plan::{Approval, KubernetesPlan, diff_of, guard};
use crate::state::NewKey;

pub struct AttachOptions {
    /// Whether the cloud may be changed where it differs from the config.
    pub applies_changes: bool,
    pub allow_destroy: Vec<Address>,
}

pub struct Attached {
    pub identity: Identity,
    pub iam: Option<Identity>,
    /// How many resources the cluster's state has.
    pub resources: usize,
    /// Whether it has Kubernetes, to whose nodes cctl could not log in.
    pub is_unverified: bool,
}

/// `wanted` is a uid, or a cluster's full name.
pub async fn attach(invocation: &Invocation, wanted: &str, options: &AttachOptions) -> Result<Attached> {
    invocation.required_config()?;
    let uid = wanted.trim().rsplit('-').next().unwrap_or_default().to_lowercase();
    let subject = Subject { command: "cctl attach", stack: Some(Stack::Cluster), mode: Mode::Apply };
    locked(invocation, subject, async |run, _| {
        if let Some(identity) = cluster_to_attach(run, &uid).await? {
            rebuild(run, identity, options).await?;
        }
        Ok(Attached {
            identity: run.record().cluster_entry()?.identity.clone(),
            iam: run.record().iam.as_ref().map(|entry| entry.identity.clone()),
            resources: run.engine.state(Stack::Cluster).await?.resources.len(),
            is_unverified: run.record().kubernetes().is_some_and(|record| record.is_unverified),
        })
    })
    .await
}

/// `None` if the workspace has all of it already.
async fn cluster_to_attach(run: &mut Run<'_>, uid: &str) -> Result<Option<Identity>> {
    let wrong = |message: String, hint: &str| Err(Error::new(Code::WrongCluster, message, Hint::cli(hint)));
    if let Some(StackRecord { identity, unfinished, .. }) = &run.record().cluster {
        if identity.uid != uid {
            let message =
                format!("{} has the cluster {} already", run.records.location(), identity.full_name());
            return wrong(
                message,
                "attach in a folder without this cctl-data, and with a `state:` of its own",
            );
        }
        if let Some(operation @ (Operation::Create | Operation::Terminate)) = unfinished {
            let command = operation.command(Stack::Cluster);
            let message = format!(
                "this workspace has {} already, and `{command}` has not finished",
                identity.full_name()
            );
            return Err(Error::new(
                Code::OperationUnfinished,
                message,
                Hint::cli(format!("run `{command}` again")),
            ));
        }
        let is_unverified = run.record().kubernetes().is_some_and(|record| record.is_unverified);
        return Ok((is_unverified || *unfinished == Some(Operation::Attach)).then(|| identity.clone()));
    }
    let name = &run.invocation.required_config()?.name;
    match in_configured_account(run, false).await?.clusters.into_iter().find(|cluster| cluster.uid == uid) {
        Some(cluster) if cluster.name == *name => {
            run.invocation.confirm(Question::Attach(&cluster)).await?;
            Ok(Some(cluster))
        }
        Some(cluster) => wrong(
            format!("the cluster {uid} is named {}, and cctl.yaml says {name}", cluster.name),
            "use that cluster's cctl.yaml",
        ),
        None => Err(Error::new(
            Code::InvalidArguments,
            format!("the account and region of cctl.yaml have no cluster with the uid {uid:?}"),
            Hint::cli("`cctl list` shows each cluster's uid and region"),
        )),
    }
}

async fn rebuild(run: &mut Run<'_>, identity: Identity, options: &AttachOptions) -> Result<()> {
    let (invocation, config) = (run.invocation, run.invocation.required_config()?);
    let (target, cloud) =
        (invocation.target(&identity.target)?, run.cloud_of(Stack::Cluster, &identity).await?);
    check_state_is_of(run, Stack::Cluster, &identity).await?;
    invocation.step("Reading the cluster from the cloud");
    let live = invocation.unless_stopped(cloud.inspect(&identity, config)).await?;
    let (mut cluster, obstacle) = cluster_record(run, target, cloud.as_ref(), &live).await?;
    workload_identity::recover_issuer(run, cloud.as_ref(), &identity, &mut cluster).await?;
    let (entry, earlier) = (
        |cluster| entry_of(target, &identity, Inputs::Cluster(Box::new(cluster))),
        run.record().cluster.clone(),
    );
    let providers = earlier.map(|earlier| earlier.providers).unwrap_or_default();
    run.save(Stack::Cluster, Some(StackRecord { providers: providers.clone(), ..entry(cluster.clone()) }))
        .await?;

    let complete = async {
        let has_iam = save_iam(run, target, &identity, &live).await?;
        obstacle.map_or(Ok(()), Err)?;
        if has_iam && run.record().iam.as_ref().is_some_and(|iam| iam.unfinished == Some(Operation::Attach)) {
            adopt(run, Stack::Iam, None, options).await?;
        }
        if let Some(iam) = target.iam.filter(|iam| iam.named(config).is_none()) {
            let hint = "name the nodes' identities in cctl.yaml";
            let missing = || {
                Error::new(
                    Code::IdentitiesMissing,
                    "the nodes run as none that `cctl iam create` has made",
                    hint,
                )
            };
            cluster.node_identities =
                Some(iam.made(&run.engine.state(Stack::Iam).await?).ok_or_else(missing)?);
            run.save(Stack::Cluster, Some(StackRecord { providers, ..entry(cluster) })).await?;
        }
        adopt(run, Stack::Cluster, Some(&live), options).await
    };
    complete.await.inspect_err(|_| {
        let name = identity.full_name();
        invocation.notice(format!(
            "{name} is only partly attached. That is enough for `cctl terminate`, and for nothing else"
        ));
    })
}

fn entry_of(target: &Target, identity: &Identity, inputs: Inputs) -> StackRecord {
    StackRecord {
        identity: identity.clone(),
        was_created: true,
        unfinished: Some(Operation::Attach),
        has_lost_state: true,
        ..StackRecord::new(target, &identity.name, &identity.account, &identity.region, inputs)
    }
}

/// A state that has outlived its record is kept, if it is this stack's.
async fn check_state_is_of(run: &mut Run<'_>, stack: Stack, identity: &Identity) -> Result<()> {
    let state = run.engine.state(stack).await?;
    if state.resources.is_empty() || run.record().stack(stack).is_some() {
        return Ok(());
    }
    let (resources, found) =
        (run.invocation.target(&identity.target)?.resources, run.find(stack, identity).await?);
    let is_found = |id: String| found.iter().any(|found| found.id == id);
    if state.resources.iter().map(|own| resources.cloud_id(own)).any(is_found) {
        Ok(())
    } else {
        run.check_unused(stack, &state)
    }
}

/// Puts the IAM stack that the nodes run as on record, and returns whether there is one.
async fn save_iam(
    run: &mut Run<'_>,
    target: &Target,
    cluster: &Identity,
    live: &LiveCluster,
) -> Result<bool> {
    let config = run.invocation.required_config()?;
    let is_named = target.iam.is_none_or(|iam| iam.named(config).is_some());
    let Some((name, mut options)) = live.iam_stack.clone().filter(|_| !is_named) else { return Ok(false) };
    let Some(identity) = Identity::from_full_name(&name, &cluster.target, &cluster.account, &cluster.region)
    else {
        return Ok(false);
    };
    match &run.record().iam {
        Some(other) if other.identity.uid != identity.uid => {
            let message = format!(
                "the nodes run as {name}, and this workspace has the identities {}",
                other.identity.full_name()
            );
            return Err(Error::new(
                Code::IdentitiesConflict,
                message,
                Hint::cli("remove those with `cctl iam destroy`"),
            ));
        }
        Some(own) if own.unfinished != Some(Operation::Attach) => return Ok(true),
        _ => {}
    }
    let found = run.find(Stack::Iam, &identity).await?;
    if found.is_empty() {
        return Ok(false);
    }
    check_state_is_of(run, Stack::Iam, &identity).await?;
    // Only the policy still knows whose detached volumes must stay within reach.
    let cloud = run.cloud_of(Stack::Iam, &identity).await?;
    *options.isolation = run.invocation.unless_stopped(cloud.applied_isolation(&identity)).await?;
    let entry = entry_of(target, &identity, Inputs::Iam { tags: [].into(), options });
    let request = iam_request(run, entry, Operation::Attach, Mode::Apply, ApplyOptions::default());
    run.save(Stack::Iam, Some(request.goal)).await.map(|()| true)
}

/// The record, and what keeps it from being good for more than a removal.
async fn cluster_record(
    run: &mut Run<'_>,
    target: &Target,
    cloud: &dyn Cloud,
    live: &LiveCluster,
) -> Result<(ClusterRecord, Option<Error>)> {
    let (invocation, config, boot) = (run.invocation, run.invocation.required_config()?, BootFacts::of(live));
    if boot.has_kubernetes().is_some_and(|has| has != config.kubernetes.is_some()) {
        let message = "one of cctl.yaml and the cluster has `kubernetes`, and the other does not";
        return Err(Error::new(
            Code::WrongCluster,
            message,
            "use the cctl.yaml that the cluster was created with",
        ));
    }
    let mut applied = live_record::applied_config(config, live, target.profile.has_scaling_groups());
    let made_key = recover_ssh_key(run, &mut applied, live, &boot)?;
    let bare = live_record::bare_pins(&applied, live);
    let (mut pins, mut obstacle) =
        match invocation.unless_stopped(cloud.pin(&applied, live.addresses.as_ref().map(|_| &bare))).await {
            Err(error @ Error::Cloud(_)) => (bare, Some(error)),
            pins => (pins?, None),
        };
    // Not even a removal can do without the zone.
    invocation.unless_stopped(dns::pin_zone(cloud.dns(), &applied, &mut pins, None)).await?;
    let autoscaled = applied.node_groups.iter().filter(|(_, group)| group.autoscaling.is_some());
    let mut cluster = ClusterRecord {
        pins: live_record::pins(&applied, live, pins),
        node_identities: target
            .iam
            .map(|iam| iam.named(config).unwrap_or_else(|| iam.placeholders(&config.name, cloud.account()))),
        started_groups: autoscaled.map(|(key, _)| key.clone()).collect(),
        config: applied,
        made_key,
        kubernetes: None,
        worker_version: None,
    };
    if config.kubernetes.is_some() {
        obstacle = recover_kubernetes(run, target, &mut cluster, live, &boot).await?.or(obstacle);
    }
    Ok((cluster, obstacle))
}

/// Gives the config the keys that the nodes have, and returns the one that cctl made, if it did.
fn recover_ssh_key(
    run: &Run<'_>,
    applied: &mut Config,
    live: &LiveCluster,
    boot: &BootFacts,
) -> Result<Option<String>> {
    let (invocation, listed) = (run.invocation, &mut applied.ssh.public_keys);
    if let Some(keys) = boot.public_keys().filter(|keys| !listed.is_empty() || keys.len() > 1)
        && !listed.iter().map(|key| key.trim()).eq(keys)
    {
        *listed = keys.to_vec();
    }
    if !listed.is_empty() {
        return Ok(None);
    }
    let (seen, own_file) =
        (boot.public_keys().unwrap_or(&live.public_keys).first(), invocation.workspace.ssh_key_file());
    let key = NewKey::read(invocation.ssh_key_file.as_ref().unwrap_or(&own_file))?;
    let Some(key) = key.filter(|key| seen.is_none_or(|seen| *seen == key.public())) else {
        let notice = "the SSH key that cctl made for the nodes is not in this workspace".to_owned();
        invocation.advise(
            notice,
            Hint::cli("If it is lost, set `ssh.publicKeys`, so that at least new nodes admit a key of yours"),
        );
        return Ok(seen.cloned());
    };
    run.files.keep_ssh_key(&key)?;
    Ok(Some(key.public()))
}

/// Returns the reason why the nodes could not be read, if that leaves too little known to adopt the cluster.
async fn recover_kubernetes(
    run: &mut Run<'_>,
    target: &Target,
    cluster: &mut ClusterRecord,
    live: &LiveCluster,
    boot: &BootFacts,
) -> Result<Option<Error>> {
    let (invocation, (_, fresh)) = (run.invocation, Authority::generate()?);
    let known = boot.credentials(&fresh);
    known.iter().for_each(|known| cctl_kubernetes::conceal(known, &invocation.session.secrets));
    invocation.step("Logging in to the nodes");
    let log_in = async {
        let missing = || cctl_kubernetes::Error::ApiDown("the cluster has no endpoint".into());
        let route = ssh_access::route(invocation, cluster, live.endpoint.as_ref().ok_or_else(missing)?);
        let control_plane = live.nodes.iter().filter(|nodes| nodes.role == Role::ControlPlane);
        let machines: Vec<_> =
            control_plane.filter_map(|node| Some((node.node()?.to_string(), node.address?))).collect();
        let ssh = Ssh::new(&route, &invocation.session.secrets)?;
        LiveKubernetes::read(&ssh, &machines, boot.proofs(), fresh.worker_proof.clone()).await
    };
    let mut failure = None;
    match invocation.unless_stopped(log_in).await {
        Ok(nodes) => {
            if known.is_none() {
                let name = target.name();
                invocation.notice(format!(
                    "{name} does not show user-data, so the nodes' SSH host keys were trusted on first use"
                ));
            }
            live_record::add_kubernetes(cluster, &nodes);
        }
        Err(error) if error.kind() == ErrorKind::Interrupted || error.code() == Code::HostKeyMismatch => {
            return Err(error);
        }
        // Adopting a scaling group writes its user-data anew, and no worker could join with made-up credentials.
        // Nodes that admit cctl and have no API may never have been a cluster.
        Err(error) if !is_login_failure(&error) || known.is_none() && target.profile.has_scaling_groups() => {
            live_record::assume_kubernetes(cluster, boot, fresh);
            failure = Some(error);
        }
        Err(error) => {
            invocation.notice(format!("going on without the nodes: {error}"));
            live_record::assume_kubernetes(cluster, boot, known.unwrap_or(fresh));
        }
    }
    let wanted = run.addons.read(cluster)?;
    if let Some(record) = &mut cluster.kubernetes {
        record.addons.retain(|name, _| wanted.iter().any(|(own, _)| own == name));
        record.addons.extend(wanted.into_iter().filter(|_| record.is_unverified));
    }
    Ok(failure)
}

fn is_login_failure(error: &Error) -> bool {
    use cctl_kubernetes::Error::{Denied, Unreachable};
    matches!(error, Error::Kubernetes(Denied(_) | Unreachable { .. }))
}

/// Imports all that a recorded stack has. Whatever else the plan does must be asked for. Only the
/// cluster's stack has a `live`.
async fn adopt(
    run: &mut Run<'_>,
    stack: Stack,
    live: Option<&LiveCluster>,
    options: &AttachOptions,
) -> Result<()> {
    let entry = run.record().stack(stack).cloned().ok_or_else(|| Error::stack_missing(stack))?;
    let request = &mut Request::new(Operation::Attach, Mode::Apply, entry, ApplyOptions::default());
    request.adoption.imports = live.map(|live| live.imports.clone()).unwrap_or_default();
    let mut inputs = read_inputs(run, request).await?;
    inputs.kubernetes = KubernetesPlan::default();
    open_draft(run, request, &mut inputs).await?;
    run.invocation.step("Planning");
    let pending = plan_stage(run, &inputs, None).await?;
    let machines = live.iter().flat_map(|live| &live.nodes).filter_map(|nodes| nodes.node()).collect();
    let cloud = run.cloud_of(stack, &inputs.goal.identity).await?;
    let creations: Vec<_> =
        pending.plan.changes.iter().filter(|change| change.action == Action::Create).collect();
    let differing = run.invocation.unless_stopped(cloud.altered_by(&creations)).await?;
    let existing = Existing { machines, differing };
    let changes = real_changes(inputs.target, &pending.plan, &existing, &inputs.additions);
    let diff = diff_of(&inputs, &changes, &[], None);
    let strays: Vec<_> = pending.not_imported.iter().map(|import| import.address.to_string()).collect();
    if !strays.is_empty() {
        run.invocation.notice(format!(
            "cctl.yaml has no place for these, which only `terminate` would remove: {}",
            strays.join(", ")
        ));
    }
    if !changes.is_empty() || !strays.is_empty() {
        let proposal = propose(run, &inputs, diff.clone());
        let hint = match stops_nodes(inputs.target, &changes, &existing) {
            true => Some(
                "make cctl.yaml describe the cluster as it runs, and attach again. `upgrade apply` can then roll the change",
            ),
            false if options.applies_changes => None,
            false if !diff.maybe_existing.is_empty() => Some(
                "give each of your own resources that exists an `import` block in your own files, and attach again",
            ),
            false => Some("make cctl.yaml agree and attach again, or add --apply-changes to apply this plan"),
        };
        if let Some(hint) = hint {
            return Err(Error::new(
                Code::UnapprovedChange,
                "the cloud differs from cctl.yaml, and was not changed",
                Hint::cli(hint),
            ));
        }
        guard::check(&diff, &options.allow_destroy)?;
        run.invocation.confirm(Question::Apply(&proposal)).await?;
    }
    let approved =
        Approval::new(&inputs, &pending.plan, &diff, &options.allow_destroy)?.approve_first(pending, None)?;
    let approved = leave_draft(run, &inputs, &inputs.goal, approved, None).await?;
    apply_plan(run, stack, approved).await?;
    finish(run, request, &inputs, inputs.goal.clone()).await?;
    let state = run.engine.state(stack).await?;
    run.keep_result(stack, Operation::Attach, &state);
    Ok(())
}
