//! The record: what cctl must remember beside the engine's states.

use std::collections::{BTreeMap, BTreeSet};

use cctl_cloud::{IamOptions, Identity, Stack, Target};
use cctl_engine::{Flavor, Providers, Secrets};
use cctl_error::{Code, Hint};
use serde::{Deserialize, Serialize};

use super::{ClusterRecord, Error, KubernetesRecord, Location, Operation, Result};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub engine: Option<EngineRecord>,
    pub cluster: Option<StackRecord>,
    pub iam: Option<StackRecord>,
    /// Terminated clusters whose volumes were kept, so that they can still be found.
    pub kept_volumes: Vec<Identity>,
    /// Left behind in a backend, for runners whose config still names it.
    pub moved_to: Option<Location>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EngineRecord {
    pub flavor: Flavor,
    pub version: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StackRecord {
    pub identity: Identity,
    pub inputs: Inputs,
    pub template_version: u32,
    pub providers: Providers,
    /// The names of the state migrations that it needs no more.
    pub migrations: Vec<String>,
    /// Whether it was ever complete. From then on it may be in use, and is never rolled back.
    pub was_created: bool,
    /// Set before the first change and cleared after the last. While it is set, the cloud may hold
    /// what the state does not.
    pub unfinished: Option<Operation>,
    /// Set when an older copy, or none, has taken the state's place. Until a run has finished, the state
    /// may lack the user's own resources, which no ownership tag brings back.
    #[serde(default)]
    pub has_lost_state: bool,
    /// The keys of the tags that cctl has set and is to remove, until a run has finished. All others stay.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub retired_tags: BTreeSet<String>,
}

/// What a stack's variables were last made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Inputs {
    Cluster(Box<ClusterRecord>),
    Iam { tags: BTreeMap<String, String>, options: IamOptions },
}

impl Record {
    /// The engine that its stacks run on.
    pub fn flavor(&self) -> Option<Flavor> {
        self.engine.as_ref().map(|engine| engine.flavor).filter(|_| !self.is_empty())
    }

    pub fn check_template_versions(&self) -> Result<()> {
        let versions = Stack::ALL.into_iter().filter_map(|stack| Some(self.stack(stack)?.template_version));
        let own = cctl_templates::VERSION;
        let Some(newer) = versions.max().filter(|version| *version > own) else { return Ok(()) };
        let message = format!("this workspace has templates of version {newer}, and this cctl has {own}");
        Err(Error::new(Code::NewerFormat, message, "use a newer cctl"))
    }

    pub fn stack(&self, stack: Stack) -> Option<&StackRecord> {
        match stack {
            Stack::Cluster => self.cluster.as_ref(),
            Stack::Iam => self.iam.as_ref(),
        }
    }

    pub fn stack_mut(&mut self, stack: Stack) -> &mut Option<StackRecord> {
        match stack {
            Stack::Cluster => &mut self.cluster,
            Stack::Iam => &mut self.iam,
        }
    }

    pub(crate) fn cluster_entry(&self) -> Result<&StackRecord> {
        self.cluster.as_ref().ok_or_else(|| Error::stack_missing(Stack::Cluster))
    }

    pub fn cluster_record(&self) -> Option<&ClusterRecord> {
        self.cluster.as_ref()?.inputs.cluster()
    }

    pub fn kubernetes(&self) -> Option<&KubernetesRecord> {
        self.cluster_record()?.kubernetes.as_ref()
    }

    /// Whether a stack was created to the end, and has not begun to be removed.
    pub fn is_created(&self, stack: Stack) -> bool {
        self.stack(stack)
            .is_some_and(|entry| !matches!(entry.unfinished, Some(Operation::Create | Operation::Terminate)))
    }

    /// The recorded stack, if it can be upgraded.
    pub fn upgradable(&self, stack: Stack) -> Result<&StackRecord> {
        let entry = self.not_removed(stack)?;
        entry.inputs.cluster().into_iter().try_for_each(ClusterRecord::check_not_restoring)?;
        Ok(entry)
    }

    /// The recorded stack, unless its removal has begun or it is only partly attached.
    pub fn not_removed(&self, stack: Stack) -> Result<&StackRecord> {
        let entry = self.stack(stack).ok_or_else(|| Error::stack_missing(stack))?;
        self.check_attached(stack)?;
        if entry.unfinished != Some(Operation::Terminate) {
            return Ok(entry);
        }
        let [remove, create] =
            [Operation::Terminate, Operation::Create].map(|operation| operation.command(stack));
        Err(Error::new(
            Code::OperationUnfinished,
            format!("{} is partly removed", entry.identity.full_name()),
            Hint::cli(format!("finish that with `{remove}`, or build it up again with `{create}`")),
        ))
    }

    /// Refuses a stack that is only partly attached.
    pub(crate) fn check_attached(&self, stack: Stack) -> Result<()> {
        let Some(entry) = self.stack(stack).filter(|entry| entry.unfinished == Some(Operation::Attach))
        else {
            return Ok(());
        };
        let hint = match &self.cluster {
            Some(cluster) => format!("finish that with `cctl attach {}`", cluster.identity.uid),
            None => "their cluster is gone: remove them with `cctl iam destroy`".to_owned(),
        };
        let message = format!("{} is only partly attached", entry.identity.full_name());
        Err(Error::new(Code::OperationUnfinished, message, Hint::cli(hint)))
    }

    /// Refuses a record that has moved, unless to the place where it will be looked for next.
    pub fn check_not_moved(&self, next: Option<&Location>) -> Result<()> {
        let Some(place) = self.moved_to.as_ref().filter(|place| Some(*place) != next) else { return Ok(()) };
        let place = if place.remote.is_some() { place.to_string() } else { "someone's workspace".to_owned() };
        let message = format!("this state has been moved to {place}");
        Err(Error::new(Code::StateConflict, message, "bring `state:` in cctl.yaml up to date"))
    }

    /// Has the nodes' credentials masked, and the stacks' names left readable.
    pub(crate) fn teach(&self, secrets: &Secrets) {
        self.kubernetes()
            .into_iter()
            .for_each(|kubernetes| cctl_kubernetes::conceal(&kubernetes.credentials, secrets));
        self.cluster_record()
            .into_iter()
            .for_each(|cluster| cctl_kubernetes::conceal_proxy(&cluster.config, secrets));
        self.cluster.iter().chain(&self.iam).for_each(|entry| entry.identity.keep_readable(secrets));
    }

    /// The clusters that are gone, and whose volumes are this workspace's: kept, or taken over from a snapshot.
    pub(crate) fn volume_owners(&self) -> Vec<Identity> {
        let source =
            self.cluster_record().and_then(ClusterRecord::source).filter(|source| source.takes_volumes);
        let taken = source.map(|source| &source.cluster).filter(|own| !self.kept_volumes.contains(own));
        self.kept_volumes.iter().chain(taken).cloned().collect()
    }

    pub fn uids(&self) -> Vec<&str> {
        let stacks = self.cluster.iter().chain(&self.iam).map(|entry| &entry.identity);
        stacks.chain(&self.kept_volumes).map(|identity| identity.uid.as_str()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.uids().is_empty()
    }
}

impl StackRecord {
    /// It fails for the entry of the IAM stack.
    pub fn cluster(&self) -> Result<&ClusterRecord> {
        self.inputs.cluster().ok_or_else(|| Error::stack_missing(Stack::Cluster))
    }

    pub(crate) fn cluster_mut(&mut self) -> Option<&mut ClusterRecord> {
        match &mut self.inputs {
            Inputs::Cluster(cluster) => Some(cluster),
            Inputs::Iam { .. } => None,
        }
    }

    pub(crate) fn kubernetes_mut(&mut self) -> Option<&mut KubernetesRecord> {
        self.cluster_mut()?.kubernetes.as_mut()
    }

    /// Whether resources that once existed may be missing from a state that has this many.
    pub(crate) fn may_lack_resources(&self, count: usize) -> bool {
        let was_whole = self.was_created && self.unfinished != Some(Operation::Terminate);
        self.has_lost_state || was_whole && count == 0
    }

    /// Takes over the tags that an earlier entry had, and this one lacks.
    pub(crate) fn retire_tags_of(&mut self, earlier: &Self) {
        let (had, has) = (&earlier.retired_tags | &earlier.inputs.tag_keys(), self.inputs.tag_keys());
        self.retired_tags = &had - &has;
        if let Some((old, new)) = earlier.inputs.cluster().zip(self.inputs.cluster()) {
            self.retired_tags.extend(&retired_group_tags(&old.config, &new.config) - &has);
        }
    }

    /// This entry, with the cluster at another stage.
    pub(crate) fn with_cluster(&self, cluster: ClusterRecord) -> Self {
        Self {
            identity: self.identity.clone(),
            inputs: Inputs::Cluster(Box::new(cluster)),
            providers: self.providers.clone(),
            migrations: self.migrations.clone(),
            retired_tags: self.retired_tags.clone(),
            ..*self
        }
    }

    /// It fails for a cluster without Kubernetes, and for one whose creation is unfinished.
    pub(crate) fn running_kubernetes(&self) -> Result<&KubernetesRecord> {
        let Some(kubernetes) = &self.cluster()?.kubernetes else {
            let message = "this cluster was created without `kubernetes`";
            return Err(Error::new(Code::InvalidArguments, message, "use this on a cluster with Kubernetes"));
        };
        if !self.was_created || !kubernetes.is_initialized() {
            let hint = Hint::cli("finish it with `cctl create`");
            return Err(Error::new(Code::OperationUnfinished, "the cluster's creation is unfinished", hint));
        }
        Ok(kubernetes)
    }

    /// A stack that does not exist yet, and so needs no migration.
    pub(crate) fn new(target: &Target, name: &str, account: &str, region: &str, inputs: Inputs) -> Self {
        let uid = uuid::Uuid::new_v4().simple().to_string()[..8].to_owned();
        let [name, account, region] = [name, account, region].map(str::to_owned);
        Self {
            identity: Identity { uid, name, target: target.name().to_owned(), account, region },
            migrations: target
                .migrations(inputs.stack())
                .iter()
                .map(|migration| migration.name.to_owned())
                .collect(),
            inputs,
            template_version: cctl_templates::VERSION,
            providers: Providers::default(),
            was_created: false,
            unfinished: None,
            has_lost_state: false,
            retired_tags: BTreeSet::new(),
        }
    }
}

impl Inputs {
    pub fn stack(&self) -> Stack {
        match self {
            Self::Cluster(_) => Stack::Cluster,
            Self::Iam { .. } => Stack::Iam,
        }
    }

    pub fn cluster(&self) -> Option<&ClusterRecord> {
        match self {
            Self::Cluster(cluster) => Some(cluster),
            Self::Iam { .. } => None,
        }
    }

    /// As `RemovedTag::key` has them, which counts a permissions boundary among the tags.
    fn tag_keys(&self) -> BTreeSet<String> {
        match self {
            Self::Cluster(cluster) => cluster.config.tags.keys().cloned().collect(),
            Self::Iam { tags, options } => {
                let boundary =
                    options.permissions_boundary.as_ref().map(|_| "permissions_boundary".to_owned());
                tags.keys().cloned().chain(boundary).collect()
            }
        }
    }

    pub(crate) fn is_protected(&self) -> bool {
        self.cluster().is_some_and(|cluster| cluster.config.deletion_protection == Some(true))
    }

    pub fn image(&self) -> Option<&str> {
        self.cluster().map(|cluster| cluster.pins.image(&cluster.config).id.as_str())
    }
}

/// The keys that any group loses, among its own tags and those of its node template.
fn retired_group_tags(old: &cctl_config::Config, new: &cctl_config::Config) -> BTreeSet<String> {
    let keys = |config: &cctl_config::Config, key: &str| -> BTreeSet<String> {
        let Some(group) = config.node_groups.get(key) else { return BTreeSet::new() };
        let template = cctl_cloud::autoscaler::node_template_tags(config, key, group);
        group.tags.keys().cloned().chain(template).collect()
    };
    let renames = new.renames();
    let lost = |key: &String| &keys(old, key) - &keys(new, renames.get(key.as_str()).copied().unwrap_or(key));
    old.node_groups.keys().flat_map(lost).collect()
}
