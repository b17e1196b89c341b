//! The check that a NetworkPolicy drops a connection.

use super::outcome::{Failure, Retry};
use super::pods::{Probe, Probes, Response, url};
use super::{Outcome, manifests, network};

const TARGET: &str = "policy-target";
const HINT: &str = "check the enforcer's pod on that node: `kubectl -n kube-system get pods -o wide -l app=kube-network-policies`, or with Cilium `-l k8s-app=cilium`";

/// The policy restricts what the probes send, so the enforcer on each of their nodes has to act. They reach
/// the target before and afterwards, since a broken pod network would drop the connection too.
pub(super) async fn check(probes: &Probes<'_>, is_expected: bool) -> Outcome {
    if !is_expected {
        let reason =
            "cctl has installed no enforcer. To test your own, set `kubernetes.addons.networkPolicy: custom`";
        return Outcome::Skipped(reason.into());
    }
    let sandbox = probes.sandbox;
    let check = async {
        let target = start_target(probes).await?;
        let urls = [url(target.address, manifests::PROBE_PORT)];
        let expect = async |judge: fn(Response, &Probe) -> Result<(), Failure>| {
            probes.for_each(async |client| judge(probes.fetch(client, &urls).await?.remove(0), &target)).await
        };
        expect(reached).await?;
        sandbox.apply(&[manifests::deny_egress(&sandbox.name)]).await?;
        expect(dropped).await?;
        let delete = "delete networkpolicies.networking.k8s.io --all";
        sandbox.retry(async || Ok(sandbox.kubectl(delete).await?)).await?;
        expect(reached).await?;
        Ok::<_, Failure>("a policy drops each pod's connection, until it is deleted".to_owned())
    };
    check.await.into()
}

/// A pod always reaches itself, so a cluster of one node needs another.
async fn start_target(probes: &Probes<'_>) -> Result<Probe, Failure> {
    let (sandbox, node) = (probes.sandbox, &probes.ready[0].node);
    let mut pod = manifests::probe_pod(&sandbox.name, TARGET, node, &sandbox.options.image);
    pod["metadata"]["labels"]["app"] = TARGET.into();
    sandbox.apply(&[pod]).await?;
    sandbox.retry(async || probes.find(&sandbox.list("pods").await?, TARGET, node)).await
}

fn reached(response: Response, target: &Probe) -> Result<(), Failure> {
    network::fault(response, |body| body == target.token).map_or(Ok(()), |fault| {
        let cause =
            format!("cannot reach the pod at {} although no policy forbids it: {fault}", target.address);
        Err(Failure::new(Retry::Briefly, cause, "check the pods of the pod network and of the enforcer"))
    })
}

/// An enforcer may drop packets or reject them.
fn dropped(response: Response, target: &Probe) -> Result<(), Failure> {
    let cause = match response {
        Err(error) if error.contains("timed out") || error.contains("can't connect to remote host") => {
            return Ok(());
        }
        Err(error) => format!("cannot tell whether the connection was dropped: {error}"),
        Ok(_) => format!("a pod reaches {} although a NetworkPolicy forbids it", target.address),
    };
    Err(Failure::new(Retry::Briefly, cause, HINT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_network_error_counts_as_dropped_and_only_the_targets_answer_as_reached() {
        let [name, node, token] = ["a", "b", "token"].map(String::from);
        let target = Probe { name, node, token, address: "192.0.2.1".parse().unwrap() };
        let responses: [Response; 4] = [
            Ok("token".into()),
            Ok("other".into()),
            Err("wget: download timed out".into()),
            Err("wget: not found".into()),
        ];

        assert_eq!(responses.clone().map(|one| reached(one, &target).is_ok()), [true, false, false, false]);
        assert_eq!(responses.map(|one| dropped(one, &target).is_ok()), [false, false, true, false]);
    }
}
