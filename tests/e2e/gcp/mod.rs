//! The gcp target, with the real provider and a stand-in for Google's APIs.

mod api_record;
mod credentials;
mod disk_key;
pub mod google;
mod group_keys;
mod identity;
mod joining;
mod life_cycle;
mod limits;
mod preflight;
mod stand_in;
mod surprises;
mod terminate;
mod worker_groups;
mod workload_identity;

use serde_json::Value;

use self::google::Google;
use crate::testbed::{Engine, Nodes, Site};

const ACCOUNTS: &str = "    serviceAccounts: { controlPlane: a@b.iam.gserviceaccount.com, worker: c@b.iam.gserviceaccount.com }\n";

/// The smallest cluster. It names its identities, which spares most tests the IAM stack.
fn site(engine: Engine) -> Site<Google> {
    let config = format!(
        "version: v1
name: demo
provider:
  gcp:
    project: dummy-project
    region: europe-west1
{ACCOUNTS}nodeGroups:
  main: {{ role: control-plane, count: 1, instanceType: n2d-standard-2 }}
  workers: {{ role: worker, count: 1, instanceType: n2d-standard-2 }}
"
    );
    Site::with(Google::start(), engine, &config)
}

/// The same cluster, whose instances boot.
pub fn site_with_nodes(engine: Engine) -> Site<Nodes<Google>> {
    let plain = site(engine);
    let contents = |google: &Google| google.post(stand_in::CONTENTS, Value::Null);
    let nodes = Nodes::watch_stand_in(plain.cloud.clone(), "gcp", contents);
    let mut site = Site::with(nodes, engine, &plain.config());
    // The stand-in is also the proxy, and has its public addresses in this range.
    site.environment.insert("NO_PROXY", "203.0.113.0/24".into());
    site
}
