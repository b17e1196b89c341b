//! A real libvirtd for one test, on a network of its own, and guests that only halt.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tempfile::TempDir;

use crate::testbed::{Cloud, Engine, Gate, Inventory, Running, Site, http, tool, wait_until};

pub const TESTBED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/testbed");

/// All that the manual says that the templates need, besides `virsh`.
const PROGRAMS: &[&str] = &[
    "awk",
    "cat",
    "curl",
    "cut",
    "date",
    "dd",
    "dirname",
    "grep",
    "head",
    "mktemp",
    "od",
    "rm",
    "sed",
    "sha256sum",
    "sleep",
    "tr",
    "wc",
];

const KERNEL_ADDRESS: u32 = 0x10_0000;

pub struct Libvirt {
    daemon: Child,
    folder: TempDir,
}

impl Libvirt {
    pub fn start(hostname: &str) -> Arc<Self> {
        // This fails unless the tests are isolated, and the suite has installed its tools.
        tool("guest");
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(format!("{TESTBED}/isolate.sh"));
        command.arg(format!("{TESTBED}/qemu/libvirt.sh")).arg(hostname).arg(folder.path());
        let mut daemon = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let said = BufReader::new(daemon.stdout.take().unwrap()).lines().next();
        let libvirt = Self { daemon, folder };
        assert!(said.is_some(), "libvirtd did not start");

        symlink(format!("{TESTBED}/qemu/virsh-spy.sh"), libvirt.path("virsh")).unwrap();
        symlink(libvirt.path("libvirt-sock"), libvirt.path("socket")).unwrap();
        fs::write(libvirt.path("kernel"), halting_kernel()).unwrap();
        fs::write(libvirt.path("image.raw"), b"a raw image".repeat(4096)).unwrap();
        let mut convert = Command::new("qemu-img");
        convert.args(["convert", "-O", "qcow2", "image.raw", "image.qcow2"]).current_dir(libvirt.path(""));
        Running::start(convert).expect(0);
        Arc::new(libvirt)
    }

    /// The daemon's own folders are in here too, under their usual paths.
    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    /// It names a link to the socket, which a test can point at another daemon.
    pub fn uri(&self) -> String {
        format!("qemu:///system?socket={}", self.path("socket").display())
    }

    /// One control-plane node and one worker, which halt at once.
    pub fn config(&self) -> String {
        let (uri, folder) = (self.uri(), self.folder.path().display());
        format!(
            "version: v1
name: demo
provider:
  qemu:
    uri: {uri}
    image: {folder}/image.qcow2
    accelerator: emulation
    directBoot: {{ kernel: {folder}/kernel }}
nodeGroups:
  main: {{ role: control-plane, count: 1, vcpus: 1, memory: 256, diskSize: 8 }}
  work: {{ role: worker, count: 1, vcpus: 1, memory: 260, diskSize: 9 }}
"
        )
    }

    /// Arguments are split at spaces.
    #[track_caller]
    pub fn virsh(&self, arguments: &str) -> String {
        let mut command = Command::new("virsh");
        let uri = format!("qemu:///system?socket={}", self.path("libvirt-sock").display());
        command.args(["--quiet", "--connect", &uri]).args(arguments.split_whitespace());
        command.env("LC_ALL", "C.UTF-8");
        Running::start(command).expect(0).stdout.trim().to_owned()
    }

    /// `command` is one like `net-define`.
    #[track_caller]
    pub fn define(&self, command: &str, xml: &str) {
        fs::write(self.path("object.xml"), xml).unwrap();
        self.virsh(&format!("{command} {}", self.path("object.xml").display()));
    }

    /// A program on the daemon's network, which is the guests' way out and leads nowhere.
    pub fn on_host(&self, program: &str) -> Command {
        let mut command = Command::new("nsenter");
        command.arg(format!("--net=/proc/{}/ns/net", self.daemon.id())).arg(program);
        command
    }

    pub fn volume(&self, cluster: &str, name: &str) -> PathBuf {
        self.path("var/lib/libvirt/images").join(cluster).join(name)
    }

    /// It changes with each start.
    #[track_caller]
    pub fn run_id(&self, vm: &str) -> u32 {
        self.virsh(&format!("domid {vm}")).parse().expect("the VM does not run")
    }

    /// Waits until the guest has run the kernel that the pool was given.
    pub fn wait_for_kernel(&self, vm: &str) {
        let halted = format!("EIP={:08x}", KERNEL_ADDRESS + 34);
        wait_until("the kernel has halted", || {
            self.virsh(&format!("qemu-monitor-command {vm} --hmp info registers")).contains(&halted)
        });
    }
}

impl Drop for Libvirt {
    fn drop(&mut self) {
        // This closes its input first.
        let _ = self.daemon.wait();
    }
}

impl Cloud for Libvirt {
    fn environment(&self) -> Vec<(&'static str, String)> {
        let text = |path: PathBuf| path.display().to_string();
        vec![("SPIED_VIRSH", text(program("virsh"))), ("SPY_REPORT", text(self.path("report")))]
    }

    fn programs(&self) -> Vec<PathBuf> {
        PROGRAMS.iter().chain(&["ssh"]).map(|name| program(name)).chain([self.path("virsh")]).collect()
    }

    fn inventory(&self) -> Inventory {
        let listed = |call| self.virsh(call).lines().map(|line| line.trim().to_owned()).collect();
        let root = self.path("var/lib/libvirt");
        let files = ["images", "qemu/nvram"].into_iter().flat_map(|folder| tree(&root.join(folder)));
        let all = [
            ("vm", listed("list --all --name")),
            ("network", listed("net-list --all --name")),
            ("pool", listed("pool-list --all --name")),
            ("filter", listed("nwfilter-list")),
            ("file", files.map(|path| path.strip_prefix(&root).unwrap().display().to_string()).collect()),
        ];
        Inventory(all.into()).since(&Inventory::default())
    }

    fn withhold_change(&self, after: usize) -> Gate {
        let (gate, seen) = (Gate::default(), AtomicUsize::new(0));
        let held = gate.clone();
        let port = http::serve(move |_| {
            // The later ones wait too, so that the kill finds the run at this very point.
            if seen.fetch_add(1, Ordering::SeqCst) >= after {
                held.hold();
            }
            http::answer(200, "")
        });
        fs::write(self.path("report"), format!("http://127.0.0.1:{port}")).unwrap();
        gate
    }
}

pub fn site(engine: Engine) -> Site<Libvirt> {
    let libvirt = Libvirt::start("host-a");
    Site::with(libvirt.clone(), engine, &libvirt.config())
}

/// A node's VM and its address, by `GROUP-INDEX`.
#[track_caller]
pub fn node(site: &Site<Libvirt>, key: &str) -> (String, String) {
    let outputs = &site.ok("output -o json").json()["outputs"];
    let node = outputs["control_plane_nodes"].get(key).unwrap_or(&outputs["worker_nodes"][key]);
    ["id", "address"].map(|fact| node[fact].as_str().unwrap().to_owned()).into()
}

/// Fails unless there is exactly one cluster, with two uploaded files and this many running nodes.
#[track_caller]
pub fn assert_is_cluster(site: &Site<Libvirt>, nodes: usize) {
    let inventory = site.inventory();
    // The pool's folder, each upload and its receipt, and each node's disk and seed.
    let expected = [("vm", nodes), ("network", 1), ("pool", 1), ("filter", 1), ("file", 1 + 4 + 2 * nodes)];
    let counted = expected.map(|(kind, _)| (kind, inventory.0.get(kind).map_or(0, |ids| ids.len())));
    assert_eq!(counted, expected, "{inventory:#?}");
    inventory.0["vm"].iter().for_each(|vm| site.cloud.wait_for_kernel(vm));
}

fn program(name: &str) -> PathBuf {
    let folders = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    found.unwrap_or_else(|| panic!("{name} is missing: run tests/run.sh --target qemu"))
}

fn tree(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    entries.flat_map(|path| [tree(&path), vec![path]].concat()).collect()
}

/// A Multiboot header that gives its own addresses, then `cli`, `hlt`, and a jump back to that.
fn halting_kernel() -> Vec<u8> {
    let (magic, flags, at) = (0x1bad_b002_u32, 1 << 16, KERNEL_ADDRESS);
    let header = [magic, flags, (magic + flags).wrapping_neg(), at, at, 0, 0, at + 32];
    let mut kernel: Vec<_> =
        header.into_iter().flat_map(u32::to_le_bytes).chain([0xfa, 0xf4, 0xeb, 0xfd]).collect();
    kernel.resize(8192, 0);
    kernel
}
