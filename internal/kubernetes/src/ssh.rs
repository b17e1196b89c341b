//! Reaching nodes with the system's `ssh`, which honours the user's agent and config.
//!
//! The endpoint's port 22 leads to any control-plane node, and that one only forwards: each session
//! runs to the wanted node itself, and is checked against that node's host key.

use std::fs;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::hmac;
use cctl_engine::Secrets;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tempfile::TempDir;
use tokio::io::{self, AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;

use crate::{Error, Result, identities};

/// The first value of each option counts, so the user's own config can only add to these.
const CONFIG: &str = "\
Host cctl-first-contact
  StrictHostKeyChecking no
  UserKnownHostsFile /dev/null
Host cctl-endpoint
  UserKnownHostsFile control-plane.keys
Host cctl-*
  IgnoreUnknown KnownHostsCommand
  User cctl
  Port 22
  HostKeyAlias node
  StrictHostKeyChecking yes
  GlobalKnownHostsFile /dev/null
  KnownHostsCommand none
  CheckHostIP no
  HashKnownHosts no
  UpdateHostKeys no
  VerifyHostKeyDNS no
  CanonicalizeHostname no
  ControlPath none
  ForwardAgent no
  ForwardX11 no
  ClearAllForwardings yes
  PermitLocalCommand no
  RemoteCommand none
  LogLevel INFO
  ServerAliveInterval 5
  ServerAliveCountMax 4
";

/// Prints, for each of the node's host keys, an HMAC that only the holder of its user-data can make.
const PROOF: &str = r#"python3 -c '
import glob, hmac
secret = open("/etc/cctl/proof", "rb").read()
for path in glob.glob("/etc/ssh/ssh_host_*_key.pub"):
    print(hmac.new(secret, b" ".join(open(path, "rb").read().split()[:2]), "sha256").hexdigest())
'"#;

/// How a cluster is reached.
pub struct Route {
    pub endpoint: String,
    pub jump_host: Option<String>,
    /// The only private key to offer. Without one, `ssh` looks where it always does.
    pub key_file: Option<PathBuf>,
    /// Without `key_file`, a private key to offer besides the usual ones.
    pub extra_key_file: Option<PathBuf>,
    /// The keys that the nodes admit. An agent offers these first, before a node loses patience.
    pub public_keys: Vec<String>,
}

/// A node whose host key is known.
#[derive(Clone, Debug, PartialEq)]
pub struct Host {
    pub name: String,
    pub address: Ipv4Addr,
    pub key: String,
}

pub struct Ssh {
    program: PathBuf,
    /// `ssh` runs in here, so that no path needs quoting and a socket's name stays short.
    folder: TempDir,
    pub(crate) secrets: Secrets,
    knows_endpoint: AtomicBool,
    calls: AtomicU64,
}

/// What a script reads, and where its output goes.
struct Streams<'a, I, O> {
    input: I,
    output: &'a mut O,
    /// What an error calls the output.
    output_path: &'a Path,
}

impl Ssh {
    pub fn find_program() -> Result<PathBuf> {
        which::which("ssh").map_err(|_| {
            Error::invalid_input(
                "cctl reaches nodes with `ssh`, which is not on PATH",
                "install OpenSSH's client",
            )
        })
    }

    pub fn new(route: &Route, secrets: &Secrets) -> Result<Self> {
        let folder = tempfile::Builder::new().prefix("cctl-").tempdir();
        let ssh = Self {
            program: Self::find_program()?,
            folder: folder.map_err(cctl_engine::Error::file("write to", &std::env::temp_dir()))?,
            secrets: secrets.clone(),
            knows_endpoint: false.into(),
            calls: 0.into(),
        };
        let mut config = format!("Host cctl-endpoint cctl-first-contact\n  HostName {}\n", route.endpoint);
        let jump = |host| format!("  ProxyCommand ssh -Fconfig -E$CCTL_CALL.jump -W%h:%p ssh://{host}\n");
        config.extend(route.jump_host.iter().map(jump));
        config += CONFIG;
        if let Some(file) = route.key_file.as_ref().or(route.extra_key_file.as_ref()) {
            let linked = std::path::absolute(file)
                .and_then(|file| cctl_host::unix::symlink(file, ssh.folder.path().join("identity")));
            linked.map_err(cctl_engine::Error::file("link to", file))?;
            config += "  IdentityFile identity\n";
        }
        if route.key_file.is_some() {
            config += "  IdentitiesOnly yes\n";
        } else {
            // Naming any identity turns off the usual ones.
            let usual =
                ["ed25519", "ecdsa", "rsa", "ed25519_sk", "ecdsa_sk"].map(|kind| format!("~/.ssh/id_{kind}"));
            config.extend(usual.iter().map(|file| format!("  IdentityFile {file}\n")));
            for (index, key) in route.public_keys.iter().enumerate() {
                ssh.write(&format!("{index}.pub"), key.trim())?;
                config += &format!("  IdentityFile {index}.pub\n");
            }
        }
        ssh.write(
            "config",
            &(config + "Host *\n  BatchMode yes\n  ConnectTimeout 15\nInclude ~/.ssh/config\n"),
        )?;
        Ok(ssh)
    }

    /// From here on, the endpoint too must show the key of one of these control-plane nodes.
    pub fn expect_at_endpoint(&self, control_plane: &[Host]) -> Result<()> {
        let keys: String = control_plane.iter().map(|host| format!("node {}\n", host.key)).collect();
        self.write("control-plane.keys", &keys)?;
        self.knows_endpoint.store(true, Ordering::SeqCst);
        Ok(())
    }

    /// Learns a node's host key, which the node must vouch for with the secret in its user-data.
    /// Until it has, it is sent nothing but the question.
    pub async fn introduce(&self, name: &str, address: Ipv4Addr, secret: &str) -> Result<Host> {
        let (host, proofs) = self.first_contact(name, address).await?;
        if is_vouched_for(&host.key, &proofs, secret) {
            Ok(host)
        } else {
            Err(Error::Impostor(name.to_owned()))
        }
    }

    /// Takes the host key of whoever answers at an address, for when that secret is unknown.
    pub(crate) async fn trust(&self, name: &str, address: Ipv4Addr) -> Result<Host> {
        Ok(self.first_contact(name, address).await?.0)
    }

    /// The host with the key that it showed, and its proofs.
    async fn first_contact(&self, name: &str, address: Ipv4Addr) -> Result<(Host, String)> {
        let call = self.next_call();
        let mut command = self.command(address, &call, &format!("{call}.keys"));
        command.arg("-oStrictHostKeyChecking=accept-new");
        let proofs = self.execute(command, &call, name, PROOF).await;
        let seen = self.take(&format!("{call}.keys"));
        let key = seen.split_whitespace().skip(1).take(2).collect::<Vec<_>>().join(" ");
        Ok((Host { name: name.to_owned(), address, key }, proofs?))
    }

    /// Runs a script as root, and returns its output. The script may hold secrets.
    pub async fn run(&self, host: &Host, script: &str) -> Result<String> {
        let call = self.next_call();
        self.execute(self.pinned_command(host, &call)?, &call, &host.name, script).await
    }

    /// Logs in anew, and offers only those of the user's keys that are among these public ones.
    pub async fn log_in_with(&self, host: &Host, public_keys: &[&str]) -> Result<()> {
        let mut ask = Command::new(&self.program);
        ask.current_dir(self.folder.path()).args(["-Fconfig", "-G", "cctl-node"]).stdin(Stdio::null());
        let effective = ask.output().await.map_err(cctl_engine::Error::file("run", &self.program))?.stdout;
        let offered = identities::only(&cctl_host::text(&effective), self.folder.path(), public_keys);
        let offered = offered.ok_or_else(|| Error::Denied("this run has none of these keys".into()))?;
        self.write("only-these-keys", &format!("{CONFIG}{offered}  BatchMode yes\n  ConnectTimeout 15\n"))?;
        let call = self.next_call();
        let mut command = self.command(host.address, &call, &self.known_hosts(host)?);
        // The last one counts. The hop to the endpoint keeps the usual config.
        command.arg("-Fonly-these-keys");
        self.execute(command, &call, &host.name, ":").await.map(drop)
    }

    /// Runs a script that reads `input` from its descriptor 3.
    pub(crate) async fn upload(
        &self,
        host: &Host,
        script: &str,
        input: impl AsyncRead + Unpin,
    ) -> Result<()> {
        let (call, mut sink) = (self.next_call(), io::sink());
        let streams = Streams { input, output: &mut sink, output_path: &self.program };
        self.stream(self.pinned_command(host, &call)?, &call, &host.name, script, streams).await
    }

    /// Runs a script, and appends its output to the file at `path` as it comes.
    pub(crate) async fn download(
        &self,
        host: &Host,
        script: &str,
        file: &mut tokio::fs::File,
        path: &Path,
    ) -> Result<()> {
        let (call, streams) =
            (self.next_call(), Streams { input: io::empty(), output: file, output_path: path });
        self.stream(self.pinned_command(host, &call)?, &call, &host.name, script, streams).await
    }

    /// The user's own session: a shell, or else this command. It is valid while `self` lives.
    pub fn session(&self, host: &Host, remote: &[String], has_terminal: bool) -> Result<Command> {
        let mut command = self.pinned_command(host, &self.next_call())?;
        command
            .args([if has_terminal { "-t" } else { "-T" }, "-oLogLevel=ERROR", "--", "cctl-node"])
            .args(remote);
        Ok(command)
    }

    /// Passes each connection to the listener on to this node's own API server. It ends only with an error.
    pub(crate) async fn forward_to_api(&self, host: &Host, listener: &TcpListener) -> Error {
        let failed = || cctl_engine::Error::file("run", &self.program);
        let forward = async |mut client: TcpStream| {
            let mut command = self.pinned_command(host, &self.next_call())?;
            cctl_host::unix::apart(&mut command).args(["-W127.0.0.1:6443", "cctl-node"]).kill_on_drop(true);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            let mut child = command.spawn().map_err(failed())?;
            let (mut stdin, mut stdout) =
                child.stdin.take().zip(child.stdout.take()).expect("they are piped");
            let (mut from_client, mut to_client) = client.split();
            // The client reports a connection that breaks.
            tokio::select! {
                _ = io::copy(&mut from_client, &mut stdin) => {}
                _ = io::copy(&mut stdout, &mut to_client) => {}
            }
            Result::<()>::Ok(())
        };
        let mut connections = FuturesUnordered::new();
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((client, _)) => connections.push(forward(client)),
                    Err(error) => return failed()(error).into(),
                },
                Some(ended) = connections.next() => if let Err(error) = ended {
                    return error;
                },
            }
        }
    }

    /// It accepts only this host's key. One login serves all calls, and ends by itself soon after the last.
    fn pinned_command(&self, host: &Host, call: &str) -> Result<Command> {
        let keys = self.known_hosts(host)?;
        let mut command = self.command(host.address, call, &keys);
        command.args([
            "-oControlMaster=auto",
            "-oControlPersist=30",
            &format!("-oControlPath={keys}.socket"),
        ]);
        Ok(command)
    }

    /// The name of a file that has only this host's key.
    fn known_hosts(&self, host: &Host) -> Result<String> {
        let keys =
            hex::encode(&digest(&SHA256, format!("{} {}", host.address, host.key).as_bytes()).as_ref()[..12]);
        if !self.folder.path().join(&keys).exists() {
            self.write(&keys, &format!("node {}\n", host.key))?;
        }
        Ok(keys)
    }

    fn command(&self, address: Ipv4Addr, call: &str, keys: &str) -> Command {
        let hop = if self.knows_endpoint.load(Ordering::SeqCst) { "endpoint" } else { "first-contact" };
        let mut command = Command::new(&self.program);
        command.current_dir(self.folder.path()).env("CCTL_CALL", call).args([
            "-Fconfig",
            &format!("-oHostName={address}"),
            &format!("-oUserKnownHostsFile={keys}"),
            // A shared login silences its proxy's standard error.
            &format!("-oProxyCommand=ssh -Fconfig -E{call}.log -W%h:%p cctl-{hop}"),
        ]);
        command
    }

    async fn execute(&self, command: Command, call: &str, node: &str, script: &str) -> Result<String> {
        let mut output = Vec::new();
        let streams = Streams { input: io::empty(), output: &mut output, output_path: &self.program };
        self.stream(command, call, node, script, streams).await?;
        Ok(cctl_host::text(&output).into_owned())
    }

    async fn stream(
        &self,
        mut command: Command,
        call: &str,
        node: &str,
        script: &str,
        streams: Streams<'_, impl AsyncRead + Unpin, impl AsyncWrite + Unpin>,
    ) -> Result<()> {
        cctl_host::unix::apart(&mut command).args(["-T", "cctl-node", "sudo -n bash -s"]).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failed = || cctl_engine::Error::file("run", &self.program);
        let mut child = command.spawn().map_err(failed())?;
        let (mut stdin, mut stdout) = child.stdin.take().zip(child.stdout.take()).expect("they are piped");
        // In braces, a script that a broken connection has cut short does not start. The shell reads
        // no further than their line, and ends before it could take the input for commands.
        let script = format!("set -euo pipefail\n{{\n{script}\n}} 3<&0 </dev/null; exit\n");
        let Streams { input, output, output_path } = streams;
        // A script that ends early, or gets too little, says so itself.
        let send = async move {
            let _ = io::copy(&mut script.as_bytes().chain(input), &mut stdin).await;
            Ok(())
        };
        let receive = async {
            io::copy(&mut stdout, output).await.map_err(cctl_engine::Error::file("write", output_path))
        };
        let (ended, ..) =
            tokio::try_join!(async { child.wait_with_output().await.map_err(failed()) }, receive, send)?;
        let [jump, hop] = ["jump", "log"].map(|log| self.take(&format!("{call}.{log}")));
        let stderr = cctl_host::text(&ended.stderr);
        match ended.status.code() {
            Some(0) => Ok(()),
            Some(255) | None => Err(explain(node, &jump, &hop, &stderr)),
            Some(_) => {
                Err(Error::Command { node: node.to_owned(), output: self.secrets.mask(stderr.trim()) })
            }
        }
    }

    fn next_call(&self) -> String {
        self.calls.fetch_add(1, Ordering::SeqCst).to_string()
    }

    fn write(&self, name: &str, content: &str) -> Result<()> {
        Ok(cctl_engine::files::write(&self.folder.path().join(name), content)?)
    }

    /// What `ssh` has written to a file, if anything.
    fn take(&self, name: &str) -> String {
        let path = self.folder.path().join(name);
        let content = fs::read_to_string(&path).unwrap_or_default();
        let _ = fs::remove_file(path);
        content
    }
}

/// Tries again while a node cannot be reached. For half a minute after a control-plane node has
/// died, the load balancer still sends it a share of the connections.
pub async fn retry_ssh<T>(attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
    let (start, mut left) = (Instant::now(), 6);
    loop {
        left -= 1;
        match attempt().await {
            Err(Error::Unreachable { .. }) if left > 0 && start.elapsed() < Duration::from_secs(35) => {}
            outcome => return outcome,
        }
    }
}

fn is_vouched_for(host_key: &str, proofs: &str, secret: &str) -> bool {
    let secret = hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes());
    let mut proofs = proofs.lines().filter_map(|line| hex::decode(line).ok());
    proofs.any(|proof| hmac::verify(&secret, host_key.as_bytes(), &proof).is_ok())
}

/// Why `ssh` itself failed, from what the jump host, the hop to the endpoint and the session have said.
fn explain(node: &str, jump: &str, hop: &str, session: &str) -> Error {
    const WRONG_KEY: &str = "Host key verification failed";
    let is_news = |line: &&str| {
        ![
            "Warning: Permanently added",
            "UNKNOWN port 65535",
            "kex_exchange_identification",
            "stdio forwarding failed",
        ]
        .iter()
        .any(|noise| line.contains(noise))
    };
    let mut said = hop.lines().chain(session.lines()).map(str::trim).filter(|line| !line.is_empty());
    let reason = said.rfind(is_news).unwrap_or("the connection was closed").to_owned();
    let unreachable = |reason| Error::Unreachable { node: node.to_owned(), reason };
    if let Some(reason) = jump.lines().map(str::trim).rfind(is_news) {
        unreachable(format!("at the jump host: {reason}"))
    } else if session.contains(WRONG_KEY) && session.contains("for node") {
        Error::Impostor(node.to_owned())
    } else if hop.contains(WRONG_KEY) {
        // The load balancer may have chosen a node that is still new.
        unreachable("the endpoint showed an SSH host key that is not on record".to_owned())
    } else if reason.contains("Permission denied") || hop.contains("Too many authentication failures") {
        Error::Denied(reason)
    } else {
        unreachable(reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_holds_only_for_its_key_and_its_secret() {
        // RFC 4231, test case 2.
        let proofs = "noise\n5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843\n";
        assert!(is_vouched_for("what do ya want for nothing?", proofs, "Jefe"));
        assert!(!is_vouched_for("another key", proofs, "Jefe"));
        assert!(!is_vouched_for("what do ya want for nothing?", proofs, "another secret"));
        assert!(!is_vouched_for("", "", "Jefe"));
    }
}
