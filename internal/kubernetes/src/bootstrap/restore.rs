//! Starting the control plane anew from a snapshot, on one node. The others then join it as new ones do.

use cctl_error::Hint;
use futures_util::future::try_join_all;
use jiff::Timestamp;

use super::wait::Outcome;
use super::{Bootstrap, Pace, Status};
use crate::kubeadm::Kubeadm;
use crate::machine::{Files, MachineStatus, Phase};
use crate::script::{emit, quote};
use crate::{Error, Host, Result, Snapshot, reset};

/// Where the data waits while the old control plane still runs.
const FOLDER: &str = "/var/lib/cctl/restore";

/// Sets `image` to one with the etcdutl of the cluster's etcd. Many of Kubernetes' own lack it.
const FIND_ETCDUTL: &str = r#"
ctr() { command ctr --namespace k8s.io "$@"; }
has_image() { [ -n "$(ctr images list -q "name==\"$1\"")" ]; }
pull() (
  set -a
  [ ! -e /etc/cctl/proxy.env ] || . /etc/cctl/proxy.env
  ctr images pull --hosts-dir /etc/containerd/certs.d "$1"
)
etcdutl() {
  ctr run --rm --mount "type=bind,src=$folder,dst=/restore,options=rbind:rw" "$image" "cctl-restore-$$-$RANDOM" /usr/local/bin/etcdutl "$@"
}
image=$(configured config images list | grep '/etcd:')
has_image "$image" || configured config images pull >&2
if ! etcdutl version &>/dev/null; then
  tag=${image##*:} && tag=${tag#v}
  image=gcr.io/etcd-development/etcd:v${tag%%-*}
  has_image "$image" || pull "$image" 2>&1 | tail -n 1 >&2 || {
    echo "The cluster's etcd image has no etcdutl, and $image cannot be pulled" >&2
    exit 1
  }
fi
"#;

/// The member's name and URL are those that kubeadm will give it. A new token keeps old members out.
const MAKE_DATA: &str = r#"
head -c "$size" <&3 >$folder/snapshot.db
name=${HOSTNAME%%.*}
etcdutl snapshot restore /restore/snapshot.db --data-dir /restore/draft --name "${name,,}" \
  --initial-advertise-peer-urls "$url" --initial-cluster "${name,,}=$url" --initial-cluster-token "cctl-$bump" \
  --bump-revision "$bump" --mark-compacted 2>&1 | tail -n 1 >&2
rm $folder/snapshot.db
mv $folder/draft/member $folder
"#;

impl Bootstrap<'_> {
    /// Does all that can be done while an old control plane runs on: waits for every machine, and
    /// makes etcd's data on `first`.
    pub async fn prepare_restore(&self, hosts: &[Host], first: &Host, snapshot: &Snapshot) -> Result<()> {
        self.until(async || {
            let watch = hosts.iter().map(|host| self.watch(host, self.control_plane_group()));
            let is_installed =
                |look: &MachineStatus| !matches!(look.phase, Phase::Booting | Phase::Installing);
            let watched = try_join_all(watch).await?.into_iter();
            let behind = watched.filter(|(look, _)| !look.as_ref().is_some_and(is_installed));
            Ok(Outcome::unless(behind.map(|(_, pending)| pending).collect()))
        })
        .await?;
        self.retry(async || self.make_data(first, snapshot).await).await
    }

    /// Leaves each node waiting for an order.
    pub async fn stop_control_plane(&self, hosts: &[Host]) -> Result<()> {
        let script = reset::start_anew(&self.kubeadm()?);
        for host in hosts {
            self.retry(async || self.ssh.run(host, &script).await).await?;
            self.forgive(host, 0);
            self.report_done(&host.name, "reset");
        }
        Ok(())
    }

    /// Runs `kubeadm init` over the snapshot's data and keys. That makes the node's own certificates and
    /// static pods, and brings kubeadm's objects in the data up to the recorded config.
    pub async fn start_from(&self, first: &Host, snapshot: &Snapshot) -> Result<()> {
        self.start_over_data(first, snapshot, Files::new()).await
    }

    /// The same, on a node that also gets these files.
    pub(super) async fn start_over_data(
        &self,
        first: &Host,
        snapshot: &Snapshot,
        mut files: Files,
    ) -> Result<()> {
        let (kubeadm, group) = (self.kubeadm()?, self.control_plane_group());
        files.extend(kubeadm.for_existing_data(&self.files[group]));
        let files = [(group.to_owned(), files)].into();
        let install = format!(
            "{}{}install -d -m 700 \"$etcd\" /var/lib/cctl/keys\n\
             {} | base64 -d | tar -C /var/lib/cctl/keys -x\n\
             rm -rf \"$etcd/member\"\n\
             mv {FOLDER}/member \"$etcd\"\n\
             rm -rf {FOLDER}\n\
             sync",
            reset::ALONE,
            reset::clear(&kubeadm),
            emit(&snapshot.keys),
        );
        let prepare = async || {
            // A failed attempt has used the data up.
            if self.ssh.run(first, &format!("ls -d {FOLDER}/member 2>/dev/null || :")).await?.is_empty() {
                self.make_data(first, snapshot).await?;
            }
            self.ssh.run(first, &install).await.map(drop)
        };
        let over_data = Bootstrap { files, pace: Pace { ..self.pace }, ..*self };
        over_data.run_kubeadm(first, "init", prepare).await
    }

    async fn make_data(&self, host: &Host, snapshot: &Snapshot) -> Result<()> {
        let state = "getting the snapshot";
        (self.pace.observer)(Status { subject: &host.name, state, remark: "", is_done: false });
        self.prepare_pulls(host).await?;
        let script = format!(
            "{}{}folder={FOLDER} size={} bump={} url={}\nrm -rf $folder\ninstall -d -m 700 $folder{FIND_ETCDUTL}{MAKE_DATA}",
            reset::ALONE,
            self.kubeadm()?.command(),
            snapshot.data_size(),
            revision_bump(snapshot.info.description.revision, Timestamp::now()),
            quote(&format!("https://{}:2380", host.address)),
        );
        self.ssh.upload(host, &script, snapshot.data()?).await.map_err(|error| match error {
            // Sending it all again would not help.
            Error::Command { node, output } => Error::failed(
                format!("{node} could not make etcd's data from the snapshot: {output}"),
                Hint::cli("with `cctl ssh NODE`, check its free disk space, or give it the image with `ctr -n k8s.io images import`"),
            ),
            other => other,
        })
    }

    pub(super) fn kubeadm(&self) -> Result<Kubeadm> {
        Kubeadm::read(&self.files[self.control_plane_group()])
    }
}

/// Kubelets and controllers trust their caches unless the revision leaps past all that they have seen.
/// A fixed leap would not pass that of an earlier restore, so the revision follows the clock, at a
/// rate that no etcd writes at. It stays within what JSON's readers take for a whole number.
fn revision_bump(revision: u64, now: Timestamp) -> u64 {
    (now.as_millisecond().unsigned_abs() * 100).saturating_sub(revision).max(1_000_000)
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;

    use super::*;

    #[test]
    fn each_restore_leaps_past_the_ones_before() {
        let start: Timestamp = "2030-01-01T00:00:00Z".parse().unwrap();
        let restored = |revision, minutes: i64| revision + revision_bump(revision, start + minutes.minutes());
        // A minute of 30,000 writes a second follows each. The last goes back to the oldest snapshot.
        let first = restored(500, 0) + 1_800_000;
        assert!(restored(500, 1) > first);
        let second = restored(first, 1) + 1_800_000;
        assert!(second > first && restored(500, 2) > second);
        assert!(second < 1 << 53);
    }
}
