//! The templates' own tests, in `tests/templates`, which the engine runs with mock providers.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::{Engine, Running, tool};

/// `stack` is `cluster` or `iam`.
#[track_caller]
pub fn test_template(engine: Engine, stack: &str, target: &str) {
    let folder = tempfile::tempdir().unwrap();
    let templates =
        if stack == "iam" { cctl_templates::iam(target) } else { cctl_templates::cluster(target) };
    let tests =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("templates").join(stack).join(target));
    let tests = tests
        .unwrap()
        .map(Result::unwrap)
        .map(|file| (file.file_name().into(), fs::read(file.path()).unwrap()));
    for (path, content) in templates.into_iter().chain(tests) {
        fs::create_dir_all(folder.path().join(&path).parent().unwrap()).unwrap();
        fs::write(folder.path().join(path), content).unwrap();
    }
    let run = |subcommand| {
        let mut command = Command::new(engine.path());
        command.args([subcommand, "-no-color"]).current_dir(&folder).env_clear().env("HOME", folder.path());
        command.env("TF_CLI_CONFIG_FILE", tool("engines/mirror.tfrc")).env("CHECKPOINT_DISABLE", "1");
        Running::start(command).expect(0)
    };
    run("init");
    let outcome = run("test");
    assert!(!outcome.says("0 failed").stdout.contains(" 0 passed"), "no test ran");
}
