//! The security changes among the edits of the config. They are the same on every target.

use cctl_config::{Config, DefaultAddon};
use ipnet::Ipv4Net;

use super::values::some_of;
use crate::model::SecurityKind::{Ingress, Keys, Permissions, Protection, PublicEndpoint};
use crate::model::{Edit, SecurityChange};

const PROTECTIONS: &[&str] = &["deletionProtection", "secureBoot", "confidentialVm", "enableSnp"];
const IDENTITIES: &[&str] = &["instanceProfiles", "serviceAccounts", "userAssignedIdentity"];

/// `old` is `None` for a new cluster.
pub(super) fn changes(old: Option<&Config>, new: &Config, edits: &[Edit]) -> Vec<SecurityChange> {
    let mut found = Vec::new();
    let mut add =
        |kind, key: &str, detail| found.push(SecurityChange { kind, subject: key.to_owned(), detail });

    let (before, after) = (old.map(|old| &old.network.allowed_sources), &new.network.allowed_sources);
    for (key, what, before, after) in [
        ("ssh", "SSH", before.map(|sources| &sources.ssh), &after.ssh),
        ("api", "the API", before.map(|sources| &sources.api), &after.api),
    ] {
        let covered = Ipv4Net::aggregate(&before.cloned().unwrap_or_default());
        let added = after.iter().filter(|range| !covered.iter().any(|old| old.contains(*range)));
        let added = added.map(|range| match range.prefix_len() {
            0 => format!("every address ({range})"),
            _ => range.to_string(),
        });
        let added = some_of(added);
        if !added.is_empty() {
            add(Ingress, &format!("network.allowedSources.{key}"), format!("opens {what} to {added}"));
        }
    }
    let Some(old) = old else { return found };

    if old.network.internal_load_balancer && !new.network.internal_load_balancer {
        add(
            PublicEndpoint,
            "network.internalLoadBalancer",
            "gives the API and SSH a public address".to_owned(),
        );
    }
    let is_known = |key: &&String| old.ssh.public_keys.iter().any(|known| material(known) == material(key));
    for key in new.ssh.public_keys.iter().filter(|key| !is_known(key)) {
        add(Keys, "ssh.publicKeys", format!("adds {}, which gets root on the nodes", shortened(key)));
    }
    let [before, after] = [old, new].map(|config| config.backups.clone().unwrap_or_default());
    let is_recipient = |key: &&String| before.recipients.iter().any(|known| material(known) == material(key));
    for key in after.recipients.iter().filter(|key| !is_recipient(key)) {
        add(Keys, "backups.recipients", format!("adds {}, which opens every new snapshot", shortened(key)));
    }
    if before.enabled && !after.enabled {
        add(Protection, "backups.enabled", "is turned off".to_owned());
    }
    if let Some((old, new)) = old.kubernetes.as_ref().zip(new.kubernetes.as_ref()) {
        if let Some(oidc) = new.oidc.as_ref().filter(|_| old.oidc != new.oidc) {
            add(Keys, "kubernetes.oidc", format!("lets {} decide who logs in to the API", oidc.issuer_url));
        }
        if DefaultAddon::NetworkPolicy.is_chosen(old) && !DefaultAddon::NetworkPolicy.is_chosen(new) {
            add(Protection, "kubernetes.addons.networkPolicy", "goes without cctl's enforcer".to_owned());
        }
        if new.hardening == Some(false) && old.hardening != Some(false) {
            add(Protection, "kubernetes.hardening", "is turned off".to_owned());
        }
    }
    for edit in edits {
        let concerns = |names: &[&str]| edit.path.iter().any(|step| names.contains(&step.as_str()));
        // Unset, secure boot is on for most nodes on GCP.
        let was_on = edit.old != false && (!edit.old.is_null() || edit.key() == "provider.gcp.secureBoot");
        let is_off = edit.new == false || edit.new.is_null() && edit.key() != "provider.gcp.secureBoot";
        if concerns(PROTECTIONS) && was_on && is_off {
            add(Protection, &edit.key(), "is turned off".to_owned());
        } else if edit.path[0] == "provider" && concerns(IDENTITIES) {
            add(Permissions, &edit.key(), "makes nodes run as another identity".to_owned());
        }
    }
    found
}

/// A key without its comment.
fn material(key: &str) -> Vec<&str> {
    key.split_whitespace().take(2).collect()
}

/// As `ssh-ed25519 …Zx81QkLm ada@laptop`.
fn shortened(key: &str) -> String {
    let words = key.split_whitespace().map(|word| match word.char_indices().nth_back(7) {
        Some((at, _)) if word.starts_with("AAAA") => format!("…{}", &word[at..]),
        _ => word.to_owned(),
    });
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::plan::edits::compare;

    fn details(old: &str, new: &str) -> Vec<String> {
        let [old, new] = [old, new].map(|lines| {
            let start = "version: v1\nname: demo\nprovider: { aws: { region: eu-central-1 } }\n\
                nodeGroups: { main: { role: control-plane, count: 1, instanceType: m6a.large } }\n";
            cctl_config::parse(format!("{start}{lines}").as_bytes(), &|_| Vec::new()).unwrap()
        });
        let found = changes(Some(&old), &new, &compare(&[], &json!(old), &json!(new)));
        found.into_iter().map(|change| format!("{} {}", change.subject, change.detail)).collect()
    }

    #[test]
    fn only_a_wider_range_counts() {
        let ssh = |ranges| format!("network: {{ allowedSources: {{ ssh: [{ranges}] }} }}");
        assert_eq!(
            details(&ssh("10.0.0.0/8"), ""),
            ["network.allowedSources.ssh opens SSH to every address (0.0.0.0/0)"]
        );
        assert_eq!(details("", &ssh("10.0.0.0/8")), [""; 0]);
        assert_eq!(details(&ssh("10.0.0.0/9, 10.128.0.0/9"), &ssh("10.0.0.0/8")), [""; 0]);
    }

    #[test]
    fn a_protection_counts_only_when_it_goes() {
        let (private, protected) = ("network: { internalLoadBalancer: true }", "deletionProtection: true");
        assert_eq!(details(protected, ""), ["deletionProtection is turned off"]);
        assert_eq!(
            details(private, ""),
            ["network.internalLoadBalancer gives the API and SSH a public address"]
        );
        assert_eq!(details("", &format!("{private}\n{protected}")), [""; 0]);
        assert_eq!(details("", "deletionProtection: false"), [""; 0]);
    }

    #[test]
    fn a_new_key_counts_and_a_new_comment_does_not() {
        let key = |comment| {
            let key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8g";
            format!("ssh: {{ publicKeys: [{key} {comment}] }}")
        };
        assert_eq!(
            details("", &key("ada")),
            ["ssh.publicKeys adds ssh-ed25519 …GxwdHh8g ada, which gets root on the nodes"]
        );
        assert_eq!(details(&key("ada"), &key("laptop")), [""; 0]);
    }
}
