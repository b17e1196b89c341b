//! Installing and upgrading a Helm release, and going back if that fails.

use serde_json::Value;

use super::Bootstrap;
use crate::addons::{AddonObjects, Chart, HelmRelease, Inventory, LiveObject, ObjectId, Owner, Rendered};
use crate::helm::HelmSession;
use crate::script::quote;
use crate::{Api, Error, Result, Trouble};

const SHOWN_PODS: usize = 6;

impl Bootstrap<'_> {
    /// Helm deletes nothing here that is precious or that another add-on has: that is left to `prune`.
    /// `inventory` has all that any add-on has or had. With `waits`, the pods must become ready.
    pub(super) async fn install_chart(
        &self,
        api: &Api<'_>,
        addon: &Rendered,
        chart: &Chart,
        inventory: &Inventory,
        waits: bool,
    ) -> Result<()> {
        let (release, stop) = (&chart.release, self.pace.stop);
        let helm = self.retry(async || HelmSession::open(api).await).await?;
        self.retry(async || api.forget_revisions(release, UNFINISHED).await).await?;
        let before = stop.unless_requested(helm.history(release)).await??;
        let released = stop.unless_requested(helm.objects(release)).await??;
        let [old, new] =
            [&released, &addon.objects].map(|objects| AddonObjects::new(Some(release), objects).objects);
        // After a failed revision, Helm also deletes what only the last good one had.
        let recorded = inventory.get(&addon.name).into_iter().flat_map(|own| own.objects.keys());
        let ids: Vec<_> = old.keys().chain(new.keys()).chain(recorded).collect();
        let live = self.retry(async || api.objects(ids.iter().copied()).await).await?;

        let is_adopted = |object: &&LiveObject| {
            let is_own_namespace =
                object.id.resource() == "namespace" && object.id.name() == release.namespace;
            let is_cctls = match &object.owner {
                Owner::Release(other) => other != release && is_recorded(inventory, other),
                Owner::Manifests => true,
                Owner::Other => is_own_namespace,
            };
            is_cctls && new.keys().any(|id| id.names(&object.id))
        };
        let adopted: Vec<_> = live.iter().filter(is_adopted).collect();
        let others = inventory.iter().filter(|(name, _)| **name != addon.name);
        let elsewhere: Vec<_> = others.flat_map(|(_, other)| other.objects.keys()).collect();
        let is_protected = |object: &&LiveObject| match object.owner == Owner::Release(release.clone()) {
            true => object.facts.precious.is_some() || elsewhere.iter().any(|id| id.names(&object.id)),
            false => is_adopted(object) || old.keys().any(|id| id.names(&object.id)),
        };
        let protected: Vec<_> = live.iter().filter(is_protected).collect();
        self.retry(async || api.hand_over(&adopted, Some(release)).await).await?;
        self.retry(async || api.protect(&protected, true).await).await?;

        let upgrade = async {
            let Err(error) = helm.upgrade(chart, &addon.revision, waits).await else { return Ok(()) };
            // The rollback removes the pods that could tell why.
            let troubles = api.release_troubles(new.keys()).await.unwrap_or_default();
            let has_begun = helm.history(release).await.map_or(true, |after| after.last() != before.last());
            let outcome = match before.deployed() {
                _ if !has_begun => "The release is unchanged".to_owned(),
                Some(number) => match helm.roll_back(chart, number, waits).await {
                    Ok(()) => format!("The release was rolled back to its revision {number}"),
                    Err(failure) => format!("The rollback failed too: {failure}"),
                },
                None => "The release has never worked, so it stays as it is for you to look at".to_owned(),
            };
            Err(Error::ChartFailed { message: format!("{error}\n{outcome}"), troubles })
        };
        let outcome = stop.unless_requested(upgrade).await?;
        // Helm has its own time limit, which may have used up this step's.
        let unprotected = stop.unless_requested(api.protect(&protected, false)).await?;
        outcome.and(unprotected)
    }
}

/// The revisions that a killed Helm leaves behind, and that make it refuse every later upgrade.
const UNFINISHED: &str = ",status in (pending-install,pending-upgrade,pending-rollback,uninstalling)";

pub(super) fn is_recorded(inventory: &Inventory, release: &HelmRelease) -> bool {
    inventory.values().any(|addon| addon.release.as_ref() == Some(release))
}

impl Api<'_> {
    /// Deletes Helm's own record of those revisions that also fit `selector`, and none of their objects.
    pub(super) async fn forget_revisions(&self, release: &HelmRelease, selector: &str) -> Result<()> {
        let selector = quote(&format!("owner=helm,name={}{selector}", release.name));
        self.run(&format!("kubectl delete secret -n {} -l {selector}", quote(&release.namespace)))
            .await
            .map(drop)
    }

    async fn release_troubles<'a>(
        &self,
        objects: impl Iterator<Item = &'a ObjectId>,
    ) -> Result<Vec<Trouble>> {
        let objects: Vec<_> = objects.collect();
        let mut troubles = Vec::new();
        for namespace in std::collections::BTreeSet::from_iter(objects.iter().filter_map(|id| id.namespace()))
        {
            let pods: Vec<Value> = self.list(&format!("pods -n {}", quote(namespace))).await?;
            let refusals: Vec<Value> = self
                .list(&format!("events -n {} --field-selector reason=FailedCreate", quote(namespace)))
                .await?;
            let found = pods.iter().filter_map(pod_trouble).chain(refusals.iter().filter_map(refusal));
            // A controller names what it makes after itself, and most charts name their hooks after a workload.
            let is_own = |name: &str| objects.iter().any(|id| name.starts_with(id.name()));
            troubles.extend(found.filter(|(_, name, _)| is_own(name)).map(|(kind, name, reason)| Trouble {
                subject: format!("{kind} {namespace}/{name}"),
                reason: self.ssh.secrets.mask(&reason),
                log: Vec::new(),
            }));
        }
        troubles.truncate(SHOWN_PODS);
        Ok(troubles)
    }
}

/// The kind, the name and the reason.
type Finding<'a> = (&'a str, &'a str, String);

fn pod_trouble(pod: &Value) -> Option<Finding<'_>> {
    let items = |key: &str| pod["status"][key].as_array().into_iter().flatten();
    let containers = items("initContainerStatuses").chain(items("containerStatuses"));
    let states = containers.filter(|container| container["ready"] != true).flat_map(|container| {
        [
            &container["state"]["waiting"],
            &container["state"]["terminated"],
            &container["lastState"]["terminated"],
        ]
    });
    let unmet = items("conditions").filter(|condition| condition["status"] == "False");
    let is_telling = |cause: &&Value| {
        cause["reason"]
            .as_str()
            .is_some_and(|reason| !["Completed", "PodCompleted", "PodInitializing"].contains(&reason))
    };
    let cause = states.chain(unmet).find(is_telling)?;
    let detail = cause["message"]
        .as_str()
        .map(str::to_owned)
        .or(cause.get("exitCode").map(|code| format!("exit code {code}")));
    let reason =
        Vec::from_iter(cause["reason"].as_str().map(str::to_owned).into_iter().chain(detail)).join(": ");
    Some(("pod", pod["metadata"]["name"].as_str()?, reason))
}

/// A pod that was refused has only its owner's event.
fn refusal(event: &Value) -> Option<Finding<'_>> {
    let owner = &event["involvedObject"];
    Some((owner["kind"].as_str()?, owner["name"].as_str()?, event["message"].as_str()?.to_owned()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_is_named_with_the_most_telling_reason() {
        let reason = |state: Value, condition: &str| {
            let conditions = json!([{ "status": "False", "reason": condition, "message": "why" }]);
            let status = json!({ "containerStatuses": [{ "ready": false, "state": state }], "conditions": conditions });
            pod_trouble(&json!({ "metadata": { "name": "a" }, "status": status })).map(|(.., reason)| reason)
        };
        let pulling = json!({ "waiting": { "reason": "ErrImagePull", "message": "not found" } });
        let ended = |reason, code| json!({ "terminated": { "reason": reason, "exitCode": code } });

        assert_eq!(reason(pulling, "ContainersNotReady").unwrap(), "ErrImagePull: not found");
        assert_eq!(
            reason(ended("OOMKilled", 137), "ContainersNotReady").unwrap(),
            "OOMKilled: exit code 137"
        );
        assert_eq!(reason(Value::Null, "Unschedulable").unwrap(), "Unschedulable: why");
        assert_eq!(reason(ended("Completed", 0), "PodCompleted"), None);
    }
}
