//! The user's own SSH key, which only their agent holds.

use std::fs;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::Cluster;
use crate::testbed::{Running, wait_until};

pub struct Agent {
    process: Child,
    _folder: TempDir,
}

impl Agent {
    /// Names the key in the config. Fresh runners get the agent too.
    pub fn start(site: &mut Cluster) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let socket = folder.path().join("socket");
        let mut command = Command::new("ssh-agent");
        command.arg("-Da").arg(&socket).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().unwrap();
        wait_until("the agent listens", || socket.exists());

        let mut add = Command::new("sh");
        add.args(["-c", "ssh-keygen -q -t ed25519 -N '' -C tester -f key && ssh-add key && rm key"]);
        add.env("SSH_AUTH_SOCK", &socket).current_dir(&folder);
        Running::start(add).expect(0);

        let public = fs::read_to_string(folder.path().join("key.pub")).unwrap();
        site.append(&format!("ssh: {{ publicKeys: [{}] }}", public.trim()));
        site.environment.insert("SSH_AUTH_SOCK", socket.display().to_string());
        Self { process, _folder: folder }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
