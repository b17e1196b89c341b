//! Workload identity: a bucket with the issuer's documents, an OIDC provider, and a role for each account.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_config::{Config, Violation};
use cctl_engine::{Address, Import, Resource, State};
use reqwest::Method;
use serde::Deserialize;

use super::answers::{AttachedPolicy, List, OidcProvider, ProviderTag, Role, RoleTag, Tag};
use super::kind;
use super::ownership_tag::OwnershipTag;
use crate::aws::api::{self, Api, IAM, Parameters, Request};
use crate::aws::xml;
use crate::federation::{self, Federation, KEYS_PATH, PodLogin};
use crate::groups::Fault;
use crate::limits::only;
use crate::{Error, Found, Identity, Removal, Result};

const GRANTS: &str = "aws_iam_role_policy_attachment.service_accounts";
pub(super) const GROUP_GRANTS: &str = "aws_iam_role_policy_attachment.groups";

#[derive(Deserialize)]
struct Output {
    issuer: String,
    /// Each account's role.
    accounts: BTreeMap<String, String>,
}

#[async_trait]
impl Federation for Api {
    fn issuer(&self, cluster: &Identity) -> Option<String> {
        Some(format!("https://{}.s3.{}.{}", bucket(cluster), self.region, api::domain(&self.region)))
    }

    /// In the order of removal.
    async fn find(&self, cluster: &Identity) -> Result<Vec<Found>> {
        let own_path = format!("/cctl/{}/", cluster.uid);
        let (roles, providers, bucket) = tokio::try_join!(
            roles(self, cluster, &own_path, GRANTS),
            providers(self, cluster),
            own_bucket(self, cluster)
        )?;
        Ok([roles, providers, Vec::from_iter(bucket)].concat())
    }

    async fn publish(&self, identity: &Identity, cluster: &State, keys: &str) -> Result<()> {
        let Output { issuer, .. } = federation::output(cluster)?;
        if self.issuer(identity).as_ref() != Some(&issuer) {
            let message =
                format!("the roles trust {issuer}, which is not the issuer of the cluster's tokens");
            return Err(Error::invalid_input(
                message,
                "remove what overrides the issuer's bucket in your own files",
            ));
        }
        let headers =
            [("content-type", "application/json"), ("x-amz-expected-bucket-owner", &identity.account)];
        s3(self, Method::PUT, &format!("{}/{KEYS_PATH}", bucket(identity)), &headers, keys, &[])
            .await
            .map(drop)
    }

    fn logins(&self, cluster: &State) -> Result<Vec<PodLogin>> {
        let login = |(account, role)| PodLogin {
            account,
            audience: "sts.amazonaws.com".into(),
            environment: vec![
                ("AWS_ROLE_ARN", role),
                ("AWS_WEB_IDENTITY_TOKEN_FILE", federation::token_path()),
                ("AWS_STS_REGIONAL_ENDPOINTS", "regional".into()),
                // The SDKs that read `AWS_REGION` prefer it to the other. Pods cannot ask the metadata service.
                ("AWS_REGION", self.region.clone()),
                ("AWS_DEFAULT_REGION", self.region.clone()),
            ],
            settings: None,
        };
        Ok(federation::output::<Output>(cluster)?.accounts.into_iter().map(login).collect())
    }
}

pub(super) fn check(config: &Config) -> Vec<Violation> {
    federation::check_policies(config, policy_fault)
}

pub(super) fn policy_fault(policy: &str) -> Fault {
    let hint = "use a managed policy's ARN, such as arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
    (!is_policy(policy)).then_some(("this is not a policy's ARN", hint))
}

/// An attached policy's ARN becomes part of an address, and so of HCL.
fn is_policy(arn: &str) -> bool {
    let ["arn", partition, "iam", "", _, name] = arn.split(':').collect::<Vec<_>>()[..] else { return false };
    partition.starts_with("aws")
        && name.starts_with("policy/")
        && only(arn, 1..=700, |c| c.is_ascii_alphanumeric() || ":/+=,.@_-".contains(c))
}

/// The provider's own id for an attachment depends on its version.
pub(super) fn id_in_state(resource: &Resource) -> String {
    let text = |name: &str| resource.attributes[name].as_str().unwrap_or_default();
    match resource.address.resource() {
        GRANTS | GROUP_GRANTS => format!("{}/{}", text("role"), text("policy_arn")),
        _ => resource.id().to_owned(),
    }
}

/// Anyone may take a deleted bucket's name and publish keys there, so the trust goes first.
pub(super) async fn remove_bucket(api: &Api, bucket: &str) -> Result<()> {
    for provider in providers_of(api, bucket).await? {
        remove_provider(api, &provider).await?;
    }
    for path in [
        format!("{bucket}/{KEYS_PATH}"),
        format!("{bucket}/.well-known/openid-configuration"),
        bucket.to_owned(),
    ] {
        s3(api, Method::DELETE, &path, &[], "", &["NoSuchBucket"]).await?;
    }
    Ok(())
}

pub(super) async fn remove_provider(api: &Api, arn: &str) -> Result<()> {
    api.call_if_present(&IAM, "DeleteOpenIDConnectProvider", &[("OpenIDConnectProviderArn", arn)]).await
}

fn bucket(cluster: &Identity) -> String {
    format!("cctl-{}-issuer", cluster.uid)
}

/// The cluster's roles whose path ends like this, each after its attachments, which are instances of `grants`.
pub(super) async fn roles(api: &Api, cluster: &Identity, own_path: &str, grants: &str) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for Role { role_name, path } in api.list(&[("MaxItems", "1000")]).await? {
        if !path.ends_with(own_path) {
            continue;
        }
        let named = [("RoleName", role_name.as_str())];
        let tags: List<Tag> =
            api.list_if_present::<RoleTag>(&named).await?.into_iter().map(|RoleTag(tag)| tag).collect();
        let Some(role) = OwnershipTag::new(cluster).found(kind::ROLE, &role_name, &tags) else { continue };
        let account = role.adoption.as_ref().and_then(|import| import.address.key());
        for AttachedPolicy(arn) in api.list_if_present(&named).await? {
            let id = format!("{role_name}/{arn}");
            let address = account
                .filter(|_| is_policy(&arn))
                .map(|key| Address::keyed(grants, &format!("{key}/{arn}")));
            let adoption = address.map(|address| Import { address, id: id.clone() });
            all.push(Found { kind: kind::ATTACHMENT, id, adoption, removal: Removal::Indirect });
        }
        all.push(role);
    }
    Ok(all)
}

async fn providers(api: &Api, cluster: &Identity) -> Result<Vec<Found>> {
    let mut all = Vec::new();
    for arn in providers_of(api, &bucket(cluster)).await? {
        let tags = api.list_if_present::<ProviderTag>(&[("OpenIDConnectProviderArn", &arn)]).await?;
        let tags: List<Tag> = tags.into_iter().map(|ProviderTag(tag)| tag).collect();
        all.extend(OwnershipTag::new(cluster).found(kind::OIDC_PROVIDER, &arn, &tags));
    }
    Ok(all)
}

async fn providers_of(api: &Api, bucket: &str) -> Result<Vec<String>> {
    let (all, host) = (api.list(&[]).await?.into_iter(), format!(":oidc-provider/{bucket}.s3."));
    Ok(all.map(|OidcProvider(arn)| arn).filter(|arn| arn.contains(&host)).collect())
}

/// S3 denies the call if another account has the name. A killed run may have left the bucket without tags.
async fn own_bucket(api: &Api, cluster: &Identity) -> Result<Option<Found>> {
    let (name, owner) = (bucket(cluster), [("x-amz-expected-bucket-owner", cluster.account.as_str())]);
    let get = async |query: &str, absent: &[&str]| {
        s3(api, Method::GET, &format!("{name}?{query}"), &owner, "", absent).await
    };
    if get("location", &["NoSuchBucket", "AccessDenied"]).await?.is_none() {
        return Ok(None);
    }
    let Some(answer) = get("tagging", &["NoSuchTagSet", "NoSuchBucket"]).await? else {
        let adoption =
            Some(Import { address: Address::keyed("aws_s3_bucket.issuer", "this"), id: name.clone() });
        return Ok(Some(Found { kind: kind::BUCKET, id: name, adoption, removal: Removal::Direct }));
    };
    let tags = xml::read::<Tag>(&answer, "TagSet/Tag")
        .map_err(|problem| Error::unexpected_answer("s3:GET ?tagging", problem))?;
    Ok(OwnershipTag::new(cluster).found(kind::BUCKET, &name, &List::from_iter(tags)))
}

async fn s3(
    api: &Api,
    method: Method,
    path: &str,
    headers: &Parameters<'_>,
    body: &str,
    expected: &[&str],
) -> Result<Option<String>> {
    api.s3(&Request { service: &api::S3, method, server: None, path, headers, body }, expected).await
}
