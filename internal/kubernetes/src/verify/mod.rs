//! `cctl verify`: tests a running cluster from inside, with a few pods in a temporary namespace.

mod cleanup;
mod load_balancer;
mod manifests;
mod metadata;
mod network;
mod network_policy;
mod outcome;
mod placement;
mod pods;
mod status;
mod volume;

use std::time::Duration;

use cctl_cloud::{Feature, Profile};
use cctl_config::{Addon, DefaultAddon, Kubernetes, PodNetwork};
use cctl_engine::{Stop, Urgency};

use self::cleanup::Cleanup;
use self::outcome::Failure;
pub use self::outcome::{Check, Outcome};
use self::pods::Probes;
use self::volume::Storage;
use crate::addons::Installed;
use crate::{Api, Error, Node, Result};

/// The start of the name of each run's namespace and StorageClass.
const NAME_PREFIX: &str = "cctl-verify-";

pub struct Options {
    /// An image with BusyBox's `sh`, `httpd`, `wget` and `nslookup`.
    pub image: String,
    /// Whether to create a LoadBalancer Service, which the cloud bills.
    pub load_balancer: bool,
    /// How long each check, and the cleanup, may wait.
    pub timeout: Duration,
}

/// What the cluster's config promises. A promised feature that is missing fails its check; any other is skipped.
#[derive(Clone, Copy)]
pub struct Expectations {
    metadata_service: bool,
    storage_class: bool,
    cloud_controller: bool,
    policy_enforcer: bool,
}

impl Expectations {
    pub fn new(profile: &Profile, kubernetes: &Kubernetes, installed: &Installed) -> Self {
        let is_cloud = profile.has(Feature::CloudAddons);
        Self {
            metadata_service: is_cloud,
            storage_class: is_cloud && kubernetes.addons.disk_driver == Addon::Default,
            cloud_controller: profile.has_cloud_controller(kubernetes),
            policy_enforcer: installed.contains_key(DefaultAddon::NetworkPolicy.name())
                || kubernetes.addons.pod_network == PodNetwork::Cilium
                || kubernetes.addons.network_policy == Some(Addon::Custom),
        }
    }
}

pub enum Event {
    /// What the run is now busy with.
    Step(&'static str),
    Notice(String),
}

/// One run's way to the cluster, and the name of its namespace and its StorageClass.
struct Sandbox<'a> {
    api: &'a Api<'a>,
    name: String,
    options: &'a Options,
}

/// Runs all checks, and removes what they created. After a request to stop, it cleans up and then fails.
pub async fn run(
    api: &Api<'_>,
    expectations: Expectations,
    options: &Options,
    stop: &Stop,
    observer: &(dyn Fn(Event) + Sync),
) -> Result<Vec<Check>> {
    observer(Event::Step("Asking Kubernetes for its nodes"));
    let nodes = stop.unless_requested(api.nodes()).await??;
    let sandbox = Sandbox { api, name: random_name()?, options };
    let cleanup = stop.unless_requested(Cleanup::prepare(&sandbox)).await??;

    let check_and_clean_up = async {
        let checks = check_all(&sandbox, &nodes, expectations, stop, observer).await;
        observer(Event::Step("Removing the test resources"));
        (checks, cleanup.run(stop).await)
    };
    let (checks, cleaned_up) = tokio::select! {
        finished = check_and_clean_up => finished,
        never = cleanup::send_heartbeats(&sandbox) => match never {},
        () = stop.reached(Urgency::Forced) => {
            observer(Event::Notice(format!("the namespace {} may be left. The next `cctl verify` removes it", sandbox.name)));
            return Err(cctl_engine::Error::Stopped(Urgency::Graceful).into());
        }
    };
    if let (Err(_), Outcome::Failed { cause, hint }) = (&checks, &cleaned_up) {
        observer(Event::Notice(format!("{cause}. To finish the cleanup, {hint}")));
    }
    let mut checks = checks?;
    checks.push(Check { name: "cleanup", outcome: cleaned_up });
    Ok(checks)
}

async fn check_all(
    sandbox: &Sandbox<'_>,
    nodes: &[Node],
    expectations: Expectations,
    stop: &Stop,
    observer: &(dyn Fn(Event) + Sync),
) -> Result<Vec<Check>> {
    // A stop waits for these two: a request that was abandoned could land after the cleanup.
    sandbox.api.apply(&[manifests::namespace(&sandbox.name)]).await?;
    let storage = Storage::prepare(sandbox, expectations.storage_class).await;

    let chosen = placement::choose(nodes);
    let from_pods = async {
        observer(Event::Step("Starting the test pods"));
        let (started, probes) = Probes::start(sandbox, &chosen).await;
        observer(Event::Step("Running the checks"));
        let (inside, load_balancer) = tokio::join!(
            check_from_pods(&probes, expectations),
            load_balancer::check(&probes, expectations.cloud_controller)
        );
        (started, inside, load_balancer)
    };
    let all = async { tokio::join!(from_pods, volume::check(sandbox, storage, chosen.first().copied())) };
    let ((started, inside, load_balancer), volume) = stop.unless_requested(all).await?;

    let outcomes = [("nodes", placement::check_nodes(nodes)), ("pods", started)]
        .into_iter()
        .chain(inside)
        .chain([("volume", volume), ("load-balancer", load_balancer)]);
    Ok(outcomes.map(|(name, outcome)| Check { name, outcome }).collect())
}

/// One check runs at a time, on all pods at once. That stays within sshd's ten sessions for each connection.
async fn check_from_pods(probes: &Probes<'_>, expectations: Expectations) -> [(&'static str, Outcome); 7] {
    let logs = probes.unless_empty(probes.check_logs()).await;
    let exec = probes.unless_empty(probes.check_exec()).await;
    let can_exec = matches!(exec, Outcome::Passed(_));
    let unavailable = || Outcome::Skipped("it needs exec in the test pods".into());
    [
        ("logs", logs),
        ("exec", exec),
        ("pod-network", if can_exec { network::check_pod_to_pod(probes).await } else { unavailable() }),
        ("service", if can_exec { network::check_service(probes).await } else { unavailable() }),
        ("dns", if can_exec { network::check_dns(probes).await } else { unavailable() }),
        (
            "metadata",
            if can_exec {
                metadata::check(probes, expectations.metadata_service).await
            } else {
                unavailable()
            },
        ),
        // It comes last, since it cuts the pods off.
        (
            "network-policy",
            if can_exec {
                network_policy::check(probes, expectations.policy_enforcer).await
            } else {
                unavailable()
            },
        ),
    ]
}

impl Sandbox<'_> {
    /// Repeats an attempt until it succeeds, or its failure has lasted too long.
    async fn retry<T>(&self, attempt: impl AsyncFn() -> Result<T, Failure>) -> Result<T, Failure> {
        outcome::retry(self.options.timeout, attempt).await
    }

    /// Runs kubectl in the run's namespace.
    async fn kubectl(&self, arguments: &str) -> Result<String> {
        self.api.run(&format!("kubectl --namespace {} {arguments}", self.name)).await
    }

    async fn list<T: serde::de::DeserializeOwned>(&self, what: &str) -> Result<Vec<T>> {
        self.api.list(&format!("{what} --namespace {}", self.name)).await
    }

    async fn apply(&self, objects: &[serde_json::Value]) -> Result<(), Failure> {
        let hint = "if an admission policy refuses it, exempt the namespaces that have the label cctl/verify";
        let attempt =
            async || self.api.apply(objects).await.map_err(|error| Failure::of_command(error, hint));
        self.retry(attempt).await
    }
}

fn random_name() -> Result<String> {
    let number = getrandom::u32().map_err(|error| {
        Error::failed(format!("cannot get a random number: {error}"), "check this machine's /dev/urandom")
    })?;
    Ok(format!("{NAME_PREFIX}{number:08x}"))
}
