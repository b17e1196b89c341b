//! The S3 bucket for scheduled snapshots. Its own policy admits the control plane, so no role has to change.

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::Config;
use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::outputs::{CONTROL_PLANE, WORKERS};
use crate::aws::api::{self, Api, IAM, Listed, Request, Service};
use crate::backup_storage::{self, BackupBucket, BackupStorage, name};
use crate::{Error, Identity, NodeIdentities, Result};

#[derive(Deserialize)]
struct RoleArn(String);

impl Listed for RoleArn {
    const SERVICE: &Service = &IAM;
    const ACTION: &str = "GetInstanceProfile";
    const PATH: &str = "InstanceProfile/Roles/member/Arn";
}

#[async_trait]
impl BackupStorage for Api {
    fn backup_bucket(&self, cluster: &Identity) -> BackupBucket {
        let (name, region) = (name(cluster), &self.region);
        BackupBucket {
            url: format!("https://s3.{region}.{}/{name}", api::domain(region)),
            removal: format!("aws s3 rb --force s3://{name}"),
        }
    }

    /// S3 blocks public access to each new bucket, and encrypts it.
    async fn create_backup_bucket(
        &self,
        cluster: &Identity,
        config: &Config,
        identities: &NodeIdentities,
    ) -> Result<()> {
        let (own, others) = backup_storage::identities(config, identities, [CONTROL_PLANE, WORKERS])?;
        backup_storage::check_is_apart(own, &others)?;
        let (control_plane, mut workers) = (role(self, own).await?, Vec::new());
        for profile in others {
            workers.push(role(self, profile).await?);
        }
        backup_storage::check_is_apart(&control_plane, &workers)?;

        // S3 refuses a constraint that names its first region.
        let place = match self.region.as_str() {
            "us-east-1" => String::new(),
            region => format!(
                "<CreateBucketConfiguration><LocationConstraint>{region}</LocationConstraint></CreateBucketConfiguration>"
            ),
        };
        put(self, &name(cluster), &place).await?;
        let policy = policy(cluster, &control_plane, workers);
        put(self, &format!("{}?policy", name(cluster)), &policy.to_string()).await?;
        let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;");
        let tags: String = backup_storage::tags(cluster, config)
            .iter()
            .map(|(key, value)| {
                format!("<Tag><Key>{}</Key><Value>{}</Value></Tag>", escaped(key), escaped(value))
            })
            .collect();
        // The call replaces all tags, so it would remove those that others have added since.
        let path = format!("{}?tagging", name(cluster));
        let read = Request {
            service: &api::S3,
            method: Method::GET,
            server: None,
            path: &path,
            headers: &[],
            body: "",
        };
        if self.s3(&read, &["NoSuchTagSet"]).await?.is_none() {
            put(self, &path, &format!("<Tagging><TagSet>{tags}</TagSet></Tagging>")).await?;
        }
        Ok(())
    }
}

async fn role(api: &Api, profile: &str) -> Result<String> {
    let role = api.list(&[("InstanceProfileName", profile)]).await?.pop().map(|RoleArn(arn)| arn);
    role.ok_or_else(|| {
        Error::invalid_input(format!("the instance profile {profile} has no role"), "give it one")
    })
}

/// The denial also holds against a policy on a worker's role that allows all of S3.
fn policy(cluster: &Identity, control_plane: &str, mut denied: Vec<String>) -> Value {
    let bucket = format!("arn:{}:s3:::{}", control_plane.split(':').nth(1).unwrap_or("aws"), name(cluster));
    let resources = [format!("{bucket}/*"), bucket];
    // The roles of groups with `policies`, and of service accounts.
    denied.push(format!("arn:*:iam::*:role*/cctl/{}/*", cluster.uid));
    json!({ "Version": "2012-10-17", "Statement": [
        {
            "Effect": "Allow",
            "Principal": { "AWS": control_plane },
            "Action": ["s3:ListBucket", "s3:GetObject", "s3:PutObject", "s3:DeleteObject"],
            "Resource": resources,
        },
        {
            "Effect": "Deny",
            "Principal": "*",
            "Action": "s3:*",
            "Resource": resources,
            "Condition": { "ArnLike": { "aws:PrincipalArn": denied } },
        },
    ] })
}

async fn put(api: &Api, path: &str, body: &str) -> Result<()> {
    // S3 takes a bucket's settings only with a checksum.
    let checksum = BASE64_STANDARD.encode(Sha256::digest(body));
    let headers = [
        ("content-type", if body.starts_with('{') { "application/json" } else { "application/xml" }),
        ("x-amz-sdk-checksum-algorithm", "SHA256"),
        ("x-amz-checksum-sha256", &checksum),
    ];
    let headers = if path.contains('?') { &headers[..] } else { &headers[..1] };
    let request = Request { service: &api::S3, method: Method::PUT, server: None, path, headers, body };
    api.s3(&request, &["BucketAlreadyOwnedByYou"]).await.map(drop)
}
