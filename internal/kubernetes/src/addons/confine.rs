//! Keeping what runs on every node from changing other nodes.
//!
//! Makers give such pods the right to patch any Node. Every machine that joins gets their token, and
//! could then pass for the control plane, where the controllers and their credentials run.

use serde_json::{Value, json};

const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// A policy and its binding, for the accounts of the DaemonSets among `objects` that run on workers.
pub(super) fn to_own_node(name: &str, objects: &[Value]) -> Vec<Value> {
    let account = |set: &Value| {
        let pod = &set["spec"]["template"]["spec"];
        let account = pod["serviceAccountName"].as_str().or(pod["serviceAccount"].as_str())?;
        let user = format!("system:serviceaccount:{}:{account}", set["metadata"]["namespace"].as_str()?);
        pod["nodeSelector"].get(CONTROL_PLANE).is_none().then_some(user)
    };
    let accounts: Vec<_> =
        objects.iter().filter(|object| object["kind"] == "DaemonSet").filter_map(account).collect();
    if accounts.is_empty() {
        return Vec::new();
    }
    let role = |node| format!("{node}.metadata.?labels[?'{CONTROL_PLANE}']");
    let rule = format!(
        "request.name in request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) && {} == {}",
        role("object"),
        role("oldObject"),
    );
    let policy = json!({
        "matchConstraints": {
            "resourceRules": [{ "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["nodes", "nodes/status"] }],
        },
        "matchConditions": [{ "name": "account", "expression": format!("request.userInfo.username in {}", json!(accounts)) }],
        "validations": [{ "expression": rule, "message": "this account may change only its own node, and not that node's role" }],
    });
    let binding = json!({ "policyName": name, "validationActions": ["Deny"] });
    let object = |kind, spec| json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    vec![object("ValidatingAdmissionPolicy", policy), object("ValidatingAdmissionPolicyBinding", binding)]
}
