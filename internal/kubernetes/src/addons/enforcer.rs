//! Keeping the default policy enforcer from clusters that it could disturb.

use cctl_cloud::addon::{ENFORCER, ENFORCER_ANNOTATION, NAMESPACE};
use serde_json::Value;

use super::rivals::container_images;
use crate::{Api, Error, Result};

/// Parts of the images of the programs that enforce NetworkPolicies on a node.
const IMAGES: [&str; 7] =
    [ENFORCER, "calico/node", "calico-node", "kube-router", "cilium/cilium", "antrea-agent", "weave-npc"];

/// What a running cluster has that bears on a new enforcer.
#[derive(Debug, Default, PartialEq)]
pub struct PolicySurvey {
    /// Each NetworkPolicy, as `NAMESPACE/NAME`.
    pub policies: Vec<String>,
    /// Each DaemonSet of the user's that enforces them, in the same form.
    pub other_enforcers: Vec<String>,
    /// Whether an earlier run has applied cctl's.
    pub has_default_enforcer: bool,
}

impl PolicySurvey {
    fn new(objects: &[Value]) -> Self {
        let policies = objects.iter().filter(|object| object["kind"] == "NetworkPolicy");
        Self {
            policies: policies.map(full_name).collect(),
            other_enforcers: objects
                .iter()
                .filter(|object| is_other_enforcer(object))
                .map(full_name)
                .collect(),
            has_default_enforcer: objects.iter().any(is_default_enforcer),
        }
    }
}

impl Api<'_> {
    pub async fn survey_policies(&self) -> Result<PolicySurvey> {
        // Calico has a kind of the same name.
        Ok(PolicySurvey::new(&self.list("networkpolicies.networking.k8s.io,daemonsets -A").await?))
    }

    /// The rules that it leaves on the nodes pass every packet while nothing reads their queue.
    pub(crate) async fn delete_default_enforcer(&self) -> Result<()> {
        let named = format!("daemonsets -n {NAMESPACE} --field-selector metadata.name={ENFORCER}");
        if self.list::<Value>(&named).await?.iter().any(is_default_enforcer) {
            self.run(&format!("kubectl delete daemonset --ignore-not-found -n {NAMESPACE} {ENFORCER}"))
                .await?;
        }
        Ok(())
    }
}

/// For the user's manifests, in a cluster that is to have the default enforcer or Cilium.
pub(super) fn refuse_another(manifest: &str, objects: &[Value], has_cilium: bool) -> Result<()> {
    let (own, hint) = match has_cilium {
        true => ("Cilium", "take it out, or set `kubernetes.addons.podNetwork: custom`"),
        false => ("cctl's enforcer", "set `kubernetes.addons.networkPolicy: custom`"),
    };
    objects.iter().find(|object| is_other_enforcer(object)).map_or(Ok(()), |other| {
        Err(Error::invalid_input(
            format!("{manifest} has {}, which would enforce NetworkPolicies beside {own}", full_name(other)),
            hint,
        ))
    })
}

fn is_default_enforcer(object: &Value) -> bool {
    object["kind"] == "DaemonSet" && object["metadata"]["annotations"].get(ENFORCER_ANNOTATION).is_some()
}

fn is_other_enforcer(object: &Value) -> bool {
    object["kind"] == "DaemonSet"
        && !is_default_enforcer(object)
        && container_images(object).any(|image| IMAGES.iter().any(|known| image.contains(known)))
}

fn full_name(object: &Value) -> String {
    let field = |key: &str| object["metadata"][key].as_str().unwrap_or("default").to_owned();
    format!("{}/{}", field("namespace"), field("name"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set(name: &str, image: &str) -> Value {
        let pod = json!({ "containers": [{ "image": "pause" }, { "image": image }] });
        json!({ "kind": "DaemonSet", "metadata": { "namespace": "a", "name": name }, "spec": { "template": { "spec": pod } } })
    }

    #[test]
    fn cctls_enforcer_is_told_from_the_users() {
        let image = "registry.k8s.io/networking/kube-network-policies:v1.1.1";
        let mut own = daemon_set(ENFORCER, image);
        own["metadata"]["annotations"] = json!({ ENFORCER_ANNOTATION: "true" });
        let policy = json!({ "kind": "NetworkPolicy", "metadata": { "namespace": "apps", "name": "deny" } });
        let others = [
            daemon_set("copy", image),
            daemon_set("canal", "quay.io/calico/node:v3"),
            daemon_set("logs", "fluentd"),
        ];

        let survey = PolicySurvey::new(&[&others[..], &[policy]].concat());

        assert_eq!((survey.policies, survey.has_default_enforcer), (vec!["apps/deny".to_owned()], false));
        assert_eq!(survey.other_enforcers, ["a/copy", "a/canal"]);
        assert_eq!(
            PolicySurvey::new(&[own]),
            PolicySurvey { has_default_enforcer: true, ..Default::default() }
        );
        assert!(refuse_another("own.yaml", &others[2..], false).is_ok());
        assert!(
            refuse_another("own.yaml", &others[1..], false)
                .unwrap_err()
                .to_string()
                .starts_with("own.yaml has a/canal")
        );
    }
}
