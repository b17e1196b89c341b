//! What Prometheus is told.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use kube::api::DynamicObject;
use kube::runtime::reflector::Store;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::api::Run;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    pub leader: Gauge,
    pub connected: Gauge,
    pub active: Gauge,
    pub queued: Gauge,
    pub errors: Counter,
    runs: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    objects: Family<Labels, Gauge>,
    /// By kind. The objects are counted when someone asks.
    stores: Mutex<BTreeMap<String, Store<DynamicObject>>>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("cctld"),
            leader: Gauge::default(),
            connected: Gauge::default(),
            active: Gauge::default(),
            queued: Gauge::default(),
            errors: Counter::default(),
            runs: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(2.0, 3.0, 9))),
            objects: Family::default(),
            stores: Mutex::default(),
        };
        let Self { registry, leader, connected, active, queued, errors, runs, durations, objects, .. } =
            &mut metrics;
        registry.register("leader", "Whether this operator leads", leader.clone());
        registry.register("connected", "Whether it reaches its Lease", connected.clone());
        registry.register("active_runs", "Jobs that have not ended", active.clone());
        registry.register("queued_runs", "Runs that wait for their turn", queued.clone());
        registry.register("reconcile_errors", "Failures of the operator's own work", errors.clone());
        registry.register("runs", "Attempts that have ended", runs.clone());
        registry.register(
            "run_duration_seconds",
            "From a run's start until its end was seen",
            durations.clone(),
        );
        registry.register("objects", "Objects, by their conditions", objects.clone());
        metrics
    }

    pub fn watch(&self, kind: &str, store: Store<DynamicObject>) {
        self.stores.lock().expect("not poisoned").insert(kind.to_owned(), store);
    }

    pub fn unwatch(&self, kind: &str) {
        self.stores.lock().expect("not poisoned").remove(kind);
    }

    pub fn count(&self, kind: &str, run: &Run) {
        let mut labels = vec![("kind", kind.to_owned()), ("action", format!("{:?}", run.action))];
        if let Some(ended) = run.ended_at.filter(|_| run.job.is_some()) {
            self.durations.get_or_create(&labels).observe(ended.duration_since(run.started_at).as_secs_f64());
        }
        labels.push(("outcome", format!("{:?}", run.outcome.unwrap_or_default())));
        self.runs.get_or_create(&labels).inc();
    }

    pub fn text(&self) -> String {
        let stores = self.stores.lock().expect("not poisoned");
        self.objects.clear();
        for (kind, object) in
            stores.iter().flat_map(|(kind, store)| store.state().into_iter().map(move |one| (kind, one)))
        {
            let conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
            let holding: BTreeSet<_> = conditions
                .filter(|one| one["status"] == "True")
                .filter_map(|one| one["type"].as_str())
                .collect();
            let flag = |condition| holding.contains(condition).to_string();
            let labels =
                vec![("kind", kind.to_string()), ("ready", flag("Ready")), ("drifted", flag("Drifted"))];
            self.objects.get_or_create(&labels).inc();
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string takes any text");
        text
    }
}
