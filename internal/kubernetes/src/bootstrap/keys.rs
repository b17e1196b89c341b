//! The steps of a key's rotation. A key passes from node to node through this process's memory, as for a join.

use std::time::Duration;

use super::wait::{Outcome, Pending};
use super::{Bootstrap, Status};
use crate::keys::{FUNCTIONS, Key, KeyKind, Keyring, STALE_SECRETS, encryption_key_name};
use crate::script::emit;
use crate::{Api, Error, Host, Result, reset, retry_ssh};

/// An API server stores an object anew after any update, even an empty one, if an older key has encrypted it.
/// The first line is how many were stale, and a second one may say why a Secret could not be updated.
const REENCRYPT: &str = r#"
[ -n "$stale" ] || exit 0
echo $(($(wc -w <<<"$stale") - $(wc -l <<<"$stale")))
while read -r namespace names; do
  kubectl patch secret --namespace $namespace $names --type merge -p '{}' 2>&1 >/dev/null </dev/null || :
done <<<"$stale" | tail -n 1
"#;

const TOKEN_SECRETS: &str = r#"kubectl get secrets -A --field-selector type=kubernetes.io/service-account-token \
    -o jsonpath='{range .items[*]}{.metadata.namespace}/{.metadata.name}{"\n"}{end}'"#;

/// The controller manager signs a token for each of these Secrets that lacks one.
const REISSUE: &str = r#"while IFS=/ read -r namespace name; do
  kubectl patch secret --namespace "$namespace" "$name" --type merge -p '{"data":{"token":null}}' </dev/null
done"#;

/// For a kubelet to write its pods' new tokens, and for client-go, which reads its token's file once a minute.
const TOKEN_PICKUP: Duration = Duration::from_secs(90);

impl Bootstrap<'_> {
    pub async fn keyring(&self, host: &Host, kind: KeyKind) -> Result<Keyring> {
        let answer = self.call(host, &format!("show {}", kind.file())).await?;
        let mut parts = answer.splitn(3, '\n');
        let [is_loaded, age, file] = [(); 3].map(|()| parts.next().unwrap_or_default());
        let keys = kind.read(file).ok_or_else(|| {
            Error::failed(
                format!("/etc/kubernetes/pki/{} on {} is not as cctl writes it", kind.file(), host.name),
                "undo what was edited there, or rotate that key by hand",
            )
        })?;
        Ok(Keyring {
            keys,
            is_loaded: is_loaded == "true",
            age: Duration::from_secs(age.parse().unwrap_or(0)),
        })
    }

    pub async fn new_key(&self, host: &Host, kind: KeyKind, generation: u32) -> Result<Key> {
        Ok(Key { generation, secret: self.call(host, &format!("new_{kind}_key")).await? })
    }

    /// Returns once no program with the old keys runs on the node, and before the new ones are ready.
    pub async fn install_keys(&self, host: &Host, kind: KeyKind, keys: &[Key]) -> Result<()> {
        let state = "restarting its API server";
        (self.pace.observer)(Status { subject: &host.name, state, remark: "", is_done: false });
        let install = format!("{}{} | install_keys {}", reset::ALONE, emit(&kind.write(keys)), kind.file());
        self.call(host, &install).await?;
        self.report_done(&host.name, "has the keys");
        Ok(())
    }

    /// Returns once etcd itself shows that the key of this generation has encrypted every Secret.
    pub async fn reencrypt_secrets(&self, api: &Api<'_>, generation: u32) -> Result<()> {
        let name = encryption_key_name(generation);
        let script = format!("stale=$({} | python3 - {name}){REENCRYPT}", emit(STALE_SECRETS));
        self.until(async || {
            let output = api.run(&script).await?;
            let pending = output.split_once('\n').map(|(count, fault)| Pending {
                remark: fault.trim().to_owned(),
                ..Pending::new("Secrets", format!("{count} had the old key"))
            });
            Ok(Outcome::unless(Vec::from_iter(pending)))
        })
        .await?;
        self.report_done("Secrets", "have the new key");
        Ok(())
    }

    /// `NAMESPACE/NAME` of each Secret that holds a service account's token, which no kubelet renews.
    pub async fn token_secrets(&self, api: &Api<'_>) -> Result<Vec<String>> {
        Ok(self.retry(async || api.run(TOKEN_SECRETS).await).await?.lines().map(str::to_owned).collect())
    }

    pub async fn reissue_token_secrets(&self, api: &Api<'_>) -> Result<()> {
        self.retry(async || api.run(&format!("{TOKEN_SECRETS} | {REISSUE}")).await.map(drop)).await
    }

    /// Restarts each kubelet, which then has no token in its cache and asks for new ones. Returns the Nodes that it
    /// could not reach.
    pub async fn refresh_pod_tokens(&self, api: &Api<'_>) -> Result<Vec<String>> {
        let mut missed = Vec::new();
        for node in self.nodes(api).await? {
            let own = api.hosts.iter().find(|host| Some(host.address) == node.address);
            let host = match (own, node.address) {
                (Some(host), _) => Some(host.clone()),
                // A machine that someone else has joined has no group, and admits no login.
                (None, Some(address)) if node.group.is_some() => {
                    self.reach_worker(&node.name, address).await?.ok()
                }
                (None, _) => None,
            };
            let Some(host) = host else {
                missed.push(node.name);
                continue;
            };
            self.retry(async || self.ssh.run(&host, "systemctl restart kubelet").await).await?;
            self.report_done(&node.name, "has restarted its kubelet");
        }
        self.pace.stop.sleep(TOKEN_PICKUP).await?;
        Ok(missed)
    }

    /// Calls a function of `keys/node.sh`.
    async fn call(&self, host: &Host, command: &str) -> Result<String> {
        let script = format!("{FUNCTIONS}\ncd /etc/kubernetes/pki\n{command}");
        self.pace.stop.unless_requested(retry_ssh(async || self.ssh.run(host, &script).await)).await?
    }
}
