//! The admission policies that give a service account's pods a token for the cloud, and what the SDKs need to use it.
//!
//! The API server evaluates them itself, so there is no webhook that could be down, and no image to mirror.

use std::time::Duration;

use cctl_cloud::federation::{PodLogin, SETTINGS_FILE, TOKEN_FILE, TOKEN_FOLDER};
use serde_json::{Value, json};

use crate::script::quote;
use crate::{Api, Result};

const GROUP: &str = "admissionregistration.k8s.io";
const LABEL: &str = "cctl/workload-identity";
const VOLUME: &str = "cctl-identity";
/// It holds the text of `SETTINGS_FILE`, so that no namespace needs a ConfigMap.
const ANNOTATION: &str = "cctl/credentials";
/// The kubelet renews a token before it expires.
const TOKEN_SECONDS: u32 = 3600;

impl Api<'_> {
    /// The JSON Web Key Set that verifies service accounts' tokens.
    pub(crate) async fn signing_keys(&self) -> Result<String> {
        self.run("kubectl get --raw /openid/v1/jwks").await
    }

    /// Applies the policies of these accounts, and deletes those of all others.
    pub(crate) async fn apply_logins(&self, logins: &[PodLogin]) -> Result<()> {
        let stable = self.run(&format!("kubectl get --raw /apis/{GROUP}/v1")).await?;
        let version = if stable.contains("\"mutatingadmissionpolicies\"") { "v1" } else { "v1beta1" };
        let objects: Vec<_> = logins.iter().flat_map(|login| admission_policy(login, version)).collect();
        self.apply(&objects).await?;
        // Each of these is one call, which deletes what has the label and none of the names.
        for kind in ["mutatingadmissionpolicybindings", "mutatingadmissionpolicies"] {
            let path = format!("/apis/{GROUP}/{version}/{kind}");
            let others: Vec<_> =
                logins.iter().map(|login| format!("metadata.name!%3D{}", name(login))).collect();
            let selected = format!("{path}?labelSelector={LABEL}&fieldSelector={}", others.join(","));
            self.run(&format!("kubectl delete --raw {}", quote(&selected))).await?;
        }
        // An API server reads its policies once a second, and the caller may go on to create pods.
        tokio::time::sleep(Duration::from_secs(2)).await;
        Ok(())
    }
}

/// A MutatingAdmissionPolicy and its binding. What a pod has already stays as it is.
pub fn admission_policy(login: &PodLogin, api_version: &str) -> [Value; 2] {
    let (name, (namespace, account)) = (name(login), login.account.split_once('/').unwrap_or_default());
    let mutations = [volume(login), containers("containers", login), containers("initContainers", login)]
        .map(|expression| json!({ "patchType": "JSONPatch", "jsonPatch": { "expression": expression } }));
    // A static pod has no account.
    let is_account = format!(
        "has(object.spec.serviceAccountName) && object.spec.serviceAccountName == {}",
        json!(account)
    );
    let policy = json!({
        "matchConstraints": {
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": namespace } },
            "resourceRules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"] }],
        },
        "matchConditions": [{ "name": "account", "expression": is_account }],
        "failurePolicy": "Fail",
        // A webhook may add a sidecar afterwards.
        "reinvocationPolicy": "IfNeeded",
        "mutations": mutations,
    });
    let metadata = json!({ "name": name, "labels": { LABEL: "true" } });
    let object = |kind: &str, spec: Value| json!({ "apiVersion": format!("{GROUP}/{api_version}"), "kind": kind, "metadata": metadata, "spec": spec });
    [
        object("MutatingAdmissionPolicy", policy),
        object("MutatingAdmissionPolicyBinding", json!({ "policyName": name })),
    ]
}

/// A namespace's name has no dot, so no two accounts share one.
fn name(login: &PodLogin) -> String {
    format!("cctl-identity.{}", login.account.replace('/', "."))
}

fn volume(login: &PodLogin) -> String {
    let token = json!({ "audience": login.audience, "expirationSeconds": TOKEN_SECONDS, "path": TOKEN_FILE });
    let (mut sources, mut patches) = (vec![json!({ "serviceAccountToken": token })], Vec::new());
    let unless = |condition: &str, path: &str, value: Value| {
        format!("({condition} ? [] : [{}])", add(&json!(path).to_string(), &value))
    };
    if let Some(settings) = &login.settings {
        let field =
            json!({ "apiVersion": "v1", "fieldPath": format!("metadata.annotations['{ANNOTATION}']") });
        sources.push(json!({ "downwardAPI": { "items": [{ "path": SETTINGS_FILE, "fieldRef": field }] } }));
        patches.push(unless("has(object.metadata.annotations)", "/metadata/annotations", json!({})));
        let path = json!(format!("/metadata/annotations/{}", ANNOTATION.replace('/', "~1")));
        patches.push(format!("[{}]", add(&path.to_string(), &json!(settings))));
    }
    patches.push(unless("has(object.spec.volumes)", "/spec/volumes", json!([])));
    let volume = json!({ "name": VOLUME, "projected": { "sources": sources } });
    patches.push(unless(&has_item("object.spec.volumes", "name", VOLUME), "/spec/volumes/-", volume));
    patches.join(" + ")
}

/// `list` is the field of the pod's spec.
fn containers(list: &str, login: &PodLogin) -> String {
    let each_unless = |condition: String, field: &str, value: Value| {
        let path = format!("\"/spec/{list}/\" + string(i) + \"/{field}\"");
        format!("object.spec.{list}.transformList(i, c, !({condition}), {})", add(&path, &value))
    };
    let mount = json!({ "name": VOLUME, "mountPath": TOKEN_FOLDER, "readOnly": true });
    let mut patches = vec![
        each_unless("has(c.volumeMounts)".into(), "volumeMounts", json!([])),
        each_unless(has_item("c.volumeMounts", "mountPath", TOKEN_FOLDER), "volumeMounts/-", mount),
        each_unless("has(c.env)".into(), "env", json!([])),
    ];
    for (name, value) in &login.environment {
        // Either of two names for the region would override a pod's own value under the other.
        let names =
            if name.ends_with("_REGION") { vec!["AWS_REGION", "AWS_DEFAULT_REGION"] } else { vec![*name] };
        let is_set = format!("has(c.env) && c.env.exists(item, item.name in {})", json!(names));
        patches.push(each_unless(is_set, "env/-", json!({ "name": name, "value": value })));
    }
    format!("has(object.spec.{list}) ? {} : []", patches.join(" + "))
}

fn has_item(list: &str, field: &str, value: &str) -> String {
    format!("has({list}) && {list}.exists(item, item.{field} == {})", json!(value))
}

/// `path` is an expression.
fn add(path: &str, value: &Value) -> String {
    format!("JSONPatch{{op: \"add\", path: {path}, value: {}}}", literal(value))
}

/// Kubernetes' CEL refuses a map whose values differ in type, unless all are `dyn`.
fn literal(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(literal)).join(", ")),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, value)| format!("{}: dyn({})", json!(key), literal(value)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        scalar => scalar.to_string(),
    }
}
