//! When a control-plane node's certificates expire. Reading that needs no API.

use jiff::Timestamp;
use serde::Serialize;

use crate::{Error, Host, Result, Ssh};

/// A line for each: the time, and its name under /etc/kubernetes.
const READ: &str = r#"
test -e /var/lib/cctl/joined || { echo "it has not joined the cluster" >&2 && exit 1; }
cd /etc/kubernetes
expiry() { end=$(openssl x509 -noout -enddate) && date -d "${end#*=}" "+%s $1"; }
for file in pki/{ca,front-proxy-ca,etcd/ca,apiserver{,-etcd-client,-kubelet-client},front-proxy-client,etcd/{server,peer,healthcheck-client}}.crt; do
  expiry $file <$file
done
for file in {admin,super-admin,controller-manager,scheduler}.conf; do
  [ ! -e $file ] || awk '/client-certificate-data:/ { print $2 }' $file | base64 -d | expiry $file
done
expiry kubelet.conf </var/lib/kubelet/pki/kubelet-client-current.pem
"#;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Certificate {
    /// Its file, under /etc/kubernetes.
    pub name: String,
    pub expires: Timestamp,
}

/// All of one node's.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Certificates {
    pub node: String,
    pub certificates: Vec<Certificate>,
}

impl Certificate {
    pub fn has_expired(&self) -> bool {
        self.expires <= Timestamp::now()
    }

    fn is_authority(&self) -> bool {
        self.name.ends_with("ca.crt")
    }
}

impl Certificates {
    pub async fn read(ssh: &Ssh, host: &Host) -> Result<Self> {
        let certificate = |line: &str| {
            let (seconds, name) = line.split_once(' ')?;
            Some(Certificate {
                name: name.to_owned(),
                expires: Timestamp::from_second(seconds.parse().ok()?).ok()?,
            })
        };
        let certificates = ssh.run(host, READ).await?.lines().map(certificate).collect::<Option<_>>();
        let unreadable =
            || Error::failed(format!("cannot read the certificates of {}", host.name), "try a newer cctl");
        Ok(Self { node: host.name.clone(), certificates: certificates.ok_or_else(unreadable)? })
    }

    /// Of those that a renewal renews, the first to expire. A kubelet renews its own, unless that has expired.
    pub fn first_to_expire(&self) -> Option<&Certificate> {
        let is_renewed =
            |own: &&Certificate| !own.is_authority() && (own.name != "kubelet.conf" || own.has_expired());
        self.certificates.iter().filter(is_renewed).min_by_key(|own| own.expires)
    }

    pub fn first_authority_to_expire(&self) -> Option<&Certificate> {
        self.certificates.iter().filter(|own| own.is_authority()).min_by_key(|own| own.expires)
    }
}
