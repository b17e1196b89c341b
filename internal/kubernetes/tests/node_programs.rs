//! The Python programs that nodes run have their tests in `node/`.

// Only Linux has several loopback addresses.
#![cfg(target_os = "linux")]

use std::process::Command;

#[test]
fn their_own_tests_pass() {
    let mut command = Command::new("python3");
    command
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap());
    command.env("PYTHONPATH", "src/settings/node").args(["-B", "-m", "unittest", "discover", "tests/node"]);
    let ended = command.output().expect("python3 and openssl are installed");
    let said = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success() && !said.contains("Ran 0 tests"), "{said}");
}
