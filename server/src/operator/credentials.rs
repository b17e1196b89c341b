//! From a Provider to the variables that its cloud's tools read.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::access::Access;
use super::kind::Environment;
use crate::api::{self, CredentialsSource, ProviderSpec, Reference};
use crate::explain::{Failure, Result};

/// Each cloud with its region's variable, and the credentials' keys with theirs.
type Cloud = (&'static str, Option<&'static str>, &'static [(&'static str, &'static str)]);

const CLOUDS: &[Cloud] = &[
    (
        "alibaba",
        Some("ALICLOUD_REGION"),
        &[
            ("accessKeyID", "ALICLOUD_ACCESS_KEY"),
            ("accessKeySecret", "ALICLOUD_SECRET_KEY"),
            ("securityToken", "ALICLOUD_SECURITY_TOKEN"),
        ],
    ),
    (
        "aws",
        Some("AWS_DEFAULT_REGION"),
        &[
            ("awsAccessKeyID", "AWS_ACCESS_KEY_ID"),
            ("awsSecretAccessKey", "AWS_SECRET_ACCESS_KEY"),
            ("awsSessionToken", "AWS_SESSION_TOKEN"),
        ],
    ),
    (
        "azure",
        None,
        &[
            ("armClientID", "ARM_CLIENT_ID"),
            ("armClientSecret", "ARM_CLIENT_SECRET"),
            ("armSubscriptionID", "ARM_SUBSCRIPTION_ID"),
            ("armTenantID", "ARM_TENANT_ID"),
        ],
    ),
    (
        "baidu",
        Some("BAIDUCLOUD_REGION"),
        &[("accessKey", "BAIDUCLOUD_ACCESS_KEY"), ("secretKey", "BAIDUCLOUD_SECRET_KEY")],
    ),
    ("custom", None, &[]),
    ("ec", None, &[("ecApiKey", "EC_API_KEY")]),
    (
        "gcp",
        Some("GOOGLE_REGION"),
        &[("gcpCredentialsJSON", "GOOGLE_CREDENTIALS"), ("gcpProject", "GOOGLE_PROJECT")],
    ),
    ("huawei", Some("HW_REGION_NAME"), &[("accessKey", "HW_ACCESS_KEY"), ("secretKey", "HW_SECRET_KEY")]),
    (
        "tencent",
        Some("TENCENTCLOUD_REGION"),
        &[("secretID", "TENCENTCLOUD_SECRET_ID"), ("secretKey", "TENCENTCLOUD_SECRET_KEY")],
    ),
    (
        "ucloud",
        Some("UCLOUD_REGION"),
        &[
            ("publicKey", "UCLOUD_PUBLIC_KEY"),
            ("privateKey", "UCLOUD_PRIVATE_KEY"),
            ("projectID", "UCLOUD_PROJECT_ID"),
            ("region", "UCLOUD_REGION"),
        ],
    ),
    (
        "vsphere",
        None,
        &[
            ("vSphereUser", "VSPHERE_USER"),
            ("vSpherePassword", "VSPHERE_PASSWORD"),
            ("vSphereServer", "VSPHERE_SERVER"),
            ("vSphereAllowUnverifiedSSL", "VSPHERE_ALLOW_UNVERIFIED_SSL"),
        ],
    ),
];

#[derive(Default)]
pub struct Login {
    pub environment: Environment,
    pub region: Option<String>,
}

/// `access` is that of the object which is to use them: it must be allowed the Secret too.
pub async fn of(reference: &Reference, region: Option<&str>, access: &Access<'_>) -> Result<Login> {
    let provider = access.provider(reference).await?;
    read(&provider, region, access).await.map_err(|failure| Failure {
        message: format!("the Provider {} is not ready: {failure}", provider.name_any()),
        reason: failure.reason.filter(|reason| *reason != "InvalidSpec").or(Some("ProviderNotReady")),
    })
}

pub async fn read(provider: &DynamicObject, region: Option<&str>, access: &Access<'_>) -> Result<Login> {
    let spec: ProviderSpec = api::parse("spec", &provider.data["spec"])?;
    let cloud = CLOUDS.iter().find(|cloud| cloud.0 == spec.provider).ok_or_else(|| {
        api::invalid(
            "spec.provider",
            format!("use one of {}", CLOUDS.iter().map(|cloud| cloud.0).collect::<Vec<_>>().join(", ")),
        )
    })?;
    let mut environment = match (spec.credentials.source, spec.credentials.secret_ref) {
        (CredentialsSource::Secret, Some(key)) => {
            let secret = Reference { name: key.name, namespace: key.namespace };
            let mut texts = access.secret(&secret.or_in(&provider.namespace().unwrap_or_default())).await?;
            let text = texts.take(&key.key)?;
            variables(cloud, &text)
                .map_err(|fault| Failure::new(format!("the key {} of {} {fault}", key.key, texts.origin)))?
        }
        (CredentialsSource::None | CredentialsSource::InjectedIdentity, None) => Environment::new(),
        (CredentialsSource::Environment | CredentialsSource::Filesystem, _) => {
            let fault = "no object gets the operator's own credentials. Use Secret or InjectedIdentity";
            return Err(api::invalid("spec.credentials.source", fault));
        }
        _ => {
            return Err(api::invalid(
                "spec.credentials",
                "`secretRef` goes with the source Secret, and with no other",
            ));
        }
    };
    let region = region.map(str::to_owned).or(spec.region).filter(|region| !region.is_empty());
    environment.extend(cloud.1.map(str::to_owned).zip(region.clone()));
    Ok(Login { environment, region })
}

/// A fault quotes nothing of the text.
fn variables((name, _, keys): &Cloud, text: &str) -> Result<Environment, String> {
    let mapping: BTreeMap<String, Option<String>> = serde_saphyr::from_str(text).map_err(|error| {
        let place = error.location().map(|place| format!(" at line {}", place.line())).unwrap_or_default();
        format!("is no YAML mapping of names to texts{place}\nnext: write each line as `name: value`, and each name once")
    })?;
    let variable = |key: String| match keys.iter().find(|(known, _)| known.eq_ignore_ascii_case(&key)) {
        Some((_, variable)) => Ok((*variable).to_owned()),
        None if keys.is_empty() && is_variable(&key) => Ok(key),
        None if keys.is_empty() => Err("has a name that the engine's environment cannot have".to_owned()),
        None => {
            let known: Vec<_> = keys.iter().map(|(known, _)| *known).collect();
            Err(format!(
                "has a name that {name} does not take\nnext: use only {}, or the provider `custom`",
                known.join(", ")
            ))
        }
    };
    let given =
        mapping.into_iter().filter_map(|(key, value)| Some((key, value.filter(|value| !value.is_empty())?)));
    let environment =
        given.map(|(key, value)| Ok((variable(key)?, value))).collect::<Result<Environment, String>>()?;
    if environment.is_empty() { Err("holds no credentials".to_owned()) } else { Ok(environment) }
}

/// Whether a run can have this variable, and its engine will see it.
pub fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.len() <= 253
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        && (name.starts_with("TF_VAR_") || !cctl_engine::is_withheld(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(cloud: &str, text: &str) -> Result<Vec<String>, String> {
        let found = variables(CLOUDS.iter().find(|known| known.0 == cloud).unwrap(), text)?;
        Ok(found.into_iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    #[test]
    fn values_stay_as_they_are_written() {
        let text = "awsAccessKeyId: 0012\r\nawsSecretAccessKey: 1e3\r\nawsSessionToken:\r\n";
        assert_eq!(read("aws", text).unwrap(), ["AWS_ACCESS_KEY_ID=0012", "AWS_SECRET_ACCESS_KEY=1e3"]);
        assert_eq!(read("custom", "A: no\nTF_VAR_b: '$(A)'").unwrap(), ["A=no", "TF_VAR_b=$(A)"]);
    }

    #[test]
    fn a_fault_quotes_nothing() {
        for (cloud, text) in [
            ("aws", "[default]\naws_secret_access_key = hunter2"),
            ("aws", "hunter2: x"),
            ("aws", "awsAccessKeyID: [hunter2]"),
            ("aws", "awsAccessKeyID: hunter2\nawsAccessKeyID: hunter2"),
            ("aws", ""),
            ("custom", "TF_LOG: hunter2"),
        ] {
            assert!(!read(cloud, text).unwrap_err().contains("hunter2"), "{text}");
        }
    }
}
