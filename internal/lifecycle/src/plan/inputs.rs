//! All that a plan is made from. It is read once, at the start of a run.

use std::time::Duration;

use cctl_cloud::{Lost, NodeId, Pins, Stack, Target};
use cctl_config::Role;
use cctl_engine::{Additions, Address, Migration, Move, State};
use cctl_error::{Code, Hint};

use super::KubernetesPlan;
use super::adoption::Adoption;
use super::rename::moved;
use super::settings::SettingsPlan;
use crate::model::{ClusterRecord, Error, KubernetesRecord, Operation, Result, StackRecord};

/// The flags that concern nodes.
#[derive(Clone, Debug, Default)]
pub struct NodeOptions {
    /// For the bootstrap of Kubernetes, from when the machines are there, and for each step of a roll.
    pub time_limit: Duration,
    pub rotate_join_token: bool,
    /// Whether each group's image is looked up again.
    pub upgrade_images: bool,
    /// The control-plane nodes, as the user typed them, that get new machines although the templates do not ask for that.
    pub replace: Vec<String>,
}

impl NodeOptions {
    pub(crate) fn check_names(&self, pins: &Pins) -> Result<()> {
        let Some(node) = self.replace.iter().find(|node| !pins.nodes.contains_key(node.as_str())) else {
            return Ok(());
        };
        let names: Vec<&str> = pins.nodes.keys().map(|node| &**node).collect();
        let message = format!("--replace names {node:?}, which is no control-plane node");
        Err(Error::new(
            Code::InvalidArguments,
            message,
            Hint::cli(format!("name one of {}", names.join(", "))),
        ))
    }

    pub(crate) fn replaces(&self, node: &NodeId) -> bool {
        self.replace.iter().any(|named| **named == **node)
    }
}

pub(crate) struct PlanInputs {
    pub operation: Operation,
    pub target: &'static Target,
    /// The entry that the record has once the run is done.
    pub goal: StackRecord,
    /// What was last applied, with its groups under the goal's keys. `None` for a new stack.
    pub recorded: Option<StackRecord>,
    pub state: State,
    pub nodes: NodeOptions,
    pub migrations: Vec<&'static Migration>,
    /// Those of `renamedFrom`, which are part of the plan.
    pub moves: Vec<Move>,
    /// All that is to be imported.
    pub adoption: Adoption,
    /// The part of that which `cctl import` names.
    pub requested_adoption: Adoption,
    pub lost: Vec<Lost>,
    pub kubernetes: KubernetesPlan,
    pub settings: SettingsPlan,
    /// What the user's own Terraform files add and override.
    pub additions: Additions,
}

impl PlanInputs {
    pub fn stack(&self) -> Stack {
        self.goal.inputs.stack()
    }

    pub fn earlier(&self) -> Option<&ClusterRecord> {
        self.recorded.as_ref()?.inputs.cluster()
    }

    pub fn earlier_kubernetes(&self) -> Option<&KubernetesRecord> {
        self.earlier()?.kubernetes.as_ref()
    }

    pub fn is_restore(&self) -> bool {
        self.operation == Operation::Recovery
    }

    /// Whether the state has to be edited before the plan holds.
    pub fn edits_state(&self) -> bool {
        !self.migrations.is_empty() || !self.adoption.superseded.is_empty()
    }

    pub fn is_lost(&self, address: &Address) -> bool {
        self.lost.iter().any(|lost| lost.address == *address)
    }

    /// What the engine must replace although the templates do not say so. It leaves out the machines of
    /// the nodes that `is_held` accepts.
    pub fn forced_replacements(&self, is_held: impl Fn(&NodeId) -> bool) -> Vec<Address> {
        let resources = self.target.resources;
        let tainted = self.state.resources.iter().filter(|resource| resource.tainted);
        let companions =
            tainted.filter_map(|resource| resources.replaced_with(&moved(&self.moves, &resource.address)));
        let lost = self.lost.iter().map(|lost| lost.address.clone());
        let named = self.nodes.replace.iter().filter_map(|node| NodeId::parse(node));
        let requested =
            named.filter(|node| !is_held(node)).flat_map(|node| resources.machine(Role::ControlPlane, &node));
        companions.chain(lost).chain(requested).collect()
    }
}
