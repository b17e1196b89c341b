//! Creating, upgrading and destroying the nodes' identities.

use cctl_cloud::Stack;
use cctl_engine::{Address, State};

use crate::converge::Goal;
use crate::run::{Run, Subject};
use crate::{
    Converged, CreateOptions, Error, Inputs, Lifecycle, Mode, Operation, Question, Removed, Result,
    StackRecord,
};

const STACK: Stack = Stack::Iam;

pub struct IamRequest {
    pub target: String,
    pub region: String,
    pub prefix: String,
}

impl Lifecycle {
    /// Creates the identities, or resumes their creation. `None` if they exist already.
    pub async fn create_iam(
        &self,
        request: &IamRequest,
        options: &CreateOptions,
    ) -> Result<Option<Converged>> {
        let (target, IamRequest { region, prefix, .. }) = (self.target(&request.target)?, request);
        target.check_iam(region, prefix)?;
        let subject = Subject { command: "cctl iam create", stack: Some(STACK), mode: options.mode };
        self.locked(subject, async |run| {
            let entry = match run.record.iam.clone() {
                Some(StackRecord { identity: made, .. })
                    if (&made.target, &made.region, &made.name) != (&request.target, region, prefix) =>
                {
                    return Err(Error::refused(
                        format!(
                            "this workspace has identities already, for {} {} with the prefix {}",
                            made.target, made.region, made.name
                        ),
                        "use those values, or run `cctl iam destroy` first",
                    ));
                }
                Some(_) if run.is_created(STACK) => return Ok(None),
                Some(recorded) => recorded,
                None => StackRecord::new(
                    target,
                    prefix,
                    run.connect(target, region).await?.account(),
                    region,
                    Inputs::Iam { tags: [].into() },
                ),
            };
            let goal = self.iam_goal(entry, Operation::Create, options.mode, &options.allow_destroy);
            run.create(goal, options.rollback_on_failure).await.map(Some)
        })
        .await
    }

    pub async fn upgrade_iam(&self, mode: Mode, allow_destroy: &[Address]) -> Result<Converged> {
        if self.is_blank() {
            return Err(Error::absent(STACK));
        }
        let command = if mode == Mode::Check { "cctl iam upgrade check" } else { "cctl iam upgrade apply" };
        self.locked(Subject { command, stack: Some(STACK), mode }, async |run| {
            let goal = self.iam_goal(run.upgradable(STACK)?.clone(), Operation::Upgrade, mode, allow_destroy);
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

    fn iam_goal<'a>(
        &self,
        mut entry: StackRecord,
        operation: Operation,
        mode: Mode,
        allow_destroy: &'a [Address],
    ) -> Goal<'a> {
        if let Some(config) = &self.config {
            entry.inputs = Inputs::Iam { tags: config.tags.clone() };
        }
        Goal { operation, mode, entry, new_key: None, allow_destroy }
    }
}

impl Run<'_> {
    async fn check_not_in_use(&self, iam: &StackRecord, state: &State) -> Result<()> {
        let target = self.lifecycle.target(&iam.identity.target)?;
        let made = target.made_identities(state);
        if let Some(StackRecord {
            identity, inputs: Inputs::Cluster { config, node_identities, .. }, ..
        }) = &self.record.cluster
        {
            let is_named = made
                .iter()
                .flat_map(|made| made.values())
                .any(|made| node_identities.values().any(|used| used == made));
            if is_named || target.named_identities(config).is_none() {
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
                "remove those nodes first",
            )),
        }
    }
}
