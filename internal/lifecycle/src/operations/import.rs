//! Adopting a resource that exists, as a part of an upgrade.

use cctl_cloud::Stack;
use cctl_engine::{Action, Address, Import, Planned, State};

use crate::adoption::Adoption;
use crate::converge::Goal;
use crate::draft::Draft;
use crate::run::{Run, Subject};
use crate::{
    Approval, Converged, Diff, Error, Kind, Lifecycle, Mode, NodeOptions, Operation, Result, StackRecord,
};

impl Lifecycle {
    pub async fn import(
        &self,
        stack: Stack,
        import: Import,
        mode: Mode,
        approval: Approval,
        nodes: NodeOptions,
    ) -> Result<Converged> {
        if self.is_blank() {
            return Err(Error::absent(stack));
        }
        self.locked(Subject { command: "cctl import", stack: Some(stack), mode }, async |run| {
            let entry = run.upgradable(stack)?.clone();
            let adoption = run.adopt(&entry, import).await?;
            let goal = match stack {
                Stack::Cluster => {
                    run.cluster_goal(self.required_config()?, Operation::Upgrade, mode, approval, nodes)
                        .await?
                }
                Stack::Iam => self.iam_goal(entry, Operation::Upgrade, mode, approval),
            };
            run.converge(Goal { adoption, ..goal }).await
        })
        .await
    }
}

impl Run<'_> {
    async fn adopt(&self, entry: &StackRecord, import: Import) -> Result<Adoption> {
        let (stack, Import { address, id }) = (entry.inputs.stack(), &import);
        let (state, target) = (self.state(stack).await?, self.lifecycle.target(&entry.identity.target)?);
        let mut alike = state.resources.iter().filter(|resource| resource.address.kind() == address.kind());
        if let Some(known) = alike.find(|resource| resource.id() == id || target.cloud_id(resource) == *id) {
            let hint = match known.address == *address {
                true => "there is nothing to import",
                false => "`cctl state mv` gives it another address",
            };
            return Err(Error::new(
                Kind::Usage,
                format!("{id} is managed already, as {}", known.address),
                hint,
            ));
        }
        let superseded = match state.resource(address) {
            Some(other) if !self.is_gone(entry, &state, address).await? => {
                return Err(Error::new(
                    Kind::Usage,
                    format!("{address} is managed already: it is {}, which still exists", other.id()),
                    "name another address, or first give that resource another with `cctl state mv`",
                ));
            }
            other => other.map(|gone| gone.address.clone()),
        };
        Ok(Adoption {
            imports: vec![import],
            superseded: superseded.into_iter().collect(),
            ..Adoption::default()
        })
    }

    /// Only the provider knows that of every kind of resource, so it takes a plan.
    async fn is_gone(&self, entry: &StackRecord, state: &State, address: &Address) -> Result<bool> {
        self.lifecycle.step(format!("Looking whether {address} still exists"));
        let (real, source) = (self.store.module(entry.inputs.stack()), self.lifecycle.source(entry)?);
        let draft = Draft::new(&self.lifecycle.workspace, &real, &source, Some(state))?;
        self.init(entry.inputs.stack(), &draft.module).await?;
        let planned = self.engine.plan(&draft.module, &[], &[], &drop).await?;
        Ok(creates(&planned, address))
    }
}

impl Adoption {
    /// What the user asks for goes before what was found by its mark.
    pub fn include(&mut self, asked: &Self) {
        self.imports.retain(|found| asked.imports.iter().all(|import| import.address != found.address));
        self.superseded.retain(|address| !asked.superseded.contains(address));
        self.imports.extend(asked.imports.iter().cloned());
        self.superseded.extend(asked.superseded.iter().cloned());
    }

    /// Refuses a plan that lacks one of these imports.
    pub fn check_planned(&self, planned: &Planned) -> Result<()> {
        let is_planned = |import: &&Import| {
            planned.outline.changes.iter().any(|change| change.imported && change.address == import.address)
        };
        let Some(Import { address, id }) = self.imports.iter().find(|import| !is_planned(import)) else {
            return Ok(());
        };
        if creates(planned, address) {
            let hint =
                "check the id; the provider's page on that type says, under Import, which form it takes";
            return Err(Error::new(
                Kind::Usage,
                format!("the cloud has no {} with the id {id}", address.kind()),
                hint,
            ));
        }
        let open = planned.outline.changes.iter().filter(|change| change.action == Action::Create);
        let open: Vec<_> = open
            .map(|change| &change.address)
            .filter(|own| own.kind() == address.kind())
            .map(Address::as_str)
            .collect();
        let hint = match open.as_slice() {
            [] => "first add it, in cctl.yaml or your own files. `upgrade check` then shows its address"
                .to_owned(),
            all => format!("the plan would create {}", all.join(", ")),
        };
        Err(Error::new(Kind::Usage, format!("the templates have no resource {address}"), hint))
    }

    /// Whoever adopts a resource means to keep it, whatever its kind.
    pub fn protect(&self, diff: &mut Diff) {
        for (part, change) in &mut diff.changes {
            if self.imports.iter().any(|import| import.address == change.address) {
                part.precious.get_or_insert("the resource that is being adopted");
                diff.rolled.remove(&change.address);
                diff.lost.remove(&change.address);
            }
        }
    }
}

fn creates(planned: &Planned, address: &Address) -> bool {
    planned.outline.changes.iter().any(|change| change.action == Action::Create && change.address == *address)
}
