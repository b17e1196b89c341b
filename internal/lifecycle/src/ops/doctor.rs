//! Checks of the machine, the credentials and the workspace. They change only the user's cache.

use cctl_cloud::preflight::Outcome;
use cctl_cloud::{Cloud, Stack, Target};
use cctl_engine::{Engine, Module, ProviderCache, Providers, Source, Versions};
use cctl_error::Code;
use cctl_kubernetes::Ssh;
use jiff::Timestamp;

use super::desired::choose_pins;
use super::preflight;
use super::status::read_stack;
use crate::exec::check_account;
use crate::invocation::engines::{find_engine, settle_engine};
use crate::invocation::workspace::scratch_folder;
use crate::invocation::{Event, Invocation, RootModules};
use crate::model::{Error, Record, Result};
use crate::plan::rename::renamed;
use crate::state::{LocalLock, open};

pub struct Check {
    pub subject: &'static str,
    pub finding: Finding,
}

pub enum Finding {
    Good(String),
    /// Commands work, or only some need it.
    Doubtful(Error),
    Bad(Error),
    /// With the reason.
    Skipped(&'static str),
}

impl From<Result<String>> for Finding {
    fn from(outcome: Result<String>) -> Self {
        outcome.map_or_else(Self::Bad, Self::Good)
    }
}

impl Finding {
    fn if_needed(is_needed: bool, outcome: Result<String>) -> Self {
        outcome.map_or_else(if is_needed { Self::Bad } else { Self::Doubtful }, Self::Good)
    }

    fn doubt(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::Doubtful(Error::new(Code::NeedsAttention, message, hint.into()))
    }
}

const NO_ENGINE: Finding = Finding::Skipped("it needs an engine");
const NO_CONFIG: Finding = Finding::Skipped("it needs a valid cctl.yaml");

/// It fails only if it is interrupted.
pub async fn doctor(invocation: &Invocation) -> Result<Vec<Check>> {
    let target =
        invocation.config.as_ref().map(|config| invocation.target(config.provider.name())).transpose()?;
    let found = find_engine(invocation).await;
    let (record, workspace) = match examine_workspace(invocation, found.as_ref().ok()).await {
        Ok(examined) => examined,
        Err(error) => (Record::default(), Finding::Bad(error)),
    };
    let is_unread = matches!(workspace, Finding::Bad(_) | Finding::Skipped(_));
    let remark = if is_unread { "; not compared with the record" } else { "" };
    let engine = async { settle_engine(invocation, found?, &record).await }.await;

    let waiting = |lock| invocation.frontend.event(Event::Engine(cctl_engine::Event::Waiting(lock)));
    let cache = invocation.stop.unless_requested(ProviderCache::open(&waiting)).await?;
    let cache = cache.map(|cache| format!("providers are shared in {}", cache.folder().display()));
    let providers = match (target, &engine) {
        (None, _) => NO_CONFIG,
        (_, Err(_)) => NO_ENGINE,
        (Some(target), Ok(engine)) => examine_providers(invocation, engine, target, &record).await.into(),
    };
    let (access, preflight) = match target {
        None => (NO_CONFIG, vec![NO_CONFIG]),
        Some(target) => match examine_access(invocation, target, &record).await {
            Err(error) => (Finding::Bad(error), vec![Finding::Skipped("it needs access to the target")]),
            Ok((cloud, text)) => {
                let preflight = match is_unread {
                    true => Ok(vec![Finding::Skipped("it needs the record")]),
                    false => examine_config(invocation, target, cloud.as_ref(), &record).await,
                };
                (Finding::Good(text + remark), preflight.unwrap_or_else(|error| vec![Finding::Bad(error)]))
            }
        },
    };
    let needs_ssh = invocation.config.as_ref().is_some_and(|config| config.kubernetes.is_some());
    let ssh = Ssh::find_program().map(|path| path.display().to_string());
    invocation.stop.check()?;

    let engine =
        engine.map(|Engine { binary, .. }| format!("{binary}, at {}{remark}", binary.path.display()));
    let findings = [
        ("engine", engine.into()),
        ("cache", Finding::if_needed(false, cache.map_err(Error::from))),
        ("providers", providers),
        (target.map_or("credentials", |target| target.connector.access()), access),
        ("ssh", Finding::if_needed(needs_ssh, ssh.map_err(Error::from))),
        ("workspace", workspace),
    ];
    let preflight = preflight.into_iter().map(|finding| ("preflight", finding));
    Ok(findings.into_iter().chain(preflight).map(|(subject, finding)| Check { subject, finding }).collect())
}

/// It fetches those of both stacks, so the cache can serve as a mirror afterwards.
async fn examine_providers(
    invocation: &Invocation,
    engine: &Engine,
    target: &Target,
    record: &Record,
) -> Result<String> {
    invocation.step("Preparing the providers");
    let cluster = Source { templates: cctl_templates::cluster(target.name()), ..Source::default() };
    let iam = Source { templates: cctl_templates::iam(target.name()), ..Source::default() };
    let (mut all, none) = (Vec::new(), Providers::default());
    for (stack, source) in
        [(Stack::Cluster, RootModules::new(invocation).with_user_files(cluster)?), (Stack::Iam, iam)]
    {
        if source.templates.is_empty() {
            continue;
        }
        let scratch = scratch_folder()?;
        let module = Module::new(scratch.path(), None);
        module.write(&source)?;
        let held = record.stack(stack).map_or(&none, |entry| &entry.providers);
        engine.init(&module, Versions::Held(held), &drop).await?;
        all.extend(module.providers()?.described());
    }
    all.sort();
    all.dedup();
    Ok(if all.is_empty() { "none is needed".to_owned() } else { all.join(", ") })
}

async fn examine_access(
    invocation: &Invocation,
    target: &'static Target,
    record: &Record,
) -> Result<(Box<dyn Cloud>, String)> {
    invocation.frontend.event(Event::Connecting(target));
    let place = target.config.place(invocation.required_config()?);
    let cloud = invocation.unless_stopped(target.connector.connect(&place, &invocation.session)).await?;
    for entry in Stack::ALL.into_iter().filter_map(|stack| record.stack(stack)) {
        check_account(cloud.as_ref(), &entry.identity)?;
    }
    let text = format!("{} account {}, {}", target.name(), cloud.account(), place.region);
    Ok((cloud, text))
}

/// The preflight checks of the next `create` or `upgrade`. Those that pass share one finding.
async fn examine_config(
    invocation: &Invocation,
    target: &Target,
    cloud: &dyn Cloud,
    record: &Record,
) -> Result<Vec<Finding>> {
    let (config, recorded) = (invocation.required_config()?, record.cluster.as_ref());
    let earlier = recorded.and_then(|entry| entry.inputs.cluster());
    let earlier = earlier.map(|earlier| renamed(earlier, target, config)).transpose()?;
    let config = &config.with_gpus_decided(earlier.as_ref().map(|earlier| &earlier.config));
    let pins = invocation.unless_stopped(choose_pins(cloud, config, earlier.as_ref(), false)).await?;
    let named = target.iam.and_then(|iam| iam.named(config));
    let wanted = preflight::Wanted { config, pins: &pins, node_identities: named.as_ref(), replace: &[] };
    let report = preflight::check(invocation, cloud, wanted, recorded).await?;
    // Only a first creation makes these checks by itself.
    let of_host = if earlier.is_some() { cloud.check_host().await } else { Vec::new() };

    let problem = |found: &cctl_cloud::preflight::Finding| match found.outcome {
        Outcome::Passed => None,
        Outcome::Refused => {
            Some(Finding::Bad(Error::new(Code::PreflightFailed, found.to_string(), found.hint.clone()?)))
        }
        Outcome::Warning | Outcome::NotChecked => {
            Some(Finding::doubt(found.to_string(), found.hint.clone()?))
        }
    };
    let problems: Vec<_> = report.findings().iter().chain(&of_host).filter_map(problem).collect();
    let passed = || Finding::Good("no check refuses the next run".to_owned());
    Ok(if problems.is_empty() { vec![passed()] } else { problems })
}

async fn examine_workspace(invocation: &Invocation, engine: Option<&Engine>) -> Result<(Record, Finding)> {
    // A faulty one may name a remote state.
    if invocation.config.is_none() && invocation.workspace.config_file().exists() {
        return Ok((Record::default(), NO_CONFIG));
    }
    let is_remote = invocation.config.as_ref().is_some_and(|config| config.state.is_some());
    if is_remote && engine.is_none() {
        return Ok((Record::default(), NO_ENGINE));
    }
    let store = open::current(invocation, engine).await?;
    let record = store.records.record().clone();
    invocation.check_config(&record)?;
    record.check_template_versions()?;
    let (mut stacks, mut doubt) = (Vec::new(), None);
    for stack in Stack::ALL {
        let Some(status) = read_stack(invocation, &store, stack).await? else { continue };
        let (name, resources) = (status.entry.identity.full_name(), status.state.resources.len());
        stacks.push(format!("{} {name} with {resources} resources", stack.name()));
        doubt = doubt.or(status.entry.unfinished.map(|operation| {
            let hint = format!("`{}` finishes it", operation.command(stack));
            Finding::doubt(format!("the last {operation} of {name} is unfinished"), hint)
        }));
    }
    let lease = store.lease.filter(|lease| lease.looks_alive(Timestamp::now())).map(|lease| lease.holder);
    let finding = match (LocalLock::current_holder(&invocation.workspace).or(lease), doubt) {
        (Some(holder), _) => Finding::Doubtful(Error::Locked {
            holder: Box::new(holder),
            is_remote: store.records.is_remote(),
        }),
        (None, Some(doubt)) => doubt,
        _ if !invocation.workspace.is_private() => Finding::doubt(
            "others can read cctl-data, which holds keys and state",
            "run `chmod 700 cctl-data` in the workspace",
        ),
        _ if stacks.is_empty() => {
            Finding::Good(format!("nothing is created yet; state in {}", store.records.location()))
        }
        _ => Finding::Good(format!("{}; state in {}", stacks.join(", "), store.records.location())),
    };
    Ok((record, finding))
}
