//! One test's cloud, whose machines boot as nodes. `tests/testbed/nodes/watch.py` does the work.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::Value;

use super::{Aws, Cloud, Engine, Gate, Inventory, Outcome, Running, built, http, tool};

const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testbed/nodes");

#[derive(Clone, Copy, PartialEq)]
pub enum Guest {
    /// It has Kubernetes' programs and images.
    Prebuilt,
    /// It must get them from `http://mirror.test`.
    Bare,
    /// The same, with the proxies and the mirror of `company.py`.
    InCompany,
    /// It has those of the minor version before, and the mirror has the current ones.
    Earlier,
    /// It is prebuilt, and reaches this port of the test's loopback interface as mirror.test.
    WithRelay(u16),
}

pub struct Nodes<C = Aws> {
    pub api: Arc<C>,
    watcher: Child,
    folder: PathBuf,
}

impl Nodes {
    pub fn start(guest: Guest) -> Arc<Self> {
        let aws = Aws::start();
        let endpoint = aws.endpoint.clone();
        match guest {
            Guest::Prebuilt => Self::watch(aws, &[&endpoint]),
            Guest::WithRelay(port) => Self::watch(aws, &[&endpoint, "--relay", &port.to_string()]),
            Guest::Bare => Self::watch(aws, &[&endpoint, "--bare"]),
            Guest::InCompany => Self::watch(aws, &[&endpoint, "--bare", "--company"]),
            Guest::Earlier => Self::watch(aws, &[&endpoint, "--kubernetes", &Self::earlier_version()]),
        }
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
        let found = self.api.call("ec2", &format!("DescribeInstances {filters}"));
        let names = found.all("instancesSet/item/privateDnsName");
        names.iter().map(|name| name.split('.').next().unwrap().to_owned()).collect()
    }
}

impl<C> Nodes<C> {
    /// The arguments are the watcher's.
    pub fn watch(api: Arc<C>, arguments: &[&str]) -> Arc<Self> {
        let mut command = Command::new(tool("moto/bin/python"));
        command.args(["-B", &format!("{SCRIPTS}/watch.py")]).args(arguments);
        let mut watcher = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(watcher.stdout.take().unwrap()).lines().next();
        let folder = said.expect("the watcher did not start: use tests/run.sh --kubernetes").unwrap().into();
        Arc::new(Self { api, watcher, folder })
    }

    /// For a stand-in in this process. `contents` gives all that it holds, as the watcher reads it for that cloud.
    pub fn watch_stand_in(api: Arc<C>, cloud: &str, contents: fn(&C) -> Value) -> Arc<Self>
    where
        C: Send + Sync + 'static,
    {
        let served = Arc::downgrade(&api);
        let port = http::serve(move |_| {
            served.upgrade().map_or_else(Vec::new, |api| http::json_answer(200, &contents(&api)))
        });
        Self::watch(api, &[&format!("http://127.0.0.1:{port}"), "--cloud", cloud])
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
            .args([tool(&format!("guest-{}/root", Nodes::version())), built("cctld"), engine.path()])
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

    /// A file of `company.py`.
    pub fn company_file(&self, name: &str) -> PathBuf {
        self.folder.join("company").join(name)
    }

    fn script(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(format!("{SCRIPTS}/node.sh"));
        command.env("CCTL_NODES", &self.folder).args(arguments);
        Running::start(command)
    }

    #[expect(clippy::print_stderr, reason = "the logs go with the nodes")]
    fn print_logs(&self) {
        let print_end = |path: &str, count: usize| {
            let Ok(text) = fs::read_to_string(self.folder.join(path)) else { return };
            let lines: Vec<_> = text.lines().collect();
            eprintln!("--- {path}\n{}", lines[lines.len().saturating_sub(count)..].join("\n"));
        };
        print_end("watch.log", 100);
        for node in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            for log in ["boot.log", "changes/var/log/cloud-init-output.log", "changes/var/log/cctl-node.log"]
            {
                print_end(&format!("{}/{log}", node.file_name().display()), 20);
            }
        }
    }
}

impl<C: Cloud> Cloud for Nodes<C> {
    fn environment(&self) -> Vec<(&'static str, String)> {
        self.api.environment()
    }

    fn programs(&self) -> Vec<PathBuf> {
        vec!["/usr/bin/ssh".into(), tool(&format!("kubernetes-{}/bin/kubectl", Nodes::version()))]
    }

    fn inventory(&self) -> Inventory {
        self.api.inventory()
    }

    fn withhold_change(&self, after: usize) -> Gate {
        self.api.withhold_change(after)
    }
}

impl<C> Drop for Nodes<C> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
        }
        // This closes its standard input first.
        let ended = self.watcher.wait().unwrap();
        assert!(ended.success() || std::thread::panicking(), "the watcher has failed");
    }
}
