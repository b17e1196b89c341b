//! One test's AWS, whose instances boot as nodes. `tests/testbed/nodes/watch.py` does the work.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use super::{Aws, Cloud, Engine, Gate, Inventory, Outcome, Running, built, tool};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testbed/nodes");

#[derive(Clone, Copy, PartialEq)]
pub enum Guest {
    /// It has Kubernetes' programs and images.
    Prebuilt,
    /// It must get them from `http://mirror.test`.
    Bare,
    /// It has those of the minor version before, and the mirror has the current ones.
    Earlier,
}

pub struct Nodes {
    pub aws: Arc<Aws>,
    watcher: Child,
    folder: PathBuf,
}

impl Nodes {
    pub fn start(guest: Guest) -> Arc<Self> {
        let aws = Aws::start();
        let mut command = Command::new(tool("moto/bin/python"));
        command.args(["-B", &format!("{SCRIPTS}/watch.py"), &aws.endpoint]);
        match guest {
            Guest::Prebuilt => &mut command,
            Guest::Bare => command.arg("--bare"),
            Guest::Earlier => command.args(["--kubernetes", &Self::earlier_version()]),
        };
        let mut watcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(watcher.stdout.take().unwrap()).lines().next();
        let folder = said.expect("the watcher did not start: use tests/run.sh --kubernetes").unwrap().into();
        Arc::new(Self { aws, watcher, folder })
    }

    pub fn version() -> String {
        std::env::var("KUBERNETES_VERSION").unwrap()
    }

    pub fn earlier_version() -> String {
        std::env::var("EARLIER_KUBERNETES_VERSION").unwrap()
    }

    /// A file of the testbed, such as the settings that these nodes need.
    pub fn file(name: &str) -> String {
        fs::read_to_string(format!("{SCRIPTS}/{name}")).unwrap()
    }

    /// The host names of the running instances of a role, as moto lists them.
    pub fn names(&self, role: &str) -> Vec<String> {
        let filters = format!(
            "Filter.1.Name=tag:cctl:role Filter.1.Value.1={role} Filter.2.Name=instance-state-name Filter.2.Value.1=running"
        );
        let found = self.aws.call("ec2", &format!("DescribeInstances {filters}"));
        let names = found.all("instancesSet/item/privateDnsName");
        names.iter().map(|name| name.split('.').next().unwrap().to_owned()).collect()
    }

    /// The host names of the nodes that have power.
    pub fn running(&self) -> Vec<String> {
        self.script(&[]).expect(0).stdout.lines().map(str::to_owned).collect()
    }

    /// Runs a shell command as root in a node, past SSH and cctl, and fails unless it succeeds.
    #[track_caller]
    pub fn run(&self, node: &str, command: &str) -> Outcome {
        self.script(&[node, "sh", "-ec", command]).expect(0)
    }

    pub fn succeeds(&self, node: &str, command: &str) -> bool {
        self.script(&[node, "sh", "-ec", command]).finish().code == Some(0)
    }

    /// Gives a node the image that `deploy/` names, with this build of cctld.
    pub fn import_cctld(&self, node: &str, engine: Engine) {
        let script = r#""$0" -B "$1/../guest/cctld_image.py" "$2" "$3" "$4" | "$1/node.sh" "$5" ctr -n k8s.io images import -"#;
        let mut command = Command::new("bash");
        command.args(["-o", "pipefail", "-c", script]).arg(tool("python/bin/python")).arg(SCRIPTS);
        command
            .args([tool(&format!("guest-{}/root", Self::version())), built("cctld"), engine.path()])
            .arg(node);
        command.env("CCTL_NODES", &self.folder);
        Running::start(command).expect(0);
    }

    /// A file that a node has written. It is empty until then.
    pub fn read(&self, node: &str, path: &str) -> String {
        let content = fs::read(self.folder.join(format!("{node}/changes{path}"))).unwrap_or_default();
        String::from_utf8_lossy(&content).into_owned()
    }

    /// The instance stays `running` in moto, and registered with the load balancer.
    pub fn cut_power(&self, node: &str) {
        self.script(&["--kill", node]).expect(0);
    }

    /// The requests that `http://mirror.test` has answered.
    pub fn mirror_log(&self) -> String {
        fs::read_to_string(self.folder.join("mirror.log")).unwrap()
    }

    fn script(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(format!("{SCRIPTS}/node.sh"));
        command.env("CCTL_NODES", &self.folder).args(arguments);
        Running::start(command)
    }

    #[expect(clippy::print_stderr, reason = "the logs go with the nodes")]
    fn print_logs(&self) {
        for node in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            for log in ["boot.log", "changes/var/log/cloud-init-output.log", "changes/var/log/cctl-node.log"]
            {
                let Ok(text) = fs::read_to_string(node.path().join(log)) else { continue };
                let lines: Vec<_> = text.lines().collect();
                let end = lines[lines.len().saturating_sub(8)..].join("\n");
                eprintln!("--- {} {log}\n{end}", node.file_name().display());
            }
        }
    }
}

impl Cloud for Nodes {
    fn environment(&self) -> Vec<(&'static str, String)> {
        self.aws.environment()
    }

    fn programs(&self) -> Vec<PathBuf> {
        vec!["/usr/bin/ssh".into(), tool(&format!("kubernetes-{}/bin/kubectl", Self::version()))]
    }

    fn inventory(&self) -> Inventory {
        self.aws.inventory()
    }

    fn withhold_change(&self, after: usize) -> Gate {
        self.aws.withhold_change(after)
    }
}

impl Drop for Nodes {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
        }
        // This closes its standard input first.
        let ended = self.watcher.wait().unwrap();
        assert!(ended.success() || std::thread::panicking(), "the watcher has failed");
    }
}
