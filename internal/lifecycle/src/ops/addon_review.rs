//! Finding out what a run does to the add-ons' objects in a running cluster.

use cctl_error::ErrorKind;
use cctl_kubernetes::addons::{AddonSurvey, Inventory, Rendered};

use super::Mode;
use crate::exec::{ClusterConnection, Run};
use crate::invocation::Invocation;
use crate::model::Result;
use crate::plan::PlanInputs;
use crate::plan::addon_objects::ObjectInputs;

/// All that the look at the cluster needs, so that it can run while the engine plans.
pub(super) struct AddonReview<'a> {
    connection: Result<Box<dyn ClusterConnection + 'a>>,
    addons: Vec<Rendered>,
    due: Vec<String>,
    inventory: Inventory,
}

/// The add-ons, with what the cluster has said of them if it could be asked.
pub(super) struct ReviewedAddons {
    addons: Vec<Rendered>,
    survey: Option<AddonSurvey>,
}

impl<'a> AddonReview<'a> {
    /// `None` if there is nothing to compare. A restore has no cluster to ask yet, and removes nothing.
    pub async fn prepare(run: &mut Run<'a>, inputs: &PlanInputs, mode: Mode) -> Result<Option<Self>> {
        let cluster =
            inputs.goal.inputs.cluster().filter(|cluster| cluster.is_initialized() && !inputs.is_restore());
        let Some((cluster, record)) =
            cluster.and_then(|cluster| Some((cluster, cluster.kubernetes.as_ref()?)))
        else {
            return Ok(None);
        };
        let plan = &inputs.kubernetes;
        // A cluster from before the inventory gets one in its next apply.
        let lacks_inventory = mode == Mode::Apply && cluster.is_in_use() && !plan.addons.is_empty();
        if record.inventory.is_empty() && !run.addons.has_charts() && !lacks_inventory {
            return Ok(None);
        }
        let addons = run.addons.draft(&plan.due_addons, &inputs.goal, &inputs.state).await?;
        run.invocation.step("Comparing the add-ons with the cluster");
        Ok(Some(Self {
            connection: run.running_cluster(inputs),
            addons,
            due: plan.due_addons.clone(),
            inventory: record.inventory.clone(),
        }))
    }

    /// Without access to the cluster, it says what a comparison with the record leaves out.
    pub async fn look(self, invocation: &Invocation) -> Result<ReviewedAddons> {
        let Self { connection, addons, due, inventory } = self;
        let look = async { connection?.survey_addons(&addons, &due, &inventory).await };
        let survey = match look.await {
            Ok(survey) => Some(survey),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                invocation.notice(format!(
                    "this plan compares the add-ons with the record, and does not cover their fields or others' changes to them: {error}"
                ));
                None
            }
        };
        for gap in survey.iter().flat_map(|survey| &survey.gaps) {
            invocation.notice(format!("this plan does not cover {gap}"));
        }
        Ok(ReviewedAddons { addons, survey })
    }
}

impl ReviewedAddons {
    /// Adds to the inputs what the run does to the objects.
    pub fn add_to(self, inputs: &mut PlanInputs, invocation: &Invocation) -> Result<()> {
        let Some(record) = inputs.goal.kubernetes_mut() else { return Ok(()) };
        let (due, removed) = (&inputs.kubernetes.due_addons, &inputs.kubernetes.removed_addons);
        let mut objects =
            ObjectInputs { record, addons: &self.addons, due, removed, survey: self.survey.as_ref() }
                .plan()?;
        // A permit must be readable, whatever a Secret happens to hold.
        objects
            .changes
            .iter()
            .for_each(|change| invocation.session.secrets.keep_readable(change.address.as_str()));
        record.inventory.append(&mut objects.missing_inventory);
        inputs.kubernetes.due_addons.append(&mut objects.drifted);
        inputs.kubernetes.objects = objects;
        Ok(())
    }
}
