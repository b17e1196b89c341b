//! The rules that a schema cannot state and that hold on every target.

use crate::{Config, Flaw, NodeGroup, RemoteState, Role};

pub(crate) fn check(config: &Config) -> Vec<Flaw> {
    let mut flaws = Vec::new();
    let control_planes = config.node_groups.values().filter(|group| group.role == Role::ControlPlane).count();
    if control_planes != 1 {
        let message = format!("{control_planes} groups have the role `control-plane`");
        flaws.push(Flaw::new(&["nodeGroups"], message, "give that role to exactly one group"));
    }
    for (name, group) in &config.node_groups {
        check_group(name, group, &mut flaws);
    }
    for (index, key) in config.ssh.public_keys.iter().enumerate() {
        if key.trim().contains('\n') || ssh_key::PublicKey::from_openssh(key.trim()).is_err() {
            let hint = "paste the one line of a `.pub` file, which starts like `ssh-ed25519 AAAA`";
            flaws.push(Flaw::new(
                &["ssh", "publicKeys", &index.to_string()],
                "this is not an SSH public key",
                hint,
            ));
        }
    }
    if let Some(RemoteState::Http(http)) = &config.state {
        for (key, url) in [("lockAddress", &http.lock_address), ("unlockAddress", &http.unlock_address)] {
            if url.as_ref().is_some_and(|url| !url.starts_with(&http.address)) {
                let hint =
                    "cctl keeps three states, and derives each one's lock from the part after `address`";
                flaws.push(Flaw::new(
                    &["state", "http", key],
                    format!("`{key}` does not start with `address`"),
                    hint,
                ));
            }
        }
    }
    flaws
}

fn check_group(name: &str, group: &NodeGroup, flaws: &mut Vec<Flaw>) {
    let mut flaw =
        |key, message: String, hint| flaws.push(Flaw::new(&["nodeGroups", name, key], message, hint));
    let count = group.count;
    match (group.role, group.autoscaling) {
        (Role::ControlPlane, Some(_)) => {
            flaw("autoscaling", "the control plane cannot autoscale".into(), "remove `autoscaling`")
        }
        (Role::Worker, Some(bounds)) if !(bounds.min..=bounds.max).contains(&count) => {
            let message = format!(
                "the count of {count} is not between `min` ({}) and `max` ({})",
                bounds.min, bounds.max
            );
            flaw("autoscaling", message, "change the count or the bounds");
        }
        _ => {}
    }
    if group.role == Role::ControlPlane && ![1, 3, 5].contains(&count) {
        flaw(
            "count",
            format!("a control plane cannot have {count} nodes"),
            "use 1, 3 or 5: etcd needs a majority",
        );
    }
    if let Some((_, zone)) =
        group.zones.iter().enumerate().find(|(at, zone)| group.zones[..*at].contains(zone))
    {
        flaw("zones", format!("the zone `{}` is listed twice", zone.escape_debug()), "remove one of the two");
    }
}
