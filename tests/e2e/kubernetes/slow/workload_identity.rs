//! A running cluster gets a service account with a role, and loses it again.
//!
//! moto exchanges any token. So the test does what STS would: it verifies the token against the published
//! documents, and holds its claims against the role's trust policy.

use std::process::Command;

use serde_json::{Value, json};

use super::service;
use crate::kubernetes::{Cluster, OWN_POD_NETWORK, site, wait_patiently};
use crate::testbed::{Engine, Guest, Outcome, Running, scenarios, tool};
use crate::workload_identity::aws::{create_policy, reach_bucket_tags, read_anonymously, trust};

/// Prints the claims of a token whose signature one of the keys verifies.
const VERIFY: &str = "
import json, sys
from joserfc import jwk, jwt
print(json.dumps(jwt.decode(sys.argv[1], jwk.KeySet.import_key_set(json.loads(sys.argv[2]))).claims))
";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn a_pod_gets_a_token_that_the_cloud_can_verify() {
    let mut site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    let aws = site.cloud.api.clone();
    reach_bucket_tags(&mut site, &aws);
    site.edit("control-plane, count: 1", "control-plane, count: 3");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    site.kubectl("create serviceaccount uploader");
    let (without, old_token) = (site.inventory(), site.kubectl("create token uploader"));

    let policy = create_policy(&aws, "upload");
    let key = format!(
        "kubernetes:\n  serviceAccounts: [{{ namespace: default, name: uploader, policies: ['{policy}'] }}]\n"
    );
    site.edit("kubernetes:\n", &key);
    service::api_answers_throughout(&site, || {
        let applied = apply(&site);
        applied.says(&format!("gives the pods of default/uploader {policy}"));
        // Every server accepts the new issuer before any signs with it.
        assert_eq!(applied.stderr.matches("Updating the settings of main-").count(), 6, "{}", applied.text());
    });
    site.ok("upgrade check --exit-code");
    site.with_token(old_token.trim(), "auth whoami").says("system:serviceaccount:default:uploader");

    start_pod(&site, "with");
    let in_pod = |name: &str| {
        let variables = site.kubectl("exec with -- env");
        variables.lines().find_map(|line| line.strip_prefix(&format!("{name}="))).unwrap().to_owned()
    };
    let (role, token) = (
        in_pod("AWS_ROLE_ARN"),
        site.kubectl(&format!("exec with -- cat {}", in_pod("AWS_WEB_IDENTITY_TOKEN_FILE"))),
    );
    let name = role.rsplit('/').next().unwrap();
    the_role_trusts(&site, name, &token);
    let exchange =
        format!("AssumeRoleWithWebIdentity RoleArn={role} RoleSessionName=pod WebIdentityToken={token}");
    assert!(aws.call("sts", &exchange).one("AssumedRoleUser/Arn").ends_with(&format!("{name}/pod")));
    assert_eq!(
        aws.call("iam", &format!("ListAttachedRolePolicies RoleName={name}")).all("PolicyArn"),
        [policy]
    );
    assert_ne!(site.with_token(&token, "auth whoami").code, Some(0), "the API takes a token for the cloud");

    let (mut runner, uid) = scenarios::lose_workspace(&site);
    reach_bucket_tags(&mut runner, &aws);
    runner.add_pod_network();
    runner
        .ok(&format!("attach {uid} --yes --ssh-key {}", site.path("cctl-data/secrets/id_ed25519").display()));
    runner.ok("upgrade check --exit-code");

    runner.edit(&key, "kubernetes:\n");
    assert!(!apply(&runner).stderr.contains("Updating the settings of"));
    assert_eq!((site.inventory(), aws.buckets()), (without, vec!["states".to_owned()]));
    assert_eq!(
        site.kubectl("get mutatingadmissionpolicies,mutatingadmissionpolicybindings --output name"),
        ""
    );
    start_pod(&site, "without");
    assert!(!site.kubectl("exec without -- env").contains("AWS_"));
    runner.ok("terminate --yes");
    site.assert_nothing_is_left();
}

fn apply(site: &Cluster) -> Outcome {
    site.start("upgrade apply --yes").roll_until("Waiting for DNS and the add-ons").expect(0)
}

fn start_pod(site: &Cluster, name: &str) {
    let container =
        json!({ "name": "main", "image": "registry.test/toolbox:1", "command": ["sleep", "inf"] });
    let spec = json!({ "serviceAccountName": "uploader", "containers": [container] });
    site.apply(
        &json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": name }, "spec": spec }).to_string(),
    );
    wait_patiently("the pod runs", || site.get(&format!("pod {name}"))["status"]["phase"] == "Running");
}

fn the_role_trusts(site: &Cluster, role: &str, token: &str) {
    let (aws, statement) = (&site.cloud.api, trust(&site.cloud.api, role));
    let provider = statement["Principal"]["Federated"].as_str().unwrap();
    let provider = aws.call("iam", &format!("GetOpenIDConnectProvider OpenIDConnectProviderArn={provider}"));
    let host = provider.one("Url");
    let discovery = read_anonymously(aws, &format!("https://{host}/.well-known/openid-configuration"));
    let discovery: Value = serde_json::from_str(&discovery).unwrap();

    let mut verify = Command::new(tool("moto/bin/python"));
    verify.args(["-c", VERIFY, token, &read_anonymously(aws, discovery["jwks_uri"].as_str().unwrap())]);
    let claims: Value = serde_json::from_str(&Running::start(verify).expect(0).stdout).unwrap();

    assert_eq!([&claims["iss"], &discovery["issuer"]], [&json!(format!("https://{host}")); 2]);
    assert_eq!(claims["aud"], json!(provider.all("ClientIDList/member")));
    let expected = json!({ format!("{host}:aud"): claims["aud"][0], format!("{host}:sub"): claims["sub"] });
    assert_eq!(statement["Condition"], json!({ "StringEquals": expected }));
}
