//! Creating, upgrading and destroying the nodes' identities.

use cctl_cloud::{IamOptions, Place, Stack};
use cctl_engine::State;
use cctl_error::{Code, Hint};

use super::converge::converge;
use super::create::converge_or_roll_back;
use super::locked::{Subject, locked};
use super::request::Request;
use super::teardown::{survey, tear_down};
use super::{ApplyOptions, Converged, CreateOptions, Mode, Removed, isolation, stack};
use crate::exec::Run;
use crate::invocation::{Invocation, Question, iam_of};
use crate::model::{Error, Inputs, Operation, Result, StackRecord};

const STACK: Stack = Stack::Iam;

pub struct IamRequest {
    pub target: String,
    pub place: Place,
    pub prefix: String,
    pub options: IamOptions,
}

impl IamRequest {
    /// Takes this request into the recorded one, which it may extend only by a key. True if it does.
    fn amend(&self, entry: &mut StackRecord) -> Result<bool> {
        let made = &entry.identity;
        let Inputs::Iam { options, .. } = &mut entry.inputs else { return Ok(false) };
        let (scope, group) = (self.place.scope.as_ref(), &self.options.resource_group);
        let is_same = (&made.target, &made.region, &made.name)
            == (&self.target, &self.place.region, &self.prefix)
            && scope.is_none_or(|scope| scope.eq_ignore_ascii_case(&made.account))
            && (group.is_none() || *group == options.resource_group);
        if !is_same {
            let group = options.resource_group.as_ref().map(|name| format!(" and the resource group {name}"));
            return Err(Error::new(
                Code::IdentitiesConflict,
                format!(
                    "this workspace has identities already, for {} {} in {}, with the prefix {}{}",
                    made.target,
                    made.region,
                    made.account,
                    made.name,
                    group.unwrap_or_default()
                ),
                Hint::cli("use those values, or run `cctl iam destroy` first"),
            ));
        }
        let gains_key = self.options.has_key && !options.has_key;
        options.has_key |= gains_key;
        Ok(gains_key)
    }
}

/// Creates the identities, or resumes their creation. `None` if they exist already.
pub async fn create_iam(
    invocation: &Invocation,
    request: &IamRequest,
    options: &CreateOptions,
) -> Result<Option<Converged>> {
    let (target, IamRequest { place, prefix, .. }) = (invocation.target(&request.target)?, request);
    iam_of(target)?.check(place, prefix, &request.options)?;
    let subject = Subject { command: "cctl iam create", stack: Some(STACK), mode: options.mode };
    locked(invocation, subject, async |run, _| {
        let Some(mut entry) = run.record().iam.clone() else {
            let inputs = Inputs::Iam { tags: [].into(), options: request.options.clone() };
            let cloud = run.clouds.connect(target, place).await?;
            let entry = StackRecord::new(target, prefix, cloud.account(), &place.region, inputs);
            let goal = iam_request(run, entry, Operation::Create, options.mode, options.apply_options());
            return converge_or_roll_back(run, goal, options.rollback_on_failure).await.map(Some);
        };
        run.record().check_attached(STACK)?;
        let gains_key = request.amend(&mut entry)?;
        let operation = match run.record().is_created(STACK) {
            true if gains_key => Operation::Upgrade,
            true => return Ok(None),
            false => Operation::Create,
        };
        let goal = iam_request(run, entry, operation, options.mode, options.apply_options());
        converge_or_roll_back(run, goal, options.rollback_on_failure).await.map(Some)
    })
    .await
}

/// The content of a key file for the identities.
pub async fn iam_key(invocation: &Invocation) -> Result<Vec<u8>> {
    let iam = stack(invocation, STACK).await?;
    let missing = || {
        Error::new(
            Code::StackIncomplete,
            "the IAM state holds no key",
            Hint::cli("run `cctl iam upgrade apply`"),
        )
    };
    iam_of(invocation.target(&iam.entry.identity.target)?)?.key(&iam.state).ok_or_else(missing)
}

pub async fn upgrade_iam(invocation: &Invocation, mode: Mode, options: ApplyOptions) -> Result<Converged> {
    if invocation.is_blank() {
        return Err(Error::stack_missing(STACK));
    }
    let command = if mode == Mode::Check { "cctl iam upgrade check" } else { "cctl iam upgrade apply" };
    locked(invocation, Subject { command, stack: Some(STACK), mode }, async |run, _| {
        let mut entry = run.record().upgradable(STACK)?.clone();
        isolation::refresh(run, &mut entry).await?;
        let request = iam_request(run, entry, Operation::Upgrade, mode, options);
        converge(run, request).await
    })
    .await
}

/// `None` if there are no identities.
pub async fn destroy_iam(invocation: &Invocation) -> Result<Option<Removed>> {
    if invocation.is_blank() {
        return Ok(None);
    }
    let subject = Subject { command: "cctl iam destroy", stack: Some(STACK), mode: Mode::Apply };
    locked(invocation, subject, async |run, _| {
        let state = run.engine.state(STACK).await?;
        let Some(entry) = run.record().iam.clone() else {
            return run.check_unused(STACK, &state).map(|()| None);
        };
        check_not_in_use(run, &entry, &state).await?;
        let removals = survey(run, STACK, &entry.identity, &state, false).await?;
        invocation.confirm(Question::Remove(&removals)).await?;
        tear_down(run, entry, &removals).await.map(Some)
    })
    .await
}

pub(super) fn iam_request(
    run: &Run<'_>,
    mut entry: StackRecord,
    operation: Operation,
    mode: Mode,
    options: ApplyOptions,
) -> Request {
    let invocation = run.invocation;
    let config = invocation.config.as_ref().filter(|config| config.provider.name() == entry.identity.target);
    if let (Some(config), Inputs::Iam { tags, options }) = (config, &mut entry.inputs) {
        tags.clone_from(&config.tags);
        let running = run.record().cluster_record().map(|cluster| (&cluster.config, &cluster.pins));
        options.has_autoscaler = cctl_cloud::autoscaler::is_needed(config, running);
        options.has_auto_repair = config.node_groups.values().any(|group| group.auto_repair);
        let iam = invocation.target(config.provider.name()).ok().and_then(|target| target.iam);
        iam.into_iter().for_each(|iam| iam.configure(options, config));
    }
    Request::new(operation, mode, entry, options)
}

async fn check_not_in_use(run: &mut Run<'_>, iam: &StackRecord, state: &State) -> Result<()> {
    let identity = &iam.identity;
    let (name, iam) = (&identity.target, iam_of(run.invocation.target(&identity.target)?)?);
    let made = iam.made(state);
    if let Some(StackRecord { identity, inputs: Inputs::Cluster(cluster), .. }) = &run.record().cluster
        && identity.target == *name
    {
        let used = || cluster.node_identities.iter().flat_map(|used| used.values());
        let is_named = made.iter().flat_map(|made| made.values()).any(|made| used().any(|used| used == made));
        if is_named || iam.named(&cluster.config).is_none() {
            return Err(Error::new(
                Code::IdentitiesConflict,
                format!("the cluster {} uses these identities", identity.full_name()),
                Hint::cli("run `cctl terminate` first"),
            ));
        }
    }
    // Another workspace's config may name them.
    let Some(made) = made else { return Ok(()) };
    let cloud = run.cloud_of(STACK, identity).await?;
    match run.invocation.unless_stopped(cloud.nodes_using(&made)).await?.as_slice() {
        [] => Ok(()),
        nodes => Err(Error::new(
            Code::IdentitiesConflict,
            format!("these identities are in use by {}", nodes.join(", ")),
            "remove those first",
        )),
    }
}
