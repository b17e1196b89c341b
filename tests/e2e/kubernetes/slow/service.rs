//! A Service of two replicas with a disruption budget, and a client that keeps asking it and the API.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use crate::kubernetes::{Cluster, wait_patiently};

const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 2
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      # httpd heeds no signal, so it serves on until kube-proxy has heard that it goes.
      terminationGracePeriodSeconds: 15
      containers:
        - name: main
          image: registry.test/toolbox:1
          command: [sh, -c, 'mkdir /www; echo hello >/www/index.html; exec httpd -f -p 8080 -h /www']
          readinessProbe: { httpGet: { port: 8080 }, initialDelaySeconds: 10, periodSeconds: 3, timeoutSeconds: 10 }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { clusterIP: 10.96.0.80, selector: { app: web }, ports: [{ port: 80, targetPort: 8080 }] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { minAvailable: 1, selector: { matchLabels: { app: web } } }
";

pub fn start(site: &Cluster) {
    site.apply(WEB);
    site.kubectl("rollout status deployment web --timeout 5m");
    wait_patiently("the Service answers", || ask(site).is_ok());
}

/// One request to the API through its load balancer, and one to the Service from the oldest node in service.
fn ask(site: &Cluster) -> Result<(), String> {
    let listed = site
        .try_kubectl("get nodes --no-headers --sort-by .metadata.creationTimestamp --request-timeout 30s");
    let mut rows = listed.stdout.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
    let node = rows.find(|row| row[1] == "Ready").ok_or_else(|| format!("the API: {}", listed.text()))?[0];
    match site.cloud.succeeds(node, "curl -fsS -m 10 http://10.96.0.80 | grep hello") {
        true => Ok(()),
        false => Err(format!("the Service, from {node}")),
    }
}

/// Fails if any request does while the work goes on.
pub fn answers_throughout(site: &Cluster, work: impl FnOnce()) {
    keep_asking(site, ask, work);
}

/// The same for the API alone.
pub fn api_answers_throughout(site: &Cluster, work: impl FnOnce()) {
    let ask = |site: &Cluster| {
        let listed = site.try_kubectl("get namespaces --request-timeout 30s");
        if listed.code == Some(0) { Ok(()) } else { Err(format!("the API: {}", listed.text())) }
    };
    keep_asking(site, ask, work);
}

#[expect(clippy::print_stderr, reason = "the docs give this figure")]
fn keep_asking(site: &Cluster, ask: fn(&Cluster) -> Result<(), String>, work: impl FnOnce()) {
    struct SetOnDrop<'a>(&'a AtomicBool);
    impl Drop for SetOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let (is_over, start) = (AtomicBool::new(false), Instant::now());
    let answers = std::thread::scope(|scope| {
        let client = scope.spawn(|| {
            let mut answers = Vec::new();
            while !is_over.load(Ordering::Relaxed) {
                answers.push(
                    ask(site).map_err(|fault| format!("after {} s, {fault}", start.elapsed().as_secs())),
                );
                std::thread::sleep(Duration::from_secs(1));
            }
            answers
        });
        let over = SetOnDrop(&is_over);
        work();
        drop(over);
        client.join().unwrap()
    });
    let faults: Vec<_> = answers.iter().filter_map(|answer| answer.as_ref().err()).collect();
    eprintln!(
        "{} rounds of requests in {} s, {} failed",
        answers.len(),
        start.elapsed().as_secs(),
        faults.len()
    );
    assert!(faults.is_empty() && answers.len() > 50, "{faults:#?}");
}
