//! Creating, upgrading and destroying the nodes' identities.

use cctl_cloud::{IamOptions, Place, Stack};
use cctl_engine::State;

use crate::converge::Goal;
use crate::run::{Run, Subject};
use crate::{
    Approval, Converged, CreateOptions, Error, Inputs, Kind, Lifecycle, Mode, Operation, Question, Removed,
    Result, StackRecord, iam_of,
};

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
            return Err(Error::refused(
                format!(
                    "this workspace has identities already, for {} {} in {}, with the prefix {}{}",
                    made.target,
                    made.region,
                    made.account,
                    made.name,
                    group.unwrap_or_default()
                ),
                "use those values, or run `cctl iam destroy` first",
            ));
        }
        let gains_key = self.options.has_key && !options.has_key;
        options.has_key |= gains_key;
        Ok(gains_key)
    }
}

impl Lifecycle {
    /// Creates the identities, or resumes their creation. `None` if they exist already.
    pub async fn create_iam(
        &self,
        request: &IamRequest,
        options: &CreateOptions,
    ) -> Result<Option<Converged>> {
        let (target, IamRequest { place, prefix, .. }) = (self.target(&request.target)?, request);
        iam_of(target)?.check(place, prefix, &request.options)?;
        let subject = Subject { command: "cctl iam create", stack: Some(STACK), mode: options.mode };
        self.locked(subject, async |run| {
            let Some(mut entry) = run.record.iam.clone() else {
                let inputs = Inputs::Iam { tags: [].into(), options: request.options.clone() };
                let account = run.connect(target, place).await?.account();
                let entry = StackRecord::new(target, prefix, account, &place.region, inputs);
                let goal = self.iam_goal(entry, Operation::Create, options.mode, options.approval());
                return run.create(goal, options.rollback_on_failure).await.map(Some);
            };
            let gains_key = request.amend(&mut entry)?;
            let operation = match run.is_created(STACK) {
                true if gains_key => Operation::Upgrade,
                true => return Ok(None),
                false => Operation::Create,
            };
            let goal = self.iam_goal(entry, operation, options.mode, options.approval());
            run.create(goal, options.rollback_on_failure).await.map(Some)
        })
        .await
    }

    /// The content of a key file for the identities.
    pub async fn iam_key(&self) -> Result<Vec<u8>> {
        let iam = self.stack(STACK).await?;
        let missing =
            || Error::new(Kind::Failed, "the IAM state holds no key", "run `cctl iam upgrade apply`");
        iam_of(self.target(&iam.entry.identity.target)?)?.key(&iam.state).ok_or_else(missing)
    }

    pub async fn upgrade_iam(&self, mode: Mode, approval: Approval) -> Result<Converged> {
        if self.is_blank() {
            return Err(Error::absent(STACK));
        }
        let command = if mode == Mode::Check { "cctl iam upgrade check" } else { "cctl iam upgrade apply" };
        self.locked(Subject { command, stack: Some(STACK), mode }, async |run| {
            let goal = self.iam_goal(run.upgradable(STACK)?.clone(), Operation::Upgrade, mode, approval);
            run.converge(goal).await
        })
        .await
    }

    /// `None` if there are no identities.
    pub async fn destroy_iam(&self) -> Result<Option<Removed>> {
        if self.is_blank() {
            return Ok(None);
        }
        let subject = Subject { command: "cctl iam destroy", stack: Some(STACK), mode: Mode::Apply };
        self.locked(subject, async |run| {
            let state = run.state(STACK).await?;
            let Some(entry) = run.record.iam.clone() else {
                return run.check_unused(STACK, &state).map(|()| None);
            };
            run.check_not_in_use(&entry, &state).await?;
            let removals = run.survey(STACK, &entry.identity, &state, false).await?;
            self.confirm(Question::Remove(&removals)).await?;
            run.tear_down(entry, &removals).await.map(Some)
        })
        .await
    }

    /// Whether this folder is no workspace at all, and should not be made into one.
    pub(crate) fn is_blank(&self) -> bool {
        self.config.is_none() && self.workspace.is_unused()
    }

    pub(crate) fn iam_goal(
        &self,
        mut entry: StackRecord,
        operation: Operation,
        mode: Mode,
        approval: Approval,
    ) -> Goal {
        let config = self.config.as_ref().filter(|config| config.provider.name() == entry.identity.target);
        if let (Some(config), Inputs::Iam { tags, .. }) = (config, &mut entry.inputs) {
            tags.clone_from(&config.tags);
        }
        Goal::new(operation, mode, entry, approval)
    }
}

impl Run<'_> {
    async fn check_not_in_use(&self, iam: &StackRecord, state: &State) -> Result<()> {
        let (name, iam) = (&iam.identity.target, iam_of(self.lifecycle.target(&iam.identity.target)?)?);
        let made = iam.made(state);
        if let Some(StackRecord { identity, inputs: Inputs::Cluster(cluster), .. }) = &self.record.cluster
            && identity.target == *name
        {
            let used = || cluster.node_identities.iter().flat_map(|used| used.values());
            let is_named =
                made.iter().flat_map(|made| made.values()).any(|made| used().any(|used| used == made));
            if is_named || iam.named(&cluster.config).is_none() {
                return Err(Error::refused(
                    format!("the cluster {} uses these identities", identity.full_name()),
                    "run `cctl terminate` first",
                ));
            }
        }
        // Another workspace's config may name them.
        let Some(made) = made else { return Ok(()) };
        match self.ask_cloud(self.cloud().nodes_using(&made)).await?.as_slice() {
            [] => Ok(()),
            nodes => Err(Error::refused(
                format!("these identities are in use by {}", nodes.join(", ")),
                "remove those first",
            )),
        }
    }
}
