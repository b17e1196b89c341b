//! Starting a new cluster from another one's snapshot, which may still run.
//!
//! Everything that calls a cloud is a pod. So the controller manager and the scheduler are held until
//! `detach.py` has cut the data off from the source's nodes, load balancers and volumes.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::Bootstrap;
use super::wait::{Outcome, Pending};
use crate::machine::Files;
use crate::script::{quote, write_file};
use crate::{Api, Host, Result, Snapshot, reset};

const DETACH: &str = include_str!("../settings/node/detach.py");
/// Beside the programs of the node settings, which it imports.
const DETACH_PATH: &str = "/usr/local/lib/cctl/detach.py";

/// There is no such namespace, so neither of the two becomes the leader. Both stay healthy.
const NO_LEASE: &str = "--leader-elect-resource-namespace=cctl-held";
/// Webhooks have no pods, and quotas no controller that would count a deletion.
const NO_ADMISSION: &str = "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ValidatingAdmissionPolicy,ResourceQuota";

/// Prints nothing once all is released. The API server goes first, since the others would end without it.
const RELEASE: &str = r#"
rm -f /etc/cctl/patches/*held+json.yaml
cd /etc/kubernetes
release() {
  grep -qF -- "$2" manifests/$1.yaml || return 0
  (umask 77 && grep -vF -- "$2" manifests/$1.yaml >manifests.new)
  mv manifests.new manifests/$1.yaml
}
release kube-apiserver "$no_admission"
if [[ $(ps -eww -o args) = *"$no_admission"* ]] || ! kubectl --kubeconfig admin.conf --server https://127.0.0.1:6443 \
  --tls-server-name kubernetes --request-timeout 10s get --raw /readyz &>/dev/null; then
  echo "restarting the API server"
  exit
fi
release kube-controller-manager "$no_lease"
release kube-scheduler "$no_lease"
"#;

/// What a copy may keep of its source.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inheritance {
    /// The source's full name.
    pub source: String,
    pub takes_volumes: bool,
    /// Those of the new nodes.
    pub zones: BTreeSet<String>,
}

impl Bootstrap<'_> {
    /// Returns what the user must know of the things that have not followed.
    pub async fn start_copy(
        &self,
        api: &Api<'_>,
        first: &Host,
        snapshot: &Snapshot,
        inheritance: &Inheritance,
    ) -> Result<Vec<String>> {
        self.start_over_data(first, snapshot, holds()).await?;
        let node = self
            .retry(async || self.ssh.run(first, r#"name=${HOSTNAME%%.*}; printf %s "${name,,}""#).await)
            .await?;
        let mut order = json!(inheritance);
        order["node"] = node.as_str().into();
        let detach = format!(
            "{}{}/usr/bin/python3 -B {DETACH_PATH} {}",
            reset::ALONE,
            write_file(DETACH_PATH, DETACH, 0o644),
            quote(&order.to_string())
        );
        let notices = self.retry(async || api.run(&detach).await).await?;
        self.retry(async || self.adopt(api, first, &node).await).await?;
        self.report_done("the restored data", "detached from its source");

        let release = format!("no_lease={NO_LEASE} no_admission={NO_ADMISSION}{RELEASE}");
        self.until(async || {
            let state = self.ssh.run(first, &release).await?;
            Ok(Outcome::unless(state.lines().map(|state| Pending::new(&first.name, state)).collect()))
        })
        .await?;
        Ok(notices.lines().map(str::to_owned).collect())
    }
}

/// kubeadm applies patches in the order of their names, so these come after the user's.
fn holds() -> Files {
    let patch = |(target, flag): (&str, &str)| {
        let patch = json!([{ "op": "add", "path": "/spec/containers/0/command/-", "value": flag }]);
        (format!("/etc/cctl/patches/{target}held+json.yaml"), patch.to_string())
    };
    [("kube-apiserver", NO_ADMISSION), ("kube-controller-manager", NO_LEASE), ("kube-scheduler", NO_LEASE)]
        .map(patch)
        .into()
}
