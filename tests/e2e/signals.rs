//! Signals and closed pipes, beyond what the fault suite covers.

use rustix::process::Signal;

use crate::testbed::{Engine, Running, Site};

#[test]
fn one_interrupt_waits_and_a_second_says_what_is_in_doubt() {
    let site = Site::new(Engine::Terraform);
    site.append(crate::testbed::S3_STATE);
    // An engine that is storing its state cannot finish stopping.
    let roles = site.cloud.withhold(|request| request.action() == "CreateRole");
    let mut run = site.start("iam create aws --yes -o json");
    run.wait_for(&roles);
    run.wait_to_say("Creating aws_iam_role");
    let storing =
        site.cloud.withhold(|request| request.method == "PUT" && request.path.contains("iam.tfstate?"));
    run.signal(Signal::INT);
    run.wait_to_say("Waiting for aws_iam_role.nodes[");
    run.wait_for(&storing);
    std::thread::sleep(std::time::Duration::from_millis(200));
    assert!(!run.has_ended());

    site.cloud.calm();
    run.signal(Signal::INT);
    let error = run.expect(130).json()["error"].clone();
    assert!(
        error["message"].as_str().unwrap().contains("by force")
            && error["inDoubt"].to_string().contains("aws_iam_role.nodes["),
        "{error}"
    );
    [roles, storing].iter().for_each(|gate| gate.open());

    // The engine's own lock was left behind, and is known to be a dead run's.
    site.fresh_runner().ok("iam destroy --yes").says("freed the lock that a dead run left");
    site.assert_nothing_is_left();
}

#[test]
fn a_closed_pipe_does_not_end_an_apply() {
    let site = Site::new(Engine::Tofu);
    let mut shell = site.program("/bin/bash");
    shell.args(["-c", r#""$CCTL" iam create aws --yes 2>&1 | read -r; exit "${PIPESTATUS[0]}""#]);
    Running::start(shell).expect(0);
    assert_eq!(site.ok("iam show -o json").json()["iam"]["unfinished"], serde_json::Value::Null);
    assert_eq!(site.inventory().count("profile"), 2);
}
