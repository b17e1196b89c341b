//! Prompts and live progress, through a pseudo-terminal.

use crate::testbed::terminal::{answer, at_terminal, expect_exit};
use crate::testbed::{Engine, Site, wait_until};

#[test]
fn generate_asks_for_what_is_missing_until_it_is_valid() {
    let site = Site::new(Engine::Terraform);
    let mut session = at_terminal(site.command("-C new config generate"));
    answer(&mut session, "Where the cluster runs", "amazon");
    session.exp_string("use one of: aws").unwrap();
    answer(&mut session, "Where the cluster runs", "AWS");
    answer(&mut session, "region [us-east-1]", "Frankfurt");
    session.exp_string("such as eu-central-1").unwrap();
    answer(&mut session, "region [us-east-1]", "eu-west-1");
    answer(&mut session, "name [demo]", "");
    answer(&mut session, "Who may reach the API and SSH", "192.0.2.7/24");
    session.exp_string("or 192.0.2.7/32 for the one address").unwrap();
    answer(&mut session, "Who may reach the API and SSH", "192.0.2.7, 198.51.100.0/24");
    answer(&mut session, "A bucket for the state", "ours");
    let screen = expect_exit(session, 0);
    assert!(screen.contains("the cluster demo in eu-west-1") && !screen.contains("internet"), "{screen}");
    let written = std::fs::read_to_string(site.path("new/cctl.yaml")).unwrap();
    assert!(written.contains("bucket: ours"), "{written}");
    assert!(written.contains(r#"ssh: ["192.0.2.7/32", "198.51.100.0/24"]"#), "{written}");
}

#[test]
fn asks_before_it_acts_and_shows_live_progress() {
    let site = Site::new(Engine::Tofu);
    site.ok("iam create aws --dry-run").says("+ aws_iam_role.nodes[").says("dry run");
    let mut declined = at_terminal(site.command("iam create aws"));
    let screen = answer(&mut declined, "Apply this? [y/N]", "");
    assert!(
        screen.contains("123456789012") && screen.contains("9 to create") && screen.contains("\x1b[32m+"),
        "{screen}"
    );
    expect_exit(declined, 4);
    assert!(site.cloud.take_changes().is_empty() && !site.path("cctl-data/iam").exists());

    site.take_engine_calls();
    let mut command = site.command("iam create aws");
    command.env("NO_COLOR", "1");
    let mut session = at_terminal(command);
    let mut screen = answer(&mut session, "Apply this? [y/N]", "yes");
    screen += &session.exp_regex(r"Creating time_sleep.propagation [2-9]s").unwrap().0;
    screen += &expect_exit(session, 0);
    assert!(screen.contains("\x1b[2K") && screen.contains("+ Created time_sleep.propagation (1"), "{screen}");
    assert!(
        !regex::Regex::new("\x1b\\[[0-9;]*m").unwrap().is_match(&screen),
        "NO_COLOR was ignored: {screen:?}"
    );

    assert_eq!(site.take_engine_calls(), ["init", "plan", "apply"]);

    site.append("tags: { team: a }");
    let before = site.files("");
    let mut interrupted = at_terminal(site.command("iam upgrade apply"));
    interrupted.exp_string("Apply this? [y/N]").unwrap();
    interrupted.send_control('c').unwrap();
    expect_exit(interrupted, 130);
    assert!(site.files("") == before, "an upgrade that was not confirmed changed the workspace");
}

#[test]
#[ignore = "slow: tests/run.sh --slow"]
fn offers_a_rollback_and_survives_a_closed_terminal() {
    let site = Site::new(Engine::Terraform);
    site.cloud.refuse("CreateInstanceProfile", "LimitExceeded", "Cannot exceed quota");
    let mut session = at_terminal(site.command("iam create aws"));
    answer(&mut session, "Apply this? [y/N]", "y");
    assert!(
        answer(&mut session, "Remove what was created so far? [y/N]", "y").contains("Cannot exceed quota")
    );
    expect_exit(session, 1);
    site.assert_nothing_is_left();

    // Python owns the terminal, which closes when it is killed.
    let gate = site.cloud.withhold(|request| request.is_change());
    let mut script = site.program(crate::testbed::tool("python/bin/python"));
    // Without this, there would be no live progress that could fail.
    script.env("TERM", "xterm");
    script.args(["-c", "import os, pty; pty.spawn([os.environ['CCTL'], 'iam', 'create', 'aws', '--yes'])"]);
    let mut owner = crate::testbed::Running::start(script);
    owner.wait_for(&gate);
    owner.signal(rustix::process::Signal::KILL);
    owner.finish();
    gate.open();
    wait_until("the run ends", || {
        site.start("status -o json").finish().json()["running"].is_null()
            && site.path("cctl-data/lock").metadata().unwrap().len() == 0
    });
    let iam = site.ok("iam show -o json").json()["iam"].clone();
    assert_eq!((&iam["unfinished"], &iam["resources"]), (&serde_json::Value::Null, &9.into()));
}
