//! Certificates that renew with no cctl running.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::certificates::{last_starts, served, shorten, warnings};
use super::service;
use crate::kubernetes::{OWN_POD_NETWORK, site, wait_patiently};
use crate::testbed::{Engine, Guest};

/// As if the node had joined, and got its certificates, three hours ago.
const AGE: &str = "touch -d '3 hours ago' /var/lib/cctl/joined /etc/kubernetes/pki/apiserver.crt";

/// The timer itself, at a faster pace. All nodes then want the lock at about the same time.
const HASTEN: &str = "mkdir -p /run/systemd/system/cctl-upkeep.timer.d
    printf '[Timer]\\nOnCalendar=*:*:0/15\\nRandomizedDelaySec=0\\nAccuracySec=1s\\n' >/run/systemd/system/cctl-upkeep.timer.d/test.conf
    systemctl daemon-reload
    systemctl is-active cctl-upkeep.timer
    systemctl restart cctl-upkeep.timer";

#[test]
#[ignore = "boots nodes: tests/run.sh --kubernetes"]
fn short_lived_certificates_renew_by_themselves_while_the_api_answers() {
    let site = site(Engine::Tofu, Guest::Prebuilt, &[OWN_POD_NETWORK]);
    site.edit("control-plane, count: 1", "control-plane, count: 3");
    site.edit("worker, count: 1", "worker, count: 0");
    site.ok("create --yes");
    site.ok("kubeconfig --merge --use");
    let (nodes, year) =
        (site.cloud.names("control-plane"), Timestamp::now() + SignedDuration::from_hours(360 * 24));
    site.cloud.run(&nodes[0], "apt-config dump").says("Package-Blacklist:: \"containerd\"");

    for node in &nodes {
        shorten(&site, node, "1h");
        assert!(served(&site, node, 2379) < year);
    }
    let started: Vec<_> = nodes.iter().map(|node| last_starts(&site, node)).collect();

    service::api_answers_throughout(&site, || {
        for node in &nodes {
            site.cloud.run(node, AGE);
            site.cloud.run(node, HASTEN);
        }
        wait_patiently("all have renewed", || {
            let logs = nodes.iter().map(|node| site.cloud.run(node, "journalctl -q -u cctl-upkeep").stdout);
            let logs: Vec<_> = logs.collect();
            assert!(logs.iter().all(|log| !log.contains("Traceback")), "{logs:#?}");
            logs.iter().all(|log| log.contains("renewed the certificates"))
        });
    });

    let mut spans = Vec::new();
    for (node, started) in nodes.iter().zip(started) {
        assert!(served(&site, node, 6443) > year && served(&site, node, 2379) > year, "{node}");
        wait_patiently("all four have restarted", || {
            last_starts(&site, node).iter().all(|log| !started.contains(log))
        });
        let times = "journalctl -q -u cctl-upkeep -o short-unix | grep -E ': renew(ing|ed) the certificates$' | cut -d. -f1";
        let times = site.cloud.run(node, times).stdout;
        spans.push(Vec::from_iter(times.lines().map(|time| time.parse::<u64>().unwrap())));
    }
    spans.sort();
    let times = spans.concat();
    assert!(times.len() == 6 && times.is_sorted(), "each renews once, and alone: {spans:?}");
    assert_eq!(warnings(&site), json!([]));
}
