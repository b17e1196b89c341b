//! What the cloud alone tells of a cluster. `cctl attach` rebuilds the record from it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use cctl_config::{Config, Provider, Role};
use cctl_engine::Import;
use ipnet::Ipv4Net;

use crate::{IamOptions, Identity, Image, NodeId};

#[derive(Default)]
pub struct LiveCluster {
    pub nodes: Vec<LiveNodes>,
    /// The host whose port 22 leads to the control plane.
    pub endpoint: Option<String>,
    /// The full name and the options of the IAM stack that the control plane's identity seems to be from.
    pub iam_stack: Option<(String, IamOptions)>,
    /// The SSH keys of the control plane, on a target that shows them and hides the user-data.
    pub public_keys: Vec<String>,
    /// What has no ownership tag, and would lose its settings if it were made again.
    pub imports: Vec<Import>,
    /// As `Pins::network_zones`.
    pub network_zones: BTreeSet<String>,
    /// Those of them that have a NAT gateway.
    pub nat_zones: BTreeSet<String>,
    /// `Pins::cidr` and `Pins::facts`, on a target whose look-up would choose other addresses.
    pub addresses: Option<(Ipv4Net, BTreeMap<String, String>)>,
    /// The config's `provider` as the machines have it, on a target whose plan would not show a difference.
    pub provider: Option<Provider>,
}

/// One machine, or one scaling group. What is `None` is unknown, or does not apply.
pub struct LiveNodes {
    pub role: Role,
    pub group: String,
    /// As `Pins::group_ids` has it.
    pub group_id: String,
    /// A scaling group has none.
    pub index: Option<u32>,
    /// The size of a scaling group.
    pub count: Option<u32>,
    pub zones: Vec<String>,
    pub address: Option<Ipv4Addr>,
    /// It is `named` as in the config only if that name can stand for it.
    pub image: Option<Image>,
    pub instance_type: Option<String>,
    pub vcpus: Option<u32>,
    pub memory: Option<u32>,
    pub disk_size: Option<u32>,
    pub user_data: Option<String>,
    /// Whether a tag says that its nodes are set up for a GPU, on a target that hides the user-data.
    pub has_gpu_tag: bool,
}

impl LiveNodes {
    /// `name` is the cloud's, `NAME-UID-ROLE-ID` with `-INDEX` for a machine. `key` is that of its address in
    /// the templates, `GROUP` or `GROUP-INDEX`.
    pub(crate) fn new(identity: &Identity, name: &str, key: &str) -> Option<Self> {
        let (role, rest) = [Role::ControlPlane, Role::Worker].into_iter().find_map(|role| {
            Some((role, name.strip_prefix(&format!("{}-{role}-", identity.full_name()))?))
        })?;
        let (group_id, group, index) = match NodeId::parse(rest) {
            Some(node) => {
                (node.group().to_owned(), NodeId::parse(key)?.group().to_owned(), Some(node.index()))
            }
            None => (rest.to_owned(), key.to_owned(), None),
        };
        Some(Self {
            role,
            group,
            group_id,
            index,
            count: None,
            zones: Vec::new(),
            address: None,
            image: None,
            instance_type: None,
            vcpus: None,
            memory: None,
            disk_size: None,
            user_data: None,
            has_gpu_tag: false,
        })
    }

    /// Whether its nodes install the driver and the runtime for a GPU.
    pub fn is_set_up_for_gpus(&self) -> bool {
        self.has_gpu_tag || self.user_data.iter().any(|text| text.contains("/usr/local/sbin/cctl-gpu"))
    }

    pub fn node(&self) -> Option<NodeId> {
        Some(NodeId::new(&self.group, self.index?))
    }

    /// The name that the config gives to the image of this group.
    pub fn configured_image<'a>(&self, config: &'a Config) -> Option<&'a str> {
        let own = config.node_groups.get(&self.group).and_then(|group| group.image.as_deref());
        own.or(config.provider.image())
    }

    /// `can_be_named` says whether a name that is not the image's id may have led to it, as a family's does.
    pub(crate) fn set_image(&mut self, config: &Config, image: Image, can_be_named: impl Fn(&str) -> bool) {
        let named = self.configured_image(config).map(|name| match can_be_named(name) {
            true => name.to_owned(),
            false => image.id.clone(),
        });
        self.image = Some(Image { named, ..image });
    }
}
