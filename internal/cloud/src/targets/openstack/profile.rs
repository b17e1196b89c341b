//! The fixed facts of OpenStack, and its keys in the config.

use cctl_config::provider::openstack as keys;
use cctl_config::{Config, Provider};

use super::advice;
use crate::{Adoption, Feature, Profile, Setting, Tags, Unread, UserData};

pub(super) const PROFILE: Profile = Profile {
    name: "openstack",
    features: &[
        Feature::InstanceTypes,
        Feature::CloudAddons,
        Feature::DiskTypes,
        Feature::Zones,
        Feature::Gpus,
        Feature::SecurityGroups,
        Feature::GroupTags,
        Feature::Subnets,
        Feature::Dns,
    ],
    region: Setting {
        key: "region",
        variables: &["OS_REGION_NAME"],
        example: "RegionOne",
        is_required: true,
    },
    scope: Some(Setting { key: "cloud", variables: &["OS_CLOUD"], example: "openstack", is_required: false }),
    // Nova takes 65,535 bytes of base64. Without Octavia, the control plane holds the endpoint.
    user_data: UserData { limit: 65_535 / 4 * 3, own: 1500 },
    node_settings: &[],
    advice: advice::ADVICE,
    login_signs: &["OS_AUTH_URL", "OS_CLOUD"],
    tags: Tags { attributes: &["tags", "metadata"], own_keys: &[] },
    adoption: Adoption {
        made_again: &["openstack_networking_port_secgroup_associate_v2.", "terraform_data."],
        unread: &[
            Unread::Attribute("enable_online_resize"),
            Unread::Attribute("force_delete"),
            Unread::Attribute("stop_before_destroy"),
            Unread::Attribute("tags"),
            Unread::Attribute("timeouts"),
            Unread::Attribute("volume_retype_policy"),
        ],
    },
};

pub(super) fn settings(config: &Config) -> &keys::OpenStack {
    let Provider::OpenStack(settings) = &config.provider else {
        unreachable!("a target gets only its own configs")
    };
    settings
}
