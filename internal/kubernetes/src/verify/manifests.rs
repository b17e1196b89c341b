//! The objects that a run creates. Its namespace enforces the restricted Pod Security Standard.

use serde_json::{Value, json};

/// Identifies the namespaces and StorageClasses of all runs.
pub(super) const LABEL: &str = "cctl/verify";
/// The name of the probe pods' ClusterIP Service, and their `app` label.
pub(super) const PROBE: &str = "probe";
pub(super) const PROBE_PORT: u16 = 8080;
/// The name of the PersistentVolumeClaim, and of the pod that uses it.
pub(super) const VOLUME: &str = "volume";
pub(super) const LOAD_BALANCER: &str = "load-balancer";

const NOBODY: u32 = 65534;
/// Some disk types have a minimum size.
const VOLUME_SIZE: &str = "10Gi";

/// What a pod serves, logs or writes. No other run and no other pod has the same.
pub(super) fn token(namespace: &str, pod: &str) -> String {
    format!("{namespace}/{pod}")
}

pub(super) fn namespace(name: &str) -> Value {
    let labels = json!({ LABEL: "true", "pod-security.kubernetes.io/enforce": "restricted" });
    json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name, "labels": labels } })
}

/// A web server that logs its token, and answers with it.
pub(super) fn probe_pod(namespace: &str, name: &str, node: &str, image: &str) -> Value {
    let script = format!(
        "echo {} | tee /data/index.html; exec httpd -f -p {PROBE_PORT} -h /data",
        token(namespace, name)
    );
    let mut server = container("server", image, &script);
    server["readinessProbe"] = json!({ "tcpSocket": { "port": PROBE_PORT }, "periodSeconds": 1 });
    let mut pod = pod(namespace, name, node, server);
    pod["metadata"]["labels"] = json!({ "app": PROBE });
    pod["spec"]["volumes"] = json!([{ "name": "data", "emptyDir": {} }]);
    pod
}

/// One container writes a file, and the next reads it. The pod succeeds only if the content matches.
pub(super) fn volume_pod(namespace: &str, node: &str, image: &str) -> Value {
    let token = token(namespace, VOLUME);
    let write = format!("echo {token} | dd of=/data/token conv=fsync");
    let mut pod =
        pod(namespace, VOLUME, node, container("read", image, &format!("grep -x {token} /data/token")));
    pod["spec"]["initContainers"] = json!([container("write", image, &write)]);
    pod["spec"]["volumes"] = json!([{ "name": "data", "persistentVolumeClaim": { "claimName": VOLUME } }]);
    pod
}

/// The run's StorageClass has the same name as its namespace.
pub(super) fn claim(namespace: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "name": VOLUME, "namespace": namespace },
        "spec": {
            "storageClassName": namespace,
            "accessModes": ["ReadWriteOnce"],
            "resources": { "requests": { "storage": VOLUME_SIZE } },
        },
    })
}

/// A Service in front of all probe pods.
pub(super) fn service(namespace: &str, name: &str, service_type: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": { "name": name, "namespace": namespace },
        "spec": {
            "type": service_type,
            "selector": { "app": PROBE },
            "ports": [{ "port": 80, "targetPort": PROBE_PORT }],
        },
    })
}

/// The probe pods may open no connection. They still answer others'.
pub(super) fn deny_egress(namespace: &str) -> Value {
    json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "NetworkPolicy",
        "metadata": { "name": PROBE, "namespace": namespace },
        "spec": { "podSelector": { "matchLabels": { "app": PROBE } }, "policyTypes": ["Egress"] },
    })
}

/// It names its node by affinity, because only the scheduler can start a volume's provisioning.
fn pod(namespace: &str, name: &str, node: &str, container: Value) -> Value {
    let on_node = json!({ "matchFields": [{ "key": "metadata.name", "operator": "In", "values": [node] }] });
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": name, "namespace": namespace },
        "spec": {
            "affinity": {
                "nodeAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": { "nodeSelectorTerms": [on_node] } },
            },
            "tolerations": [{ "operator": "Exists" }],
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": NOBODY,
                "runAsGroup": NOBODY,
                "fsGroup": NOBODY,
                "seccompProfile": { "type": "RuntimeDefault" },
            },
            "containers": [container],
        },
    })
}

fn container(name: &str, image: &str, script: &str) -> Value {
    json!({
        "name": name,
        "image": image,
        "command": ["sh", "-ec", script],
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
        "resources": { "requests": { "cpu": "10m", "memory": "8Mi" }, "limits": { "memory": "64Mi" } },
        "securityContext": {
            "allowPrivilegeEscalation": false,
            "readOnlyRootFilesystem": true,
            "capabilities": { "drop": ["ALL"] },
        },
    })
}
