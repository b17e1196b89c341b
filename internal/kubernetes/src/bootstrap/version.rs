//! Giving a control-plane node another Kubernetes, in place.

use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::Bootstrap;
use super::leave::PAUSE;
use super::wait::{Outcome, Pending};
use crate::script::{quote, write_file};
use crate::{Api, Error, Host, Node, Result, Trouble};

const FOLDER: &str = "/var/lib/cctl/upgrade";
const LOG: &str = "/var/log/cctl-upgrade.log";

const FETCH: &str = r#"
get() (
  set -a
  [ ! -e /etc/cctl/proxy.env ] || . /etc/cctl/proxy.env
  curl -fsSL --retry 3 --connect-timeout 20 --speed-limit 1000 --speed-time 60 "$@"
)
for program in kubeadm kubelet kubectl; do
  [ ! -x $program ] || continue
  url=$BINARY_MIRROR/release/$version/bin/linux/$(dpkg --print-architecture)/$program
  echo "Downloading $url"
  sum=$(get "$url.sha256")
  get -o $program.part "$url"
  echo "${sum:0:64}  $program.part" | sha256sum -c
  chmod 755 $program.part
  mv $program.part $program
done
kubectl --kubeconfig /etc/kubernetes/admin.conf -n kube-system get configmap kubeadm-config \
  -o 'jsonpath={.data.ClusterConfiguration}' | sed "s/^kubernetesVersion:.*/kubernetesVersion: $version/" >images.yaml
./kubeadm config images pull --config images.yaml
"#;

/// It also stores the version. cctl has a health check of its own, which knows of clusters without a pod network.
const FIRST_NODE: &str = "./kubeadm upgrade apply $version --yes --patches /etc/cctl/patches \
    --ignore-preflight-errors CreateJob,ControlPlaneNodesReady";

/// kubeadm moves kube-proxy and DNS along with the last node.
const FURTHER_NODE: &str = "./kubeadm upgrade node --patches /etc/cctl/patches";

/// An API server whose etcd restarts leaves its requests unanswered, while the load balancer still
/// sends it more. So it stays down until kubeadm has moved the first manifest, which is etcd's.
/// kubeadm asks the other nodes until then, and needs the kubelet from there on.
const WHILE_PAUSED: &str = r#"
changed() { stat -c %y /etc/kubernetes/manifests; }
before=$(changed)
upgrade &
for _ in {1..120}; do
  [ "$(changed)" = "$before" ] && [ -d /proc/$! ] && sleep 1 || break
done
systemctl start kubelet
wait $!
"#;

const INSTALL: &str = r#"
for program in kubeadm kubectl kubelet; do
  place=$(command -v $program)
  install $program "$place.new"
  mv "$place.new" "$place"
done
"#;

/// A kubelet of another minor version may end the control plane's pods without their grace.
const RESTART: &str = r#"
systemctl restart kubelet
rm -r "$PWD"
"#;

/// The kubelet is back at the end, however the work fares.
fn paused(work: &str) -> String {
    format!("(\ntrap 'systemctl start kubelet' EXIT\n{PAUSE}{work})")
}

impl Bootstrap<'_> {
    /// Downloads a release's programs and images, which changes nothing that runs.
    pub async fn fetch_release(&self, hosts: &[Host], version: &str) -> Result<()> {
        let state = format!("downloading {version}");
        try_join_all(hosts.iter().map(|host| self.work_on(host, version, &state, FETCH))).await.map(drop)
    }

    /// Upgrades etcd, the API server, the controller manager and the scheduler.
    /// Beside other nodes, its kubelet stops for a minute, so it should be drained.
    pub async fn upgrade_control_plane(
        &self,
        api: &Api<'_>,
        host: &Host,
        version: &str,
        is_first: bool,
    ) -> Result<()> {
        let kubeadm = if is_first { FIRST_NODE } else { FURTHER_NODE };
        let script = match api.has_several_servers() {
            true => paused(&format!("upgrade() {{ {kubeadm}; }}{WHILE_PAUSED}")),
            false => kubeadm.to_owned(),
        };
        self.work_on(host, version, "running kubeadm upgrade", &script).await
    }

    pub async fn upgrade_kubelet(&self, api: &Api<'_>, host: &Host, version: &str) -> Result<()> {
        let state = "restarting the kubelet";
        let restart = if api.has_several_servers() { paused(RESTART) } else { RESTART.to_owned() };
        self.work_on(host, version, state, &format!("{INSTALL}{restart}")).await?;
        self.until(async || {
            let is_new =
                Node::at(&api.nodes().await?, host.address).is_some_and(|node| node.version == version);
            Ok(Outcome::unless(Vec::from_iter((!is_new).then(|| Pending::new(&host.name, state)))))
        })
        .await
    }

    /// The work runs in a unit, so that a broken connection or an interrupt stops nothing halfway.
    /// An earlier run's work gets to its end first.
    async fn work_on(&self, host: &Host, version: &str, state: &str, work: &str) -> Result<()> {
        let settings = &self.files[self.config.control_plane().0]["/etc/cctl/settings"];
        let ticket = Timestamp::now().as_millisecond();
        let script = format!(
            "set -euo pipefail\nexec >{LOG} 2>&1\ntrap 'echo {ticket} $? >{FOLDER}/outcome' EXIT\n\
             {settings}version=v{}\nmkdir -p {FOLDER}/$version\ncd {FOLDER}/$version\n{work}\n",
            quote(version),
        );
        let look = format!(
            "if systemctl -q is-active cctl-upgrade; then echo running\n\
             elif ! grep -s '^{ticket} ' {FOLDER}/outcome; then\n\
             {}: >{LOG}\nsystemd-run -q --collect --unit cctl-upgrade bash {FOLDER}/script\necho running\nfi\n\
             grep -vE '^\\s*$|stack trace' {LOG} | tail -n 12 | cut -c -300 || :",
            write_file(&format!("{FOLDER}/script"), &script, 0o600)
        );
        self.until(async || {
            let output = match self.ssh.run(host, &look).await {
                Ok(output) => self.ssh.secrets.mask(&output),
                Err(error) => return Ok(Outcome::Waiting(vec![Pending::unless_reached(&host.name, error)?])),
            };
            let mut lines = output.lines().map(str::to_owned);
            let (outcome, log) = (lines.next().unwrap_or_default(), lines.collect::<Vec<_>>());
            match outcome.split_once(' ') {
                Some((_, "0")) => Ok(Outcome::Done(())),
                Some(_) => Err(Error::Stuck {
                    message: format!("{} could not be upgraded to {version}", host.name),
                    troubles: vec![Trouble {
                        subject: host.name.clone(),
                        reason: format!("{state} failed, as {LOG} tells"),
                        log,
                    }],
                }),
                None => {
                    let remark = log.last().cloned().unwrap_or_default();
                    Ok(Outcome::Waiting(vec![Pending {
                        remark,
                        details: log,
                        ..Pending::new(&host.name, state)
                    }]))
                }
            }
        })
        .await
    }
}
