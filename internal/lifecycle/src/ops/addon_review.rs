//! Finding out what a run does to the add-ons' objects in a running cluster.

use cctl_error::ErrorKind;

use super::Mode;
use crate::exec::Run;
use crate::model::Result;
use crate::plan::PlanInputs;
use crate::plan::addon_objects::ObjectInputs;

/// Without access to the cluster, it compares with the record and says what that leaves out. A restore
/// has no cluster to ask yet, and removes nothing.
pub(super) async fn review(run: &mut Run<'_>, inputs: &mut PlanInputs, mode: Mode) -> Result<()> {
    let cluster =
        inputs.goal.inputs.cluster().filter(|cluster| cluster.is_initialized() && !inputs.is_restore());
    let Some((cluster, record)) = cluster.and_then(|cluster| Some((cluster, cluster.kubernetes.as_ref()?)))
    else {
        return Ok(());
    };
    let plan = &inputs.kubernetes;
    // A cluster from before the inventory gets one in its next apply.
    let lacks_inventory = mode == Mode::Apply && cluster.is_in_use() && !plan.addons.is_empty();
    if record.inventory.is_empty() && !run.addons.has_charts() && !lacks_inventory {
        return Ok(());
    }
    let addons = run.addons.draft(&plan.due_addons, &inputs.goal, &inputs.state).await?;
    run.invocation.step("Comparing the add-ons with the cluster");
    let look = async {
        let connection =
            run.clusters.connect(run.record().cluster_entry()?, &inputs.state, inputs.nodes.time_limit)?;
        connection.survey_addons(&addons, &plan.due_addons, &record.inventory).await
    };
    let survey = match look.await {
        Ok(survey) => Some(survey),
        Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
        Err(error) => {
            run.invocation.notice(format!(
                "this plan compares the add-ons with the record, and does not cover their fields or others' changes to them: {error}"
            ));
            None
        }
    };
    for gap in survey.iter().flat_map(|survey| &survey.gaps) {
        run.invocation.notice(format!("this plan does not cover {gap}"));
    }
    let (due, removed) = (&plan.due_addons, &plan.removed_addons);
    let mut objects =
        ObjectInputs { record, addons: &addons, due, removed, survey: survey.as_ref() }.plan()?;
    // A permit must be readable, whatever a Secret happens to hold.
    objects
        .changes
        .iter()
        .for_each(|change| run.invocation.session.secrets.keep_readable(change.address.as_str()));
    if let Some(record) = inputs.goal.kubernetes_mut() {
        record.inventory.append(&mut objects.missing_inventory);
    }
    inputs.kubernetes.due_addons.append(&mut objects.drifted);
    inputs.kubernetes.objects = objects;
    Ok(())
}
