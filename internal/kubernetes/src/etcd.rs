//! etcd's members, through its JSON gateway on a control-plane node.

use std::net::Ipv4Addr;

use serde::Deserialize;

use crate::script::quote;
use crate::{Api, Error, Node, Result};

/// `etcd HOST PATH BODY`
const CALL: &str = "p=/etc/kubernetes/pki/etcd
etcd() { curl -sS --fail-with-body --noproxy '*' --connect-timeout 5 -m 20 --cacert $p/ca.crt \
    --cert $p/healthcheck-client.crt --key $p/healthcheck-client.key -d \"$3\" https://$1:2379/v3/$2; }";

#[derive(Deserialize)]
struct Members {
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(rename = "ID")]
    id: String,
    #[serde(rename = "peerURLs")]
    peer_urls: Vec<String>,
}

impl Member {
    fn address(&self) -> Option<Ipv4Addr> {
        self.peer_urls.first()?.strip_prefix("https://")?.split(':').next()?.parse().ok()
    }
}

impl Api<'_> {
    /// Clears the way for the control-plane node at `newcomer`: of what its own failed attempt or
    /// its predecessor has left, and of the members whose machines are gone.
    ///
    /// This must come before `kubeadm reset`, which wipes a member's data even where it could not
    /// remove that member. etcd itself refuses a removal that would cost its majority.
    pub(crate) async fn make_room(&self, newcomer: Ipv4Addr, control_plane: &[Ipv4Addr]) -> Result<()> {
        let (listed, nodes) = (
            self.run(&format!("{CALL}\netcd 127.0.0.1 cluster/member/list {{}}")).await?,
            self.nodes().await?,
        );
        let Members { members } = serde_json::from_str(&listed).map_err(|error| {
            Error::failed(format!("cannot read etcd's members: {error}"), "try a newer cctl")
        })?;
        let at = |address| nodes.iter().filter(move |node| node.address == Some(address));
        let delete = |node: &Node| format!("kubectl delete node --ignore-not-found {}\n", quote(&node.name));
        let mut script = format!("{CALL}\n");
        for (member, address) in members.iter().filter_map(|member| Some((member, member.address()?))) {
            let is_gone = !control_plane.contains(&address) && !self.has_etcd_at(address).await?;
            if address == newcomer || is_gone {
                script.extend(at(address).filter(|_| is_gone).map(delete));
                script += &format!(
                    "etcd 127.0.0.1 cluster/member/remove {} >&2\n",
                    quote(&serde_json::json!({ "ID": member.id }).to_string())
                );
            }
        }
        // The approver gives the name of a control-plane node to no one else, a second attempt included.
        script.extend(at(newcomer).map(delete));
        self.run(&script).await.map(drop)
    }

    /// A state from a backup may lack a node that runs. Its Node cannot tell: that stays ready for a minute.
    async fn has_etcd_at(&self, address: Ipv4Addr) -> Result<bool> {
        Ok(!self.run(&format!("{CALL}\netcd {address} maintenance/status {{}} || :")).await?.is_empty())
    }
}
