//! What IAM checks for a request to AWS: its own action, and those that the service takes in the caller's name.
//!
//! The account is taken to be a new one, whose default key for EBS is its own.

use super::policy::Call;
use crate::testbed::Request;

/// From "Requirements for Amazon EBS encryption". EC2 sends these, so no proxy sees them.
const KEY_USE: &[&str] = &[
    "kms:CreateGrant",
    "kms:Decrypt",
    "kms:DescribeKey",
    "kms:GenerateDataKeyWithoutPlaintext",
    "kms:ReEncryptFrom",
    "kms:ReEncryptTo",
];

/// Only S3's calls have a resource, which is `BUCKET` or `BUCKET/KEY`.
pub fn calls_of(request: &Request) -> Vec<Call> {
    // An anonymous request is nobody's.
    let Some(service) = request.header("authorization").split('/').nth(3) else { return Vec::new() };
    if service == "s3" {
        return vec![s3_call(request)];
    }
    let in_json = request.header("x-amz-target").rsplit('.').next().unwrap();
    let action = format!("{service}:{}{in_json}", request.action());
    let dependent = dependent_actions(&action, request);
    [action.as_str()].into_iter().chain(dependent).map(|action| Call::new(action, "*")).collect()
}

fn dependent_actions(action: &str, request: &Request) -> Vec<&'static str> {
    let has = |part: &str| form_urlencoded::parse(&request.body).any(|(name, _)| name.contains(part));
    let (service, verb) = action.split_once(':').unwrap();
    let is_tagged = verb.starts_with("Create") && has("Tags.member.");
    let rules: [(bool, &[&str]); 10] = [
        (verb == "RunInstances" && has("IamInstanceProfile."), &["iam:PassRole"]),
        (verb == "AddRoleToInstanceProfile", &["iam:PassRole"]),
        // Auto Scaling checks that the caller could launch the template's instances.
        (
            service == "autoscaling" && has("LaunchTemplate."),
            &["ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"],
        ),
        (verb == "RunInstances" && has(".Ebs.Encrypted") || verb == "StartInstances", KEY_USE),
        (["CreateAutoScalingGroup", "CreateLoadBalancer"].contains(&verb), &["iam:CreateServiceLinkedRole"]),
        (service == "ec2" && has("TagSpecification."), &["ec2:CreateTags"]),
        (service == "elasticloadbalancing" && is_tagged, &["elasticloadbalancing:AddTags"]),
        (verb == "CreateRole" && is_tagged, &["iam:TagRole"]),
        (verb == "CreateOpenIDConnectProvider" && is_tagged, &["iam:TagOpenIDConnectProvider"]),
        (verb == "CreateInstanceProfile" && is_tagged, &["iam:TagInstanceProfile"]),
    ];
    rules.into_iter().filter(|(applies, _)| *applies).flat_map(|(_, actions)| actions).copied().collect()
}

fn s3_call(request: &Request) -> Call {
    let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
    // S3 Control has a bucket's tags, under its ARN.
    if let Some((_, bucket)) = path.replace("%3A", ":").split_once("/tags/arn:aws:s3:::") {
        let action = match request.method.as_str() {
            "GET" => "ListTagsForResource",
            "POST" => "TagResource",
            _ => "UntagResource",
        };
        return Call::new(&format!("s3:{action}"), bucket);
    }
    let resource = path.trim_matches('/');
    let names = Vec::from_iter(form_urlencoded::parse(query.as_bytes()).map(|(name, _)| name));
    let has = |wanted: &str| names.iter().any(|name| name == wanted);
    let verb = match request.method.as_str() {
        "GET" | "HEAD" => "Get",
        "PUT" => "Put",
        "DELETE" => "Delete",
        other => other,
    };
    let action = match verb {
        _ if resource.contains('/') => format!("{verb}Object"),
        "POST" if has("delete") => "DeleteObject".to_owned(),
        "Delete" if query.is_empty() => "DeleteBucket".to_owned(),
        // The same permission sets and removes these two.
        "Delete" if has("publicAccessBlock") => "PutBucketPublicAccessBlock".to_owned(),
        "Put" | "Delete" if has("tagging") => "PutBucketTagging".to_owned(),
        "Get" if has("tagging") => "GetBucketTagging".to_owned(),
        _ if has("policy") => format!("{verb}BucketPolicy"),
        _ if has("versioning") => format!("{verb}BucketVersioning"),
        _ if has("publicAccessBlock") => format!("{verb}BucketPublicAccessBlock"),
        _ if has("encryption") => format!("{verb}EncryptionConfiguration"),
        "Get" if has("list-type") || query.is_empty() => "ListBucket".to_owned(),
        "Put" if query.is_empty() => "CreateBucket".to_owned(),
        // No row of the manual allows this, so the test names it.
        _ => format!("{verb}?{query}"),
    };
    Call::new(&format!("s3:{action}"), resource)
}
