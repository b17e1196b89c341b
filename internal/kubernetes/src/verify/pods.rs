//! The probe pods: starting them, reading their logs, and running commands in them.

use std::net::{IpAddr, SocketAddr};

use futures_util::future::try_join_all;

use super::manifests::{self, PROBE};
use super::outcome::{Failure, Retry};
use super::status::Pod;
use super::{Outcome, Sandbox};
use crate::Node;
use crate::script::quote;

const KUBELET_HINT: &str = "check that the control plane reaches that node's kubelet on port 10250";

/// Prints a line for each URL: wget's exit code, and then the body or the error.
const FETCH: &str =
    r#"set -f; for url; do text=$(wget -q -Y off -T 3 -O - "$url" 2>&1); echo $? $text; done"#;

/// A probe pod that is ready.
pub(super) struct Probe {
    pub name: String,
    pub node: String,
    pub address: IpAddr,
    /// What it logs and serves.
    pub token: String,
}

pub(super) struct Probes<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub ready: Vec<Probe>,
}

/// The body of an HTTP response, or wget's error.
pub(super) type Response = Result<String, String>;

impl<'a> Probes<'a> {
    /// Starts a pod on each node. If some fail to start, the others still serve the remaining checks.
    pub async fn start(sandbox: &'a Sandbox<'a>, nodes: &[&Node]) -> (Outcome, Self) {
        let mut probes = Self { sandbox, ready: Vec::new() };
        let outcome = probes.create(nodes).await.into();
        (outcome, probes)
    }

    async fn create(&mut self, nodes: &[&Node]) -> Result<String, Failure> {
        let Sandbox { name: namespace, options, .. } = self.sandbox;
        if nodes.is_empty() {
            let hint = "see the nodes with `cctl status`, and uncordon one that is Ready";
            return Err(Failure::new(Retry::Never, "every node is cordoned or not Ready", hint));
        }
        let wanted: Vec<_> =
            nodes.iter().enumerate().map(|(index, node)| (format!("{PROBE}-{index}"), &node.name)).collect();
        let pods =
            wanted.iter().map(|(name, node)| manifests::probe_pod(namespace, name, node, &options.image));
        let objects: Vec<_> = pods.chain([manifests::service(namespace, PROBE, "ClusterIP")]).collect();
        self.sandbox.apply(&objects).await?;

        let observe = async || -> Result<Vec<Result<Probe, Failure>>, Failure> {
            let pods = self.sandbox.list("pods").await?;
            Ok(wanted.iter().map(|(name, node)| self.find(&pods, name, node)).collect())
        };
        let all_ready = async || observe().await?.into_iter().collect::<Result<Vec<_>, _>>();
        match self.sandbox.retry(all_ready).await {
            Ok(ready) => self.ready = ready,
            Err(failure) => {
                let last_seen = observe().await.unwrap_or_default();
                let stuck = last_seen.iter().position(Result::is_err).unwrap_or_default();
                self.ready = last_seen.into_iter().flatten().collect();
                return Err(self.sandbox.with_events(failure, &wanted[stuck].0).await);
            }
        }
        let nodes: Vec<_> = self.ready.iter().map(|probe| probe.node.as_str()).collect();
        Ok(format!("a pod runs on {}", nodes.join(", ")))
    }

    pub fn find(&self, pods: &[Pod], name: &str, node: &str) -> Result<Probe, Failure> {
        let pod = pods.iter().find(|pod| pod.metadata.name == name);
        let status = &pod.ok_or_else(|| self.sandbox.deleted("pod", name))?.status;
        let address = status.pod_ip.filter(|_| status.is_ready()).ok_or_else(|| {
            let hint = format!(
                "check the pod network's pods, and read `journalctl -u kubelet` after `cctl ssh {node}`"
            );
            on_node(node, status.diagnose(&hint))
        })?;
        let token = manifests::token(&self.sandbox.name, name);
        Ok(Probe { name: name.to_owned(), node: node.to_owned(), address, token })
    }

    pub async fn unless_empty(&self, check: impl Future<Output = Outcome>) -> Outcome {
        if self.ready.is_empty() { Outcome::Skipped("no test pod has started".into()) } else { check.await }
    }

    /// Runs a test for all pods at once, and retries until it succeeds for each.
    pub async fn for_each(&self, test: impl AsyncFn(&Probe) -> Result<(), Failure>) -> Result<(), Failure> {
        let test = &test;
        let attempt = async || {
            let mut tests = Vec::new();
            for probe in &self.ready {
                tests.push(async move { test(probe).await.map_err(|failure| on_node(&probe.node, failure)) });
            }
            try_join_all(tests).await.map(drop)
        };
        self.sandbox.retry(attempt).await
    }

    pub async fn check_logs(&self) -> Outcome {
        let read = self.for_each(async |probe| {
            let log = self.sandbox.kubectl(&format!("logs {}", probe.name)).await;
            expect_token(probe, &log.map_err(|error| Failure::of_command(error, KUBELET_HINT))?)
        });
        read.await.map(|()| "each pod's log can be read".to_owned()).into()
    }

    pub async fn check_exec(&self) -> Outcome {
        let run = self.for_each(async |probe| {
            expect_token(probe, &self.exec(probe, "cat /data/index.html", &[]).await?)
        });
        run.await.map(|()| "a command runs in each pod".to_owned()).into()
    }

    /// Runs a shell script in a pod, and returns its output.
    pub async fn exec(&self, probe: &Probe, script: &str, arguments: &[String]) -> Result<String, Failure> {
        let arguments: Vec<_> = arguments.iter().map(|argument| quote(argument)).collect();
        let command =
            format!("exec {} -c server -- sh -c {} sh {}", probe.name, quote(script), arguments.join(" "));
        self.sandbox.kubectl(&command).await.map_err(|error| Failure::of_command(error, KUBELET_HINT))
    }

    /// Requests the URLs from a pod, and returns one response for each.
    pub async fn fetch(&self, probe: &Probe, urls: &[String]) -> Result<Vec<Response>, Failure> {
        parse_responses(&self.exec(probe, FETCH, urls).await?, urls.len())
    }
}

pub(super) fn url(address: IpAddr, port: u16) -> String {
    format!("http://{}/", SocketAddr::new(address, port))
}

fn on_node(node: &str, failure: Failure) -> Failure {
    Failure { cause: format!("on {node}: {}", failure.cause), ..failure }
}

fn expect_token(probe: &Probe, output: &str) -> Result<(), Failure> {
    if output.lines().any(|line| line == probe.token) {
        return Ok(());
    }
    let cause = format!("expected {:?}, and got {:?}", probe.token, output.trim());
    Err(Failure::new(
        Retry::Briefly,
        cause,
        format!("read `journalctl -u containerd` after `cctl ssh {}`", probe.node),
    ))
}

fn parse_responses(output: &str, expected: usize) -> Result<Vec<Response>, Failure> {
    let parse = |line: &str| match line.split_once(' ').unwrap_or((line, "")) {
        ("0", body) => Ok(body.to_owned()),
        (_, error) => Err(error.to_owned()),
    };
    let responses: Vec<_> = output.lines().map(parse).collect();
    if responses.len() != expected {
        let cause = format!("the pod's output is incomplete: {output:?}");
        return Err(Failure::new(Retry::Briefly, cause, KUBELET_HINT));
    }
    Ok(responses)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_url_needs_its_own_line() {
        let responses = parse_responses("0 a body\n1 wget: download timed out\n0\n", 3).unwrap();
        assert_eq!(
            responses,
            [Ok("a body".into()), Err("wget: download timed out".into()), Ok(String::new())]
        );
        assert!(parse_responses("", 1).is_err());
    }
}
