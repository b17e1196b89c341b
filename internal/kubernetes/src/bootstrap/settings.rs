//! Bringing settings to running nodes, and leaving them in the cluster for those that start later.

use std::net::Ipv4Addr;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cctl_config::Phase;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use crate::admission::binding;
use crate::script::{emit, quote, write_file};
use crate::settings::outbound::{LABEL, SECRET};
use crate::settings::{Bundle, ComponentSettings, HostSettings, Outbound, Settings};
use crate::{Api, Error, Host, Result, Trouble, retry_ssh};

/// The ConfigMap in kube-system from which `cctl-node` takes a new worker's settings.
const FOR_WORKERS: &str = "cctl-workers";
/// The ConfigMap in kube-system that has a copy of the record's settings.
pub(crate) const COPY: &str = "cctl-settings";

const FOLDER: &str = "/var/lib/cctl";
const LOG: &str = "/var/log/cctl-settings.log";
pub(super) const UNIT: &str = "cctl-settings";

/// Exit codes of `cctl-settings`.
const NOT_JOINED: &str = "3";
const RETURNED: &str = "4";

/// Keeps the stored version, which is ahead of a node's own during an upgrade.
const STORE_CONFIGURATION: &str = r#"
version=$(kubectl -n kube-system get configmap kubeadm-config -o 'jsonpath={.data.ClusterConfiguration}' | sed -n 's/^kubernetesVersion: //p')
file=$(mktemp)
trap 'rm -f $file' EXIT
configuration | sed "s/@cctl-version/$version/" >$file
kubeadm init phase upload-config kubeadm --config $file >&2
"#;

/// Pods read their environment and their CAs once. The annotation says with what they have last started.
const RESTART_READERS: &str = r#"
kubectl -n kube-system get secret $secret -o 'jsonpath={.metadata.annotations.cctl/read}' | grep -qx "$revision" && exit
for workload in $(kubectl -n kube-system get daemonsets,deployments,statefulsets -l $label -o name); do
  kubectl -n kube-system rollout restart $workload
done
kubectl -n kube-system annotate --overwrite secret $secret "cctl/read=$revision"
"#;

/// curl exits with 60 for a certificate that the CA has not signed for this address. A node that is down
/// shows none.
const SHOWS_BAD_CERTIFICATE: &str = r#"
check() {
  curl -s -m 10 --noproxy '*' --cacert /etc/kubernetes/pki/ca.crt -o /dev/null "https://$2:10250/healthz" ||
    [ $? != 60 ] || echo "$1"
}
"#;

/// What became of settings on one node, or in one add-on.
#[derive(Clone, Debug)]
pub enum Delivery {
    Applied,
    /// It cannot be reached, or has not joined yet, and so may or may not have them.
    Missed(String),
    /// It did not work with them.
    Rejected(Trouble),
}

impl Bootstrap<'_> {
    /// Learns a worker's host key. The inner error says why it cannot be reached just now.
    pub async fn reach_worker(&self, name: &str, address: Ipv4Addr) -> Result<Result<Host, String>> {
        let introduce =
            retry_ssh(async || self.ssh.introduce(name, address, &self.credentials.worker_proof).await);
        match self.pace.stop.unless_requested(introduce).await? {
            // sshd answers before cloud-init has made the user and the proof.
            Err(error @ (Error::Unreachable { .. } | Error::Denied(_) | Error::Command { .. })) => {
                Ok(Err(error.to_string()))
            }
            other => other.map(Ok),
        }
    }

    pub async fn update_host(&self, host: &Host, settings: &HostSettings) -> Result<Delivery> {
        self.deliver(host, &host.name, &self.bundle()?.for_host(settings)).await
    }

    pub async fn update_control_plane(&self, host: &Host, settings: &ComponentSettings) -> Result<Delivery> {
        self.deliver(host, &host.name, &self.bundle()?.for_control_plane(settings)).await
    }

    pub async fn update_worker(
        &self,
        host: &Host,
        group_id: &str,
        settings: &ComponentSettings,
    ) -> Result<Delivery> {
        self.deliver(host, &host.name, &self.bundle()?.for_worker(settings, Some(group_id))).await
    }

    pub async fn update_addon(
        &self,
        api: &Api<'_>,
        addon: Phase,
        wanted: &ComponentSettings,
        previous: &ComponentSettings,
    ) -> Result<Delivery> {
        let name = if addon == Phase::CoreDns { "CoreDNS" } else { "kube-proxy" };
        let host = self.retry(async || api.member().await).await?;
        self.deliver(&host, name, &self.bundle()?.for_addon(addon, wanted, previous)).await
    }

    /// Makes these the settings of the workers that join from now on, and with `includes_kubeadm` those
    /// from which kubeadm makes static pods.
    pub async fn publish(&self, api: &Api<'_>, settings: &Settings, includes_kubeadm: bool) -> Result<()> {
        let bundle = self.bundle()?;
        if includes_kubeadm {
            let cluster = settings.components.configuration(&bundle.base).cluster_for_any_version();
            let script = format!("configuration() {{ {}; }}{STORE_CONFIGURATION}", emit(&cluster));
            self.retry(async || api.run(&script).await).await?;
        }
        let metadata = |name: &str| json!({ "namespace": "kube-system", "name": name });
        let config_map = |name: &str, data: Value| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata(name), "data": data });
        let role = json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "Role",
            "metadata": metadata(FOR_WORKERS),
            "rules": [{ "apiGroups": [""], "resources": ["configmaps"], "resourceNames": [FOR_WORKERS], "verbs": ["get"] }],
        });
        let objects = [
            config_map(FOR_WORKERS, json!(bundle.for_new_workers(settings))),
            config_map(COPY, json!({ "settings": json!(settings).to_string() })),
            role,
            binding((FOR_WORKERS, Some("kube-system"))),
        ];
        // A worker that finds the ConfigMap must find the Secret too.
        let objects = [outbound_objects(&bundle), objects.into()].concat();
        self.retry(async || api.apply(&objects).await).await?;
        let revision = settings.host.outbound.revision();
        if !revision.is_empty() {
            let script = format!("secret={SECRET} label={LABEL} revision={revision}{RESTART_READERS}");
            self.retry(async || api.run(&script).await).await?;
        }
        Ok(())
    }

    /// The names of the Nodes whose kubelets an API server that checks them would refuse.
    pub async fn unverifiable_kubelets(&self, api: &Api<'_>) -> Result<Vec<String>> {
        self.retry(async || {
            let nodes = api.nodes().await?;
            let checks = nodes
                .iter()
                .filter_map(|node| Some(format!("check {} {} &\n", quote(&node.name), node.address?)));
            let script = format!("{SHOWS_BAD_CERTIFICATE}{}wait", checks.collect::<String>());
            Ok(api.run(&script).await?.lines().map(str::to_owned).collect())
        })
        .await
    }

    /// The script that gives a control-plane node its settings before it joins.
    pub(super) fn first_settings(&self) -> Result<String> {
        let Some(settings) = self.settings.accepted else { return Ok(String::new()) };
        Ok(Bundle::program() + &self.bundle()?.for_new_control_plane(settings))
    }

    /// Lets a control-plane node pull images before its order, which otherwise brings containerd's proxy and logins.
    pub(super) async fn prepare_pulls(&self, host: &Host) -> Result<()> {
        let accepted = self.settings.accepted.map(|settings| &settings.host);
        let Some(settings) = accepted.filter(|settings| settings.outbound != Outbound::default()) else {
            return Ok(());
        };
        self.ssh.run(host, &(Bundle::program() + &self.bundle()?.for_host(settings))).await.map(drop)
    }

    fn bundle(&self) -> Result<Bundle<'_>> {
        Ok(Bundle {
            config: self.config,
            base: self.kubeadm()?,
            control_plane: self.settings.control_plane_id,
            node_range: self.settings.node_range,
            mirror_logins: self.settings.mirror_logins.lines()?,
        })
    }

    /// The work runs in a unit, so that the node finishes or undoes it without cctl. An earlier run's work, and
    /// a worker's join, get to their end first.
    async fn deliver(&self, host: &Host, subject: &str, work: &str) -> Result<Delivery> {
        let ticket = Timestamp::now().as_nanosecond();
        let script = format!(
            "set -euo pipefail\nexec >{LOG} 2>&1\ntrap 'echo {ticket} $? >{FOLDER}/settings-outcome' EXIT\n\
             exec 8>/run/cctl-settings.lock\nflock 8\n{}{work}",
            Bundle::program()
        );
        // Work that restarts nothing is over within the short wait.
        let look = format!(
            "is_running() {{ systemctl -q is-active {UNIT}; }}\n\
             outcome() {{ grep -s '^{ticket} ' {FOLDER}/settings-outcome; }}\n\
             if ! is_running && ! outcome >/dev/null; then\n\
             {}: >{LOG}\nsystemd-run -q --collect --unit {UNIT} bash {FOLDER}/settings-script\n\
             for _ in {{1..10}}; do is_running && sleep 0.3 || break; done\nfi\n\
             if is_running || ! outcome; then echo running; fi\n\
             grep -vE '^\\s*$|stack trace' {LOG} | tail -n 12 | cut -c -400 || :",
            write_file(&format!("{FOLDER}/settings-script"), &script, 0o600)
        );
        let delivery = self.until(async || {
            let output = match retry_ssh(async || self.ssh.run(host, &look).await).await {
                Err(error @ (Error::Unreachable { .. } | Error::Denied(_))) => {
                    return Ok(Outcome::Done(Delivery::Missed(error.to_string())));
                }
                output => self.ssh.secrets.mask(&output?),
            };
            let mut lines = output.lines().map(str::to_owned);
            let (outcome, log) = (lines.next().unwrap_or_default(), lines.collect::<Vec<_>>());
            let reason = match outcome.split_once(' ') {
                Some((_, "0")) => return Ok(Outcome::Done(Delivery::Applied)),
                Some((_, NOT_JOINED)) => {
                    return Ok(Outcome::Done(Delivery::Missed("it has not joined".into())));
                }
                Some((_, RETURNED)) => {
                    "it did not work with the new settings, and has its old ones again".to_owned()
                }
                Some(_) => format!(
                    "it failed, and may not work with its old settings either: see {LOG} on {}",
                    host.name
                ),
                None => {
                    let remark = log.last().cloned().unwrap_or_default();
                    let pending =
                        Pending { remark, details: log, ..Pending::new(subject, "applying the settings") };
                    return Ok(Outcome::Waiting(vec![pending]));
                }
            };
            Ok(Outcome::Done(Delivery::Rejected(Trouble { subject: subject.to_owned(), reason, log })))
        });
        let delivery = delivery.await?;
        if matches!(delivery, Delivery::Applied) {
            self.report_done(subject, "has the settings");
        }
        Ok(delivery)
    }
}

/// The Secret with the proxy, the CAs and the logins, and the right of each admitted node to read it.
fn outbound_objects(bundle: &Bundle) -> Vec<Value> {
    let (metadata, rbac) =
        (json!({ "namespace": "kube-system", "name": SECRET }), "rbac.authorization.k8s.io");
    let files = bundle.outbound_files();
    let data: Value =
        files.iter().map(|(name, text)| (name.as_str(), BASE64_STANDARD.encode(text))).collect();
    let rule =
        json!({ "apiGroups": [""], "resources": ["secrets"], "resourceNames": [SECRET], "verbs": ["get"] });
    vec![
        json!({ "apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data }),
        json!({ "apiVersion": format!("{rbac}/v1"), "kind": "Role", "metadata": metadata, "rules": [rule] }),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "RoleBinding",
            "metadata": metadata,
            "roleRef": { "apiGroup": rbac, "kind": "Role", "name": SECRET },
            "subjects": [{ "apiGroup": rbac, "kind": "Group", "name": "system:nodes" }],
        }),
    ]
}
