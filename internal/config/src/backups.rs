//! The keys for scheduled snapshots of etcd, and their rules. The fields' doc comments are the schema's descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Config, Violation, schema};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Backups {
    /// Whether the control plane takes snapshots by itself.
    pub enabled: bool,
    /// The time between two snapshots, such as 30m, 6h or 1d. 6h by default.
    #[schemars(transform = schema::interval)]
    pub every: String,
    /// How many snapshots are kept. 28 by default.
    #[schemars(range(min = 1, max = 900))]
    pub keep: u32,
    /// Public keys that can open a snapshot, besides the nodes' SSH keys: age1…, ssh-ed25519 or ssh-rsa.
    pub recipients: Vec<String>,
    /// Where snapshots are kept. By default in a bucket that cctl makes, or on the nodes if it cannot make one.
    pub place: Option<BackupPlace>,
    /// A bucket of your own, on AWS or any other S3 server, in place of the one that cctl makes.
    pub s3: Option<BackupS3>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BackupPlace {
    Cloud,
    Nodes,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BackupS3 {
    /// The server's URL as the nodes reach it, such as https://s3.eu-central-1.amazonaws.com.
    #[schemars(transform = schema::mirror)]
    pub endpoint: String,
    /// The bucket, which must exist. Each cluster writes into a folder NAME-UID of its own.
    #[schemars(transform = schema::host_name)]
    pub bucket: String,
    /// The bucket's region.
    #[schemars(transform = schema::word)]
    pub region: String,
    /// The access key's id. On AWS, leave it out to use the control plane's role.
    #[schemars(transform = schema::word)]
    pub access_key_id: Option<String>,
    /// The environment variable that holds the secret access key.
    #[schemars(transform = schema::variable)]
    pub secret_access_key_env: Option<String>,
    /// The file that holds the secret access key, relative to this file.
    pub secret_access_key_file: Option<String>,
}

impl Default for Backups {
    fn default() -> Self {
        Self { enabled: true, every: "6h".into(), keep: 28, recipients: Vec::new(), place: None, s3: None }
    }
}

impl Backups {
    /// `every`, in seconds.
    pub fn interval(&self) -> u32 {
        let units = [("m", 60), ("h", 3600), ("d", 86_400)];
        let in_unit = |(unit, seconds): (&str, u32)| {
            Some(self.every.strip_suffix(unit)?.parse::<u32>().ok()?.saturating_mul(seconds))
        };
        units.into_iter().find_map(in_unit).expect("the schema has checked it")
    }

    /// Whether cctl is to make a bucket, where the target has any.
    pub fn wants_own_bucket(&self) -> bool {
        self.enabled && self.s3.is_none() && self.place != Some(BackupPlace::Nodes)
    }
}

/// Whether `age` can encrypt to this public key.
pub fn is_recipient(key: &str) -> bool {
    let is_native = bech32::decode(key)
        .is_ok_and(|(prefix, data)| key.starts_with("age1") && prefix.as_str() == "age" && data.len() == 32);
    let is_ssh = ["ssh-ed25519 ", "ssh-rsa "].iter().any(|kind| key.starts_with(kind))
        && !key.contains('\n')
        && ssh_key::PublicKey::from_openssh(key).is_ok();
    is_native || is_ssh
}

pub(crate) fn check(config: &Config, violations: &mut Vec<Violation>) {
    let Some(backups) = &config.backups else { return };
    let mut require = |holds: bool, path: &[&str], message: &str, hint: &str| {
        if !holds {
            violations.push(Violation::new(&[&["backups"], path].concat(), message, hint));
        }
    };
    let target = config.provider.name();
    require(
        config.kubernetes.is_some(),
        &[],
        "a cluster without `kubernetes` has no etcd",
        "remove `backups`",
    );
    for (index, key) in backups.recipients.iter().enumerate() {
        require(
            is_recipient(key.trim()),
            &["recipients", &index.to_string()],
            "this is no public key that cctl can encrypt to",
            "paste what `age-keygen -y FILE` prints, or the line of an Ed25519 or RSA `.pub` file",
        );
    }
    require(
        backups.place != Some(BackupPlace::Cloud) || ["aws", "azure", "gcp"].contains(&target),
        &["place"],
        &format!("cctl makes no bucket on {target}"),
        "remove `place`, and name a bucket under `backups.s3`",
    );
    let Some(s3) = &backups.s3 else { return };
    require(backups.place.is_none(), &["place"], "`s3` names the place already", "remove one of the two");
    require(
        s3.access_key_id.is_some() || target == "aws",
        &["s3"],
        &format!("nodes on {target} need an access key for S3"),
        "set `accessKeyId`, and `secretAccessKeyEnv` or `secretAccessKeyFile`",
    );
    let sources = s3.secret_access_key_env.iter().chain(&s3.secret_access_key_file).count();
    require(
        sources == usize::from(s3.access_key_id.is_some()),
        &["s3"],
        "an access key needs its id and one source for its secret",
        "set `accessKeyId`, and either `secretAccessKeyEnv` or `secretAccessKeyFile`",
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(provider: &str, backups: &str) -> Result<Backups, String> {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ {provider} }}, kubernetes: {{ version: 1.34.3 }},
               nodeGroups: {{ a: {{ role: control-plane, count: 1 }} }}, backups: {{ {backups} }} }}"
        );
        let parsed = crate::parse(text.as_bytes(), &|_| Vec::new());
        parsed.map(|config| config.backups.unwrap()).map_err(|problems| format!("{problems:?}"))
    }

    #[test]
    fn an_interval_has_a_unit() {
        let seconds = |keys| parse("aws: { region: r }", keys).ok().map(|backups| backups.interval());
        assert_eq!(["keep: 3", "every: 30m", "every: 2d"].map(seconds), [21_600, 1800, 172_800].map(Some));
        assert_eq!(["every: '6'", "every: 0h", "every: 5s", "keep: 0"].map(seconds), [None; 4]);
    }

    #[test]
    fn a_mistyped_recipient_is_refused() {
        let key = bech32::encode::<bech32::Bech32>(bech32::Hrp::parse("age").unwrap(), &[7; 32]).unwrap();
        assert!(parse("aws: { region: r }", &format!("recipients: [{key}]")).is_ok());
        for bad in [key.replacen("age1", "age1q", 1), "ecdsa-sha2-nistp256 AAAA".into()] {
            assert!(parse("aws: { region: r }", &format!("recipients: [{bad}]")).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_place_must_be_within_the_nodes_reach() {
        let s3 = |keys: &str| format!("s3: {{ endpoint: 'https://s.io', bucket: b, region: r{keys} }}");
        let (aws, gcp) = ("aws: { region: r }", "gcp: { project: p, region: r }");
        for (provider, keys, fault) in [
            (aws, s3(""), ""),
            (gcp, s3(""), "need an access key"),
            (gcp, s3(", accessKeyId: a, secretAccessKeyEnv: B"), ""),
            (gcp, s3(", accessKeyId: a"), "one source"),
            (aws, s3("") + ", place: nodes", "names the place"),
            ("qemu: { uri: u }", "place: cloud".into(), "makes no bucket"),
        ] {
            let said = parse(provider, &keys).err().unwrap_or_default();
            assert!(said.contains(fault) && said.is_empty() == fault.is_empty(), "{keys}: {said}");
        }
    }
}
