//! Renewing a control-plane node's certificates. It needs no API, so it also works once they have expired.

use super::{Bootstrap, Status};
use crate::{Host, Result, reset, retry_ssh};

const RENEW: &str =
    concat!(include_str!("../settings/node/containers.sh"), include_str!("../settings/node/renew.sh"));

impl Bootstrap<'_> {
    /// Returns once no program with the old ones runs on the node, and before the new ones are ready.
    pub async fn renew_certificates(&self, host: &Host) -> Result<()> {
        (self.pace.observer)(Status {
            subject: &host.name,
            state: "renewing and restarting",
            remark: "",
            is_done: false,
        });
        let script = format!("{}{}{RENEW}", reset::ALONE, self.kubeadm()?.command());
        // An interrupt waits for it: between its halves, the files are new and the programs are not.
        retry_ssh(async || self.ssh.run(host, &script).await).await?;
        self.report_done(&host.name, "renewed");
        Ok(self.pace.stop.check()?)
    }
}
