//! The checks of the pod network, Services and DNS.

use std::net::IpAddr;

use super::Outcome;
use super::manifests::{PROBE, PROBE_PORT};
use super::outcome::{Failure, Retry};
use super::pods::{Probes, Response, url};
use super::status::Service;

/// The first search domain is `NAMESPACE.svc.CLUSTER_DOMAIN`, whatever the cluster's domain is.
const LOOK_UP: &str =
    r#"timeout 5 nslookup -type=a "$1.$(awk '$1 == "search" { print $2 }' /etc/resolv.conf)." 2>&1 || true"#;

pub(super) async fn check_pod_to_pod(probes: &Probes<'_>) -> Outcome {
    if probes.ready.len() < 2 {
        return Outcome::Skipped("only one node runs a test pod".into());
    }
    let hint = "check the pod network's pods, and that firewalls between nodes pass its traffic (UDP 8472 for Flannel and Cilium)";
    let reached = probes.for_each(async |client| {
        let mut servers = Vec::from_iter(&probes.ready);
        servers.retain(|server| server.name != client.name);
        let urls: Vec<_> = servers.iter().map(|server| url(server.address, PROBE_PORT)).collect();
        for (server, response) in servers.into_iter().zip(probes.fetch(client, &urls).await?) {
            if let Some(fault) = fault(response, |body| body == server.token) {
                let cause = format!("cannot reach the pod at {} on {}: {fault}", server.address, server.node);
                return Err(Failure::new(Retry::Briefly, cause, hint));
            }
        }
        Ok(())
    });
    reached.await.map(|()| format!("the pods on {} nodes all reach each other", probes.ready.len())).into()
}

/// It calls the Service by its address, so that it does not depend on DNS.
pub(super) async fn check_service(probes: &Probes<'_>) -> Outcome {
    let hint = "check the pods of kube-proxy in kube-system, or of what replaces it";
    let check = async {
        let address = service_address(probes).await?;
        let reached = probes.for_each(async |client| {
            let responses = probes.fetch(client, &[url(address, 80)]).await?;
            let is_backend = |body: &str| body.starts_with(&probes.sandbox.name);
            match responses.into_iter().find_map(|response| fault(response, is_backend)) {
                None => Ok(()),
                Some(fault) => Err(Failure::new(
                    Retry::Briefly,
                    format!("cannot reach the Service at {address}: {fault}"),
                    hint,
                )),
            }
        });
        reached.await.map(|()| "each pod reaches a ClusterIP Service".to_owned())
    };
    check.await.into()
}

pub(super) async fn check_dns(probes: &Probes<'_>) -> Outcome {
    let hint = "check the pods of CoreDNS: `kubectl -n kube-system logs -l k8s-app=kube-dns`";
    let check = async {
        let address = service_address(probes).await?;
        let resolved = probes.for_each(async |client| {
            let output = probes.exec(client, LOOK_UP, &[PROBE.to_owned()]).await?;
            lookup_fault(&output, address).map_or(Ok(()), |fault| {
                let cause = format!("the Service's name does not resolve to {address}: {fault}");
                Err(Failure::new(Retry::Briefly, cause, hint))
            })
        });
        resolved.await.map(|()| "each pod resolves the Service's name".to_owned())
    };
    check.await.into()
}

async fn service_address(probes: &Probes<'_>) -> Result<IpAddr, Failure> {
    let service: Service = probes.sandbox.retry(async || probes.sandbox.get("service", PROBE).await).await?;
    Ok(service.spec.cluster_ip)
}

/// What is wrong with a response, if anything.
pub(super) fn fault(response: Response, is_expected: impl Fn(&str) -> bool) -> Option<String> {
    match response {
        Ok(body) if is_expected(&body) => None,
        Ok(body) => {
            Some(format!("something else answered, with {:?}", body.chars().take(80).collect::<String>()))
        }
        Err(error) => Some(error),
    }
}

/// What is wrong with nslookup's output, if anything. The server's own address comes before the answer.
fn lookup_fault(output: &str, expected: IpAddr) -> Option<String> {
    let answer = output.split_once("Name:").map_or("", |(_, answer)| answer);
    let is_resolved = answer.split_whitespace().any(|word| word.parse() == Ok(expected));
    let last_line = output.lines().map(str::trim).rfind(|line| !line.is_empty());
    (!is_resolved).then(|| last_line.unwrap_or("the DNS server did not answer").to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_services_own_address_counts_as_resolved() {
        let server = "Server:\t\t10.96.0.10\nAddress:\t10.96.0.10:53\n\n";
        let answer = format!("{server}Name:\tprobe.a.svc.cluster.local\nAddress: 10.96.0.77\n\n");
        let fault = |output: &str, address: &str| lookup_fault(output, address.parse().unwrap());
        assert_eq!(fault(&answer, "10.96.0.77"), None);
        assert_eq!(fault(&answer, "10.96.0.7").unwrap(), "Address: 10.96.0.77");
        assert!(fault(&answer, "10.96.0.10").is_some());
        assert!(
            fault(&format!("{server}** server can't find a: NXDOMAIN\n"), "10.96.0.77")
                .unwrap()
                .ends_with("NXDOMAIN")
        );
        assert_eq!(fault("", "10.96.0.77").unwrap(), "the DNS server did not answer");
    }

    #[test]
    fn an_answer_from_another_server_is_a_fault() {
        assert_eq!(fault(Ok("ours".into()), |body| body == "ours"), None);
        assert!(fault(Ok("theirs".into()), |body| body == "ours").unwrap().contains("theirs"));
    }
}
