//! The controller of Providers, which only says whether their credentials can be read.

use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use kube::api::{DynamicObject, Patch, PatchParams};
use kube::runtime::controller::{Action, Controller};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::access::Access;
use super::{Operator, credentials, reconcile};
use crate::api::PROVIDER;
use crate::cluster::unless_gone;
use crate::explain::{Failure, Result};

/// Secrets are not watched: that would take the right to read those of every namespace.
const RETRY: Duration = Duration::from_secs(30);

pub async fn control(operator: Arc<Operator>) {
    let all = Api::all_with(operator.client.clone(), &PROVIDER.resource());
    let controller = Controller::new_with(all, watcher::Config::default(), PROVIDER.resource());
    let outcomes = controller.run(check, |_, _, _| Action::requeue(RETRY), operator.clone());
    outcomes.for_each(async |outcome| reconcile::log_error(&operator, PROVIDER.kind, outcome)).await;
}

async fn check(provider: Arc<DynamicObject>, operator: Arc<Operator>) -> Result<Action> {
    let namespace = provider.namespace().unwrap_or_default();
    let (state, message, pause) =
        match credentials::read(&provider, None, &Access::new(&operator, &namespace)).await {
            Ok(_) => ("ready", None, operator.settings.drift_interval),
            Err(failure) => ("ProviderNotReady", Some(failure.message), RETRY),
        };
    let stored = &provider.data["status"];
    if stored["state"] != state || stored["message"].as_str() != message.as_deref() {
        let providers: Api<DynamicObject> =
            Api::namespaced_with(operator.client.clone(), &namespace, &PROVIDER.resource());
        let patch = Patch::Merge(json!({ "status": { "state": state, "message": message } }));
        let patched = providers.patch_status(&provider.name_any(), &PatchParams::default(), &patch).await;
        unless_gone(patched).map_err(Failure::api("write the status"))?;
    }
    Ok(Action::requeue(pause))
}
