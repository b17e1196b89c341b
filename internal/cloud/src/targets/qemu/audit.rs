//! What others have done to the control plane's firewall. `lost` covers what they have stopped.

use std::collections::BTreeSet;

use cctl_engine::State;
use ipnet::Ipv4Net;
use roxmltree::Node;
use serde_json::Value;

use super::parts::triggers;
use super::virsh::{Virsh, elements};
use crate::audit::instances;
use crate::{AuditFinding, AuditKind, Result};

/// The template's name for each guarded port, and the first of its numbers.
const GUARDED: [(&str, &str); 4] = [("ssh", "22"), ("etcd", "2379"), ("api", "6443"), ("admission", "791")];

pub(super) async fn cluster(virsh: &Virsh, managed: &State) -> Result<Vec<AuditFinding>> {
    let (defined, mut findings) = (virsh.names(&["list", "--all"]).await?, Vec::new());
    for vm in instances(managed, "terraform_data.control_plane_vm") {
        let Some(name) = triggers(vm)["name"].as_str().filter(|name| defined.contains(*name)) else {
            continue;
        };
        let count_unfiltered = |root: Node| {
            elements(root, "interface")
                .filter(|interface| elements(*interface, "filterref").next().is_none())
                .count()
        };
        if virsh.read(&["dumpxml", "--domain", name], count_unfiltered).await? > 0 {
            findings.push(AuditFinding::new(
                AuditKind::Ingress,
                vm,
                "it has an interface without the firewall",
            ));
        }
    }
    Ok(findings)
}

/// Whether a network filter has other rules than those that the triggers of its resource stand for.
pub(super) async fn is_filter_edited(virsh: &Virsh, name: &str, triggers: &Value) -> Result<bool> {
    let mut wanted = BTreeSet::new();
    // Only a cluster in an existing network guards the last.
    for (service, port) in
        GUARDED.into_iter().filter(|(name, _)| *name != "admission" || !triggers[*name].is_null())
    {
        let sources = triggers[service].as_array().into_iter().flatten();
        let sources = sources.filter_map(|source| source.as_str()?.parse::<Ipv4Net>().ok());
        wanted.extend(sources.map(|source| format!("accept in 100 ip {port} {}", source.trunc())));
        wanted.extend(["ip", "ipv6"].map(|family| format!("drop in 200 {family} {port} 0.0.0.0/0")));
    }
    let read = |root: Node| {
        let entries = root.children().filter(|child| child.is_element() && !child.has_tag_name("uuid"));
        entries.map(describe).collect::<BTreeSet<_>>()
    };
    Ok(virsh.read(&["nwfilter-dumpxml", name], read).await? != wanted)
}

/// libvirt prints a mask as its length.
fn describe(rule: Node) -> String {
    let [action, direction, priority] =
        ["action", "direction", "priority"].map(|name| rule.attribute(name).unwrap_or_default());
    let test = rule.first_element_child().unwrap_or(rule);
    let field = |name, default| test.attribute(name).unwrap_or(default);
    let (family, port) = (test.tag_name().name(), field("dstportstart", ""));
    format!(
        "{action} {direction} {priority} {family} {port} {}/{}",
        field("srcipaddr", "0.0.0.0"),
        field("srcipmask", "0")
    )
}
