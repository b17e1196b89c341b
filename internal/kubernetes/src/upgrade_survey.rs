//! What in a running cluster may stop the upgrade to another minor version.

use std::collections::BTreeSet;

use futures_util::future::try_join_all;
use serde_json::Value;

use crate::script::quote;
use crate::{Api, Result};

const DEPRECATED: &str =
    "kubectl get --raw /metrics | { grep '^apiserver_requested_deprecated_apis{' || :; }";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UpgradeSurvey {
    pub deprecated_apis: BTreeSet<DeprecatedApi>,
    /// `NAMESPACE/NAME` of each disruption budget that has pods and lets none of them go.
    pub blocking_budgets: Vec<String>,
    pub dead_webhooks: Vec<DeadWebhook>,
}

/// One that a client has asked for since an API server last started.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct DeprecatedApi {
    /// As `GROUP/VERSION RESOURCE`.
    pub name: String,
    /// The first minor version that lacks it.
    pub removed_in: u32,
}

/// An admission webhook that refuses requests when it fails, and whose Service has no ready endpoint.
#[derive(Clone, Debug, PartialEq)]
pub struct DeadWebhook {
    pub name: String,
    /// As `NAMESPACE/NAME`.
    pub service: String,
}

impl Api<'_> {
    pub async fn survey_upgrade(&self) -> Result<UpgradeSurvey> {
        // Each server counts only its own requests.
        let ask = async |host| Api::new(self.ssh, Vec::from([host])).run(DEPRECATED).await;
        let metrics = try_join_all(self.hosts.iter().cloned().map(ask)).await?;
        let budgets: Vec<Value> = self.list("poddisruptionbudgets -A").await?;
        Ok(UpgradeSurvey {
            deprecated_apis: metrics
                .iter()
                .flat_map(|text| text.lines())
                .filter_map(deprecated_api)
                .collect(),
            blocking_budgets: budgets.iter().filter(|budget| is_blocking(budget)).map(full_name).collect(),
            dead_webhooks: self.dead_webhooks().await?,
        })
    }

    async fn dead_webhooks(&self) -> Result<Vec<DeadWebhook>> {
        let mut webhooks = required_webhooks(
            &self.list("validatingwebhookconfigurations,mutatingwebhookconfigurations").await?,
        );
        if webhooks.is_empty() {
            return Ok(webhooks);
        }
        let names = Vec::from_iter(webhooks.iter().filter_map(|webhook| webhook.service.rsplit('/').next()));
        let selector = quote(&format!("kubernetes.io/service-name in ({})", names.join(",")));
        let slices: Vec<Value> = self.list(&format!("endpointslices -A -l {selector}")).await?;
        let aliases: Vec<Value> = self.list("services -A --field-selector spec.type=ExternalName").await?;
        let serving =
            BTreeSet::from_iter(slices.iter().filter_map(served_by).chain(aliases.iter().map(full_name)));
        webhooks.retain(|webhook| !serving.contains(&webhook.service));
        Ok(webhooks)
    }
}

fn deprecated_api(line: &str) -> Option<DeprecatedApi> {
    let labels = line.split(['{', '}']).nth(1)?;
    let label = |name: &str| {
        labels.split(',').find_map(|label| label.strip_prefix(name)?.strip_prefix("=\"")?.strip_suffix('"'))
    };
    let name = format!("{}/{} {}", label("group")?, label("version")?, label("resource")?);
    let removed_in = label("removed_release")?.strip_prefix("1.")?.parse().ok()?;
    Some(DeprecatedApi { name: name.trim_start_matches('/').to_owned(), removed_in })
}

fn is_blocking(budget: &Value) -> bool {
    budget["status"]["disruptionsAllowed"] == 0 && budget["status"]["expectedPods"].as_u64() > Some(0)
}

/// Those that fail closed, and are behind a Service.
fn required_webhooks(configurations: &[Value]) -> Vec<DeadWebhook> {
    let webhooks = configurations.iter().filter_map(|own| own["webhooks"].as_array()).flatten();
    let behind_service = |webhook: &Value| {
        let service = &webhook["clientConfig"]["service"];
        let service = format!("{}/{}", service["namespace"].as_str()?, service["name"].as_str()?);
        Some(DeadWebhook { name: webhook["name"].as_str()?.to_owned(), service })
    };
    webhooks.filter(|webhook| webhook["failurePolicy"] != "Ignore").filter_map(behind_service).collect()
}

/// The Service of an EndpointSlice that has a ready endpoint. One without that condition counts as ready.
fn served_by(slice: &Value) -> Option<String> {
    slice["endpoints"].as_array()?.iter().find(|endpoint| endpoint["conditions"]["ready"] != false)?;
    let metadata = &slice["metadata"];
    Some(format!(
        "{}/{}",
        metadata["namespace"].as_str()?,
        metadata["labels"]["kubernetes.io/service-name"].as_str()?
    ))
}

fn full_name(object: &Value) -> String {
    ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default()).join("/")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_api_with_a_release_of_removal_counts() {
        let read = |group: &str, release: &str| {
            let line = format!(
                r#"apiserver_requested_deprecated_apis{{group="{group}",removed_release="{release}",resource="things",subresource="status",version="v1beta1"}} 1"#
            );
            deprecated_api(&line).map(|api| (api.name, api.removed_in))
        };
        assert_eq!(read("a.k8s.io", "1.37"), Some(("a.k8s.io/v1beta1 things".to_owned(), 37)));
        assert_eq!(read("", "1.37"), Some(("v1beta1 things".to_owned(), 37)));
        assert_eq!(read("", ""), None);
    }

    #[test]
    fn a_budget_without_pods_blocks_nothing() {
        let budget =
            |(allowed, pods)| json!({ "status": { "disruptionsAllowed": allowed, "expectedPods": pods } });
        assert_eq!([(0, 2), (1, 2), (0, 0)].map(|counts| is_blocking(&budget(counts))), [true, false, false]);
    }

    #[test]
    fn a_webhook_matters_if_it_fails_closed_and_is_served_by_any_ready_endpoint() {
        let behind_service = json!({ "service": { "namespace": "n", "name": "s" } });
        let webhooks = json!({ "webhooks": [
            { "name": "strict", "failurePolicy": "Fail", "clientConfig": behind_service },
            { "name": "lenient", "failurePolicy": "Ignore", "clientConfig": behind_service },
            { "name": "outside", "failurePolicy": "Fail", "clientConfig": { "url": "https://a.test" } },
        ] });
        let strict = DeadWebhook { name: "strict".into(), service: "n/s".into() };
        assert_eq!(required_webhooks(&[webhooks, json!({})]), [strict]);

        let metadata = json!({ "namespace": "n", "labels": { "kubernetes.io/service-name": "s" } });
        let served = |endpoints: Value| served_by(&json!({ "metadata": metadata, "endpoints": endpoints }));
        assert_eq!(served(json!([{ "conditions": { "ready": false } }, {}])).as_deref(), Some("n/s"));
        assert_eq!([json!([{ "conditions": { "ready": false } }]), Value::Null].map(served), [None, None]);
    }
}
