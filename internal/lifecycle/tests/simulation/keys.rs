//! The control plane's keys, and all that depends on them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use async_trait::async_trait;
use cctl_cloud::NodeId;
use cctl_kubernetes::keys::KeyKind::{self, Encryption, Signing};
use cctl_kubernetes::keys::{Key, Keyring};
use cctl_lifecycle::Result;
use cctl_lifecycle::exec::KeyRotation;

use crate::cluster::{Connection, address, is_reachable};
use crate::invariants::check_quorum_without;
use crate::process::Exposure;
use crate::world::World;

pub struct KeyState {
    nodes: BTreeMap<Ipv4Addr, NodeKeys>,
    /// The keys of the Secrets in etcd, and those of the pods' tokens, by kind.
    in_use: [Vec<Key>; 2],
    /// The key of a token in a Secret.
    stored_token: Key,
    /// The cloud's copy, in a cluster with workload identity.
    pub published: Option<Vec<Key>>,
    /// The time that has passed besides the world's, which ends within a day.
    skipped: u64,
    made: u32,
}

/// Each array is by kind.
#[derive(Clone)]
pub struct NodeKeys {
    pub files: [Vec<Key>; 2],
    /// What its API server has read.
    pub loaded: [Vec<Key>; 2],
    is_restart_due: bool,
    written: [u64; 2],
}

pub fn first_key() -> Key {
    Key { generation: 0, secret: String::new() }
}

impl Default for KeyState {
    fn default() -> Self {
        let (nodes, published, skipped, made) = Default::default();
        Self {
            nodes,
            in_use: [vec![first_key()], vec![first_key()]],
            stored_token: first_key(),
            published,
            skipped,
            made,
        }
    }
}

pub fn members(world: &World) -> Vec<NodeKeys> {
    let members = world.etcd.iter().filter(|member| world.machines.contains_key(member));
    members.map(|member| world.keys.nodes[member].clone()).collect()
}

/// Any member may be the one that is asked.
pub fn copy_to_new_member(world: &mut World, address: Ipv4Addr) {
    let members = members(world);
    let source = members.get(world.started as usize % members.len().max(1));
    let files = source.map_or_else(|| [vec![first_key()], vec![first_key()]], |source| source.files.clone());
    let written = [world.now + world.keys.skipped; 2];
    world
        .keys
        .nodes
        .insert(address, NodeKeys { loaded: files.clone(), files, is_restart_due: false, written });
}

pub fn publish(world: &mut World) {
    world.keys.published = members(world).pop().map(|member| member.loaded[Signing as usize].clone());
    check(world);
}

/// The kubelets renew all tokens meanwhile.
pub fn let_a_day_pass(world: &mut World) {
    world.keys.skipped += 25 * 3600;
    renew(world, Signing);
}

fn renew(world: &mut World, kind: KeyKind) {
    world.keys.in_use[kind as usize].clear();
    check(world);
}

/// Each API server stores Secrets and signs tokens all the time, and may restart with its files at any moment.
fn check(world: &mut World) {
    let members = members(world);
    for kind in [Encryption, Signing] {
        let mut readers = Vec::from_iter(
            members.iter().flat_map(|own| [&own.files, &own.loaded]).map(|own| &own[kind as usize]),
        );
        let keys = &mut world.keys;
        for writer in &readers {
            if !keys.in_use[kind as usize].contains(&writer[0]) {
                keys.in_use[kind as usize].push(writer[0].clone());
            }
        }
        let mut needed = keys.in_use[kind as usize].clone();
        if kind == Signing {
            needed.push(keys.stored_token.clone());
            readers.extend(&keys.published);
        }
        let holds = readers.iter().all(|reader| needed.iter().all(|key| reader.contains(key)));
        world.require(holds, "every key in use is accepted everywhere", format_args!("the {kind} key"));
    }
}

#[async_trait(?Send)]
impl KeyRotation for Connection<'_> {
    async fn keyring(&self, node: &NodeId, kind: KeyKind) -> Result<Keyring> {
        self.until("SSH", |world| is_reachable(world, node)).await?;
        let world = self.process.world();
        let own = &world.keys.nodes[&address(&world, node)];
        let age = Duration::from_secs(world.now + world.keys.skipped - own.written[kind as usize]);
        Ok(Keyring { keys: own.files[kind as usize].clone(), is_loaded: !own.is_restart_due, age })
    }

    async fn new_key(&self, _: &NodeId, _: KeyKind, generation: u32) -> Result<Key> {
        let mut world = self.process.world();
        world.keys.made += 1;
        Ok(Key { generation, secret: world.keys.made.to_string() })
    }

    /// A kill can come between the files and the restart. The model restarts the whole machine.
    async fn install_keys(&self, node: &NodeId, kind: KeyKind, keys: &[Key]) -> Result<()> {
        let address = address(&self.process.world(), node);
        let write = |world: &mut World, _| {
            let (now, own) = (world.now + world.keys.skipped, world.keys.nodes.get_mut(&address).unwrap());
            (own.files[kind as usize], own.written[kind as usize], own.is_restart_due) =
                (keys.to_vec(), now, true);
            check(world);
            Ok(())
        };
        self.process.change(Exposure::KillOnly, write).await?;
        let restart = |world: &mut World, _| {
            crate::upkeep::check_no_node_is_at_work(world);
            check_quorum_without(world, &address, false);
            let own = world.keys.nodes.get_mut(&address).unwrap();
            (own.loaded, own.is_restart_due) = (own.files.clone(), false);
            world.boot(&address);
            Ok(())
        };
        self.process.change(Exposure::Anything, restart).await
    }

    async fn reencrypt_secrets(&self, _: u32) -> Result<()> {
        self.change(|world| renew(world, Encryption)).await
    }

    async fn token_secrets(&self) -> Result<Vec<String>> {
        self.until("the API", |world| world.is_api_up()).await.map(|()| vec!["apps/token".into()])
    }

    async fn reissue_token_secrets(&self) -> Result<()> {
        self.change(|world| world.keys.stored_token = members(world)[0].loaded[Signing as usize][0].clone())
            .await
    }

    async fn refresh_pod_tokens(&self) -> Result<Vec<String>> {
        self.change(|world| renew(world, Signing)).await.map(|()| Vec::new())
    }
}
