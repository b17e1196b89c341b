//! The endpoint's way from node to node. Emulated VMs starve each other, so these are namespaces.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::kubernetes_guest;
use super::libvirt::TESTBED;
use crate::testbed::Running;

#[test]
#[ignore = "slow: tests/run.sh --target qemu"]
fn keepalived_keeps_the_endpoint_on_one_node_whose_api_is_ready() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(format!("{TESTBED}/isolate.sh"));
    command
        .arg(format!("{TESTBED}/qemu/endpoint.sh"))
        .arg(kubernetes_guest().join("root"))
        .arg(folder.path());
    let mut link = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    assert!(BufReader::new(link.stdout.take().unwrap()).lines().next().is_some(), "the nodes did not start");

    let run = |arguments: &str| {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--mount", "--target", &link.id().to_string()]).args(arguments.split(' '));
        Running::start(command).finish().stdout
    };
    // The one node that has the address and answers at it.
    let holder = || {
        let holds = |node: &&str| run(&format!("ip -n {node} address")).contains("10.0.0.100");
        let holders: Vec<_> = ["1", "2", "3"].into_iter().filter(holds).collect();
        let answer = run("curl --silent --insecure --noproxy * --max-time 2 https://10.0.0.100:6443/readyz");
        (holders == [&answer]).then_some(answer)
    };
    let settles_on = |nodes: &[&str]| {
        let start = Instant::now();
        while !holder().is_some_and(|holder| nodes.contains(&holder.as_str())) {
            assert!(start.elapsed().as_secs() < 120, "{:?} holds it, and not one of {nodes:?}", holder());
            std::thread::sleep(Duration::from_millis(500));
        }
    };
    let set_ready = |nodes: &[&str]| {
        for node in ["1", "2", "3"] {
            let flag = folder.path().join(node);
            let _ = if nodes.contains(&node) { fs::write(flag, "") } else { fs::remove_file(flag) };
        }
    };

    // SSH needs the endpoint before there is an API.
    settles_on(&["1", "2", "3"]);
    for node in ["1", "3", "2"] {
        set_ready(&[node]);
        settles_on(&[node]);
    }
    set_ready(&["1", "2"]);
    run("ip link set cable2 down");
    settles_on(&["1"]);
    run("ip link set cable2 up");
    set_ready(&["2"]);
    settles_on(&["2"]);
    // This closes its input first.
    link.wait().unwrap();
}
