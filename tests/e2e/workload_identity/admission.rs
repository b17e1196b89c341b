//! The admission policy and the API server's flags, on a real API server.

use cctl_cloud::federation::PodLogin;
use cctl_kubernetes::addons::admission_policy;
use cctl_kubernetes::settings::WorkloadIdentity;
use serde_json::{Value, json};

use crate::testbed::{ApiServer, wait_until};

const SETTINGS: &str = r#"{"type":"a \"quoted\" ${text}"}"#;

/// The pod as the server would store it. It is null if the server refuses it.
fn admitted(server: &ApiServer, namespace: &str, metadata: &Value, spec: &Value) -> Value {
    let file = server.path("pod.json");
    std::fs::write(
        &file,
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec }).to_string(),
    )
    .unwrap();
    let create = format!(
        "create --dry-run=server --output json --namespace {namespace} --filename {}",
        file.display()
    );
    let outcome = server.kubectl().run(&create);
    // The server reads the schemas that a policy needs a few seconds after its start.
    assert!(outcome.code == Some(0) || outcome.stderr.contains("There can be a delay"), "{}", outcome.text());
    serde_json::from_str(&outcome.stdout).unwrap_or_default()
}

fn named<'a>(list: &'a Value, name: &str) -> Vec<&'a Value> {
    list.as_array().into_iter().flatten().filter(|item| item["name"] == name).collect()
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn only_the_accounts_pods_get_a_token_and_they_keep_their_own_values() {
    let identity = WorkloadIdentity {
        issuer: Some("https://a.test".into()),
        is_signing: false,
        serves_beta_api: true,
        accounts: [].into(),
    };
    let patch: Vec<Value> = serde_json::from_str(&identity.api_server_patch().unwrap()).unwrap();
    let flags = Vec::from_iter(patch.iter().map(|step| step["value"].as_str().unwrap()));
    // Many users have such a flag of their own.
    let server = ApiServer::with_flags(&format!("{} --feature-gates=ImageVolume=true", flags.join(" ")));
    let kubectl = server.kubectl();
    kubectl.ok("create namespace apps");
    for (namespace, name) in [("apps", "uploader"), ("apps", "other"), ("default", "uploader")] {
        kubectl.ok(&format!("create serviceaccount --namespace {namespace} {name}"));
    }
    let login = PodLogin {
        account: "apps/uploader".into(),
        audience: "cloud".into(),
        environment: vec![("ROLE", "mine".into()), ("AWS_REGION", "here".into())],
        settings: Some(SETTINGS.into()),
    };
    for object in admission_policy(&login, "v1beta1") {
        kubectl.with_file("apply --server-side --validate=strict --filename", object);
    }
    let name = json!({ "name": "a" });
    let bare = |account: &str| json!({ "serviceAccountName": account, "automountServiceAccountToken": false, "containers": [{ "name": "a", "image": "a" }] });

    wait_until("the policy holds", || {
        admitted(&server, "apps", &name, &bare("uploader"))["spec"]["volumes"].is_array()
    });

    let pod = admitted(&server, "apps", &name, &bare("uploader"));
    let (container, sources) =
        (&pod["spec"]["containers"][0], &pod["spec"]["volumes"][0]["projected"]["sources"]);
    assert_eq!(
        container["env"],
        json!([{ "name": "ROLE", "value": "mine" }, { "name": "AWS_REGION", "value": "here" }])
    );
    assert_eq!(
        container["volumeMounts"],
        json!([{ "name": "cctl-identity", "mountPath": "/var/run/secrets/cctl", "readOnly": true }])
    );
    assert_eq!(
        sources[0]["serviceAccountToken"],
        json!({ "audience": "cloud", "expirationSeconds": 3600, "path": "token" })
    );
    assert_eq!(
        sources[1]["downwardAPI"]["items"][0]["fieldRef"]["fieldPath"],
        "metadata.annotations['cctl/credentials']"
    );
    assert_eq!(pod["metadata"]["annotations"]["cctl/credentials"], SETTINGS);
    // A copy of a pod, as `kubectl debug` makes it, gets nothing twice.
    assert_eq!(admitted(&server, "apps", &name, &pod["spec"])["spec"], pod["spec"]);

    let own =
        json!([{ "name": "ROLE", "value": "theirs" }, { "name": "AWS_DEFAULT_REGION", "value": "there" }]);
    let spec = json!({
        "serviceAccountName": "uploader",
        "initContainers": [{ "name": "first", "image": "a" }],
        "containers": [{ "name": "a", "image": "a", "env": own }, { "name": "b", "image": "a" }],
    });
    let pod = admitted(&server, "apps", &json!({ "name": "a", "annotations": { "own": "kept" } }), &spec);
    assert_eq!(
        (&pod["spec"]["containers"][0]["env"], &pod["metadata"]["annotations"]["own"]),
        (&own, &json!("kept"))
    );
    for container in [&pod["spec"]["containers"][1], &pod["spec"]["initContainers"][0]] {
        assert_eq!(named(&container["env"], "ROLE")[0]["value"], "mine");
        assert_eq!(named(&container["volumeMounts"], "cctl-identity").len(), 1);
    }
    assert_eq!(pod["spec"]["volumes"].as_array().unwrap().len(), 2);

    for (namespace, account) in [("apps", "other"), ("default", "uploader")] {
        let pod = admitted(&server, namespace, &name, &bare(account));
        assert!(pod["kind"] == "Pod" && pod["spec"]["volumes"].is_null(), "{pod}");
    }
}
