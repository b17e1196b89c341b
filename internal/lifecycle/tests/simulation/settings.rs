//! What nodes and add-ons do with settings, and what must hold of those. It shares no code with the planner.

use std::net::Ipv4Addr;
use std::sync::Arc;

use cctl_config::{Config, Kubeadm, Role};
use cctl_kubernetes::settings::{Scope, Settings};
use cctl_kubernetes::{Delivery, Trouble};
use cctl_lifecycle::{Addressee, Recipient};

use crate::invariants::check_quorum_without;
use crate::world::{Machine, World};

pub const BAD_API_SERVER: &str = "apiServer: { extraArgs: [{ name: no-such-flag, value: x }] }";
pub const BAD_KUBE_PROXY: &str = "mode: none";

fn stops_api_server(kubeadm: &Kubeadm) -> bool {
    kubeadm.cluster_configuration.as_deref() == Some(BAD_API_SERVER)
}

fn stops_kube_proxy(kubeadm: &Kubeadm) -> bool {
    kubeadm.kube_proxy_configuration.as_deref() == Some(BAD_KUBE_PROXY)
}

pub fn is_bad(kubeadm: &Kubeadm) -> bool {
    stops_api_server(kubeadm) || stops_kube_proxy(kubeadm)
}

pub fn publish(world: &mut World, settings: &Settings, includes_kubeadm: bool) {
    crate::backups::check_is_detached(world);
    let is_good = !is_bad(&settings.components.kubeadm);
    world.require(is_good, "the cluster never stores bad settings", format_args!("they are published"));
    world.published = Some(Arc::new(settings.clone()));
    if includes_kubeadm {
        world.kubeadm_config = world.published.clone();
    }
}

/// Its static pods come from kubeadm's ConfigMap, and the files that they name from cctl.
pub fn give_to_new_member(world: &mut World, address: Ipv4Addr, accepted: &Option<Arc<Settings>>) {
    let [given, stored] =
        [accepted, &world.kubeadm_config].map(|own| own.as_ref().map(|own| &own.components));
    let fits = given == stored && given.is_some_and(|given| !is_bad(&given.kubeadm));
    world.require(
        fits,
        "a late node starts well",
        format_args!("{address} gets other settings than kubeadm has"),
    );
    let machine = world.machines.get_mut(&address).unwrap();
    (machine.host_settings, machine.component_settings) = (accepted.clone(), accepted.clone());
}

/// The nodes whose kubelets have no certificate from the cluster's CA.
pub fn self_signed(world: &World) -> impl Iterator<Item = &Machine> {
    let has_one = |own: &Arc<Settings>| own.components.has_serving_certificates;
    let nodes = world.machines.values().filter(|machine| machine.has_registered);
    nodes.filter(move |machine| !machine.component_settings.as_ref().is_some_and(has_one))
}

pub fn admits_any(world: &World, address: Ipv4Addr, keys: &[String]) -> bool {
    let own = world.machines[&address].host_settings.as_ref();
    own.is_some_and(|own| keys.iter().any(|key| own.host.ssh_keys.contains(key)))
}

/// A node finishes or undoes its work by itself, so a kill cannot cut this short.
pub fn deliver(world: &mut World, scope: Scope, to: &Addressee, settings: &Arc<Settings>) -> Delivery {
    let kubeadm = &settings.components.kubeadm;
    let rejected = || {
        Delivery::Rejected(Trouble { subject: to.name.clone(), reason: "it crashes".into(), log: Vec::new() })
    };
    let address = match &to.recipient {
        Recipient::ControlPlane(node) => world.outputs[node].address,
        Recipient::Worker { address, .. } => *address,
        Recipient::Cluster if scope == Scope::Dns => return Delivery::Applied,
        Recipient::Cluster if stops_kube_proxy(kubeadm) => return rejected(),
        Recipient::Cluster => {
            world.kube_proxy = Some(settings.clone());
            return Delivery::Applied;
        }
    };
    let Some(mut machine) = world.machines.get(&address).filter(|machine| world.is_running(machine)).cloned()
    else {
        return Delivery::Missed("no answer".into());
    };
    if scope == Scope::Hosts {
        let (old, new) = (machine.host_settings.replace(settings.clone()), &settings.host.ssh_keys);
        let loses_key = machine.has_registered && old.is_some_and(|old| !old.host.ssh_keys.is_subset(new));
        let is_safe = !loses_key || world.proven_keys.iter().any(|key| new.contains(key));
        world.require(
            is_safe,
            "a key goes only after a remaining one has logged in",
            format_args!("on {machine}"),
        );
    } else if !machine.has_registered {
        return Delivery::Missed("it has not joined".into());
    } else {
        if machine.role == Role::ControlPlane {
            crate::upkeep::check_no_node_is_at_work(world);
            check_quorum_without(world, &address, false);
            let keeps_api = world.etcd.len() == 1
                || world.etcd.iter().any(|other| *other != address && world.serves_api(other));
            world.require(keeps_api, "the API stays up", format_args!("{machine} restarts its server"));
            let keeps_logs = !settings.components.verifies_kubelets || self_signed(world).next().is_none();
            world.require(keeps_logs, "logs and exec never break", format_args!("{machine} checks kubelets"));
            if stops_api_server(kubeadm) {
                return rejected();
            }
        }
        machine.component_settings = Some(settings.clone());
    }
    world.machines.insert(address, machine);
    Delivery::Applied
}

/// All that differs from the config.
pub fn differences(world: &World, config: &Config) -> Vec<String> {
    let wanted = config.kubernetes.as_ref().unwrap();
    let group_ids = &world.entries.record.cluster_record().unwrap().pins.group_ids;
    let has_host = |own: &Arc<Settings>| {
        own.host.ssh_keys.iter().eq(&config.ssh.public_keys)
            && own.host.image_mirrors == wanted.mirrors.images
    };
    let has_flags = |own: &Arc<Settings>| {
        own.components.kubeadm.cluster_configuration == wanted.kubeadm.cluster_configuration
    };
    let has_kubelet = |own: &Arc<Settings>, group: &String| {
        let of_group = group_ids.get(group).and_then(|id| own.components.group_kubelets.get(id));
        let configured =
            config.node_groups.get(group).map(|group| &group.kubelet).filter(|own| !own.is_empty());
        own.components.kubelet == wanted.kubelet && of_group == configured
    };
    let is_whole =
        |own: &Arc<Settings>| has_host(own) && config.node_groups.keys().all(|group| has_kubelet(own, group));
    let has_proxy = |own: &Arc<Settings>| {
        own.components.kubeadm.kube_proxy_configuration == wanted.kubeadm.kube_proxy_configuration
    };
    let mut checks = vec![
        ("kubeadm's ConfigMap".to_owned(), world.kubeadm_config.as_ref().is_some_and(has_flags)),
        ("the workers' ConfigMap".to_owned(), world.published.as_ref().is_some_and(is_whole)),
        ("kube-proxy".to_owned(), world.kube_proxy.as_ref().is_some_and(has_proxy)),
    ];
    for machine in world.machines.values() {
        let has_components = |own: &Arc<Settings>| {
            has_kubelet(own, &machine.group) && (machine.role == Role::Worker || has_flags(own))
        };
        let fits = machine.host_settings.as_ref().is_some_and(has_host)
            && machine.component_settings.as_ref().is_some_and(has_components);
        checks.push((machine.to_string(), fits));
    }
    checks
        .into_iter()
        .filter(|(_, fits)| !fits)
        .map(|(subject, _)| format!("{subject}: it has other settings"))
        .collect()
}
