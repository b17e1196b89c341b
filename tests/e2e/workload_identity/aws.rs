//! Workload identity on moto, with only the permissions that the manual lists.

use serde_json::{Value, json};

use super::{Trusting, accounts_come_change_and_go};
use crate::permissions::aws_user::{CLUSTER, WORKLOAD_IDENTITY, with_only};
use crate::testbed::{Aws, Cloud, Engine, Request, Site};

/// A bucket's tags are under a host that starts with the account, which only a proxy can lead to moto.
pub fn reach_bucket_tags(site: &mut Site<impl Cloud>, aws: &Aws) {
    site.environment.extend([
        ("AWS_ENDPOINT_URL_S3_CONTROL", "http://s3-control.test".into()),
        ("HTTP_PROXY", aws.endpoint.clone()),
        ("NO_PROXY", "127.0.0.1".into()),
    ]);
}

/// moto has none of AWS's own policies.
pub fn create_policy(aws: &Aws, name: &str) -> String {
    let statement = json!({ "Effect": "Allow", "Action": "s3:GetObject", "Resource": "*" });
    let document = json!({ "Version": "2012-10-17", "Statement": [statement] });
    aws.call("iam", &format!("CreatePolicy PolicyName={name} PolicyDocument={document}")).one("Policy/Arn")
}

/// What anybody gets at a URL in an S3 bucket.
pub fn read_anonymously(aws: &Aws, url: &str) -> String {
    let (host, key) = url.strip_prefix("https://").unwrap().split_once('/').unwrap();
    let path = format!("/{}/{key}", host.strip_suffix(".s3.eu-central-1.amazonaws.com").unwrap());
    let request = Request {
        method: "GET".into(),
        path,
        headers: vec![("host".into(), "127.0.0.1".into())],
        body: Vec::new(),
    };
    let answer = request.send(aws.endpoint.rsplit(':').next().unwrap().parse().unwrap()).unwrap();
    let answer = String::from_utf8(answer).unwrap();
    assert_eq!(&answer[9..12], "200", "{url}: {answer}");
    answer.split_once("\r\n\r\n").unwrap().1.to_owned()
}

/// The one statement of a role's trust policy.
pub fn trust(aws: &Aws, role: &str) -> Value {
    let text = aws.call("iam", &format!("GetRole RoleName={role}")).one("AssumeRolePolicyDocument");
    // IAM encodes it as in a URL.
    let decoded: String =
        form_urlencoded::parse(format!("a={text}").as_bytes()).map(|(_, value)| value).collect();
    serde_json::from_str::<Value>(&decoded).unwrap()["Statement"][0].take()
}

/// Each provider's URL, without its scheme.
fn issuers(aws: &Aws) -> Vec<String> {
    let providers = aws.call("iam", "ListOpenIDConnectProviders").all("member/Arn");
    providers.iter().map(|arn| arn.split_once('/').unwrap().1.to_owned()).collect()
}

impl Trusting for Aws {
    fn grants(&self) -> Vec<String> {
        let mut grants = Vec::new();
        for role in
            self.call("iam", "ListRoles").all("member/RoleName").iter().filter(|role| *role != "nodes")
        {
            let subject =
                trust(self, role)["Condition"]["StringEquals"][format!("{}:sub", issuers(self)[0])].take();
            let account = subject.as_str().unwrap().strip_prefix("system:serviceaccount:").unwrap();
            let policies =
                self.call("iam", &format!("ListAttachedRolePolicies RoleName={role}")).all("PolicyArn");
            grants.extend(policies.iter().map(|policy| format!("{account} {policy}")));
        }
        grants
    }

    fn trusts_an_issuer(&self) -> bool {
        !issuers(self).is_empty()
    }

    fn keys(&self) -> String {
        let issuer = format!("https://{}", issuers(self)[0]);
        let discovery = read_anonymously(self, &format!("{issuer}/.well-known/openid-configuration"));
        let discovery: Value = serde_json::from_str(&discovery).unwrap();
        assert_eq!(discovery["issuer"], issuer);
        read_anonymously(self, discovery["jwks_uri"].as_str().unwrap())
    }
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn accounts_come_change_and_go_with_the_documented_permissions() {
    let mut site = Site::new(Engine::Tofu);
    let aws = site.cloud.clone();
    reach_bucket_tags(&mut site, &aws);
    let policies = ["first", "second"].map(|name| create_policy(&aws, name));

    with_only(&site, &[CLUSTER, WORKLOAD_IDENTITY].concat(), || {
        accounts_come_change_and_go(&site, policies.each_ref().map(String::as_str), ":role/cctl/");
    });

    assert_eq!(aws.buckets(), ["states"]);
}
