//! Naming what may stop the upgrade to another minor version.
//!
//! These are warnings, since none is certain: a client may have moved on since its last request, and a budget or a
//! webhook may recover before the roll needs it.

use cctl_catalog::Version;
use cctl_kubernetes::upgrade_survey::{DeadWebhook, UpgradeSurvey};

use super::{Roll, Warning, WarningKind};

/// The minor version that a roll leads to, if some nodes have another.
pub(crate) fn new_minor(roll: &Roll) -> Option<u32> {
    let minor = |version: &str| Version::parse(version).map(|version| version.minor);
    let old = roll.known.roll.old_version.as_deref().or(roll.earlier.version())?;
    minor(&roll.version).filter(|new| Some(*new) != minor(old))
}

pub(crate) fn warnings(survey: &UpgradeSurvey, minor: u32) -> Vec<Warning> {
    let warning = |kind, subject: &str, message, hint: &str| Warning {
        kind,
        subject: subject.to_owned(),
        message,
        hint: hint.to_owned(),
    };
    let apis = survey.deprecated_apis.iter().filter(|api| api.removed_in <= minor).map(|api| {
        let message = format!("{} is still in use, and Kubernetes 1.{} removes it", api.name, api.removed_in);
        let hint = "first move its clients and manifests to a newer version of that API";
        warning(WarningKind::RemovedApi, &api.name, message, hint)
    });
    let budgets = survey.blocking_budgets.iter().map(|budget| {
        let message = format!("the disruption budget {budget} allows no eviction, so a drain will get stuck");
        warning(WarningKind::BlockingBudget, budget, message, "first give it more ready pods, or loosen it")
    });
    let webhooks = survey.dead_webhooks.iter().map(|DeadWebhook { name, service }| {
        let message = format!(
            "the webhook {name} refuses all that it matches, since its Service {service} has no ready endpoint"
        );
        warning(WarningKind::WebhookDown, name, message, "first bring its pods back, or delete the webhook")
    });
    apis.chain(budgets).chain(webhooks).collect()
}
