//! A new certificate for a worker whose kubelet has missed its own renewal, and so cannot ask for one.

use std::net::Ipv4Addr;

use super::Bootstrap;
use crate::script::{emit, quote};
use crate::{Api, Result};

const OWN: &str = "own=/var/lib/kubelet/pki/kubelet-client-current.pem\n";

/// Prints the subject of a certificate that has expired.
const LOOK: &str =
    "openssl x509 -noout -checkend 0 <$own >/dev/null || openssl x509 -noout -subject -nameopt RFC2253 <$own";

const SIGN: &str = r#"
pair=$(configured kubeconfig user --org system:nodes --client-name "$user" | awk '/client-(certificate|key)-data:/ { print $2 }')
for part in $pair; do base64 -d <<<"$part"; done
"#;

/// The serving certificate may have expired too. A node of cctl 0.1.0 has no unit for that.
const INSTALL: &str = r#"
mv $own.new "$(realpath $own)"
sync
systemctl restart kubelet
systemctl start --no-block cctl-renew 2>/dev/null || :
"#;

impl Bootstrap<'_> {
    /// Whether it needed one. The inner error says why the worker cannot be reached.
    pub async fn renew_expired_worker(
        &self,
        api: &Api<'_>,
        name: &str,
        address: Ipv4Addr,
    ) -> Result<Result<bool, String>> {
        let host = match self.reach_worker(name, address).await? {
            Ok(host) => host,
            Err(reason) => return Ok(Err(reason)),
        };
        // Another worker may have this Node's address by now.
        let user = format!("system:node:{name}");
        let subject = self.ssh.run(&host, &format!("{OWN}{LOOK}")).await?;
        if !subject.trim().split(['=', ',']).any(|part| part == user) {
            return Ok(Ok(false));
        }
        let sign = format!("user={}\n{}{SIGN}", quote(&user), self.kubeadm()?.command());
        let pair = self.retry(async || api.run(&sign).await).await?;
        self.ssh.run(&host, &format!("umask 077\n{OWN}{} >$own.new{INSTALL}", emit(&pair))).await?;
        self.report_done(name, "renewed");
        Ok(Ok(true))
    }
}
