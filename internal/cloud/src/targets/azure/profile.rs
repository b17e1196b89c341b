//! The fixed facts of Azure, and its keys in the config.

use cctl_config::provider::azure as keys;
use cctl_config::{Config, Provider};

use super::advice;
use crate::{Adoption, Feature, Profile, Setting, Tags, Unread, UserData};

pub(super) const PROFILE: Profile = Profile {
    name: "azure",
    features: &[
        Feature::InstanceTypes,
        Feature::CloudAddons,
        Feature::WorkloadIdentity,
        Feature::DiskTypes,
        Feature::Zones,
        Feature::Autoscaling,
        Feature::Spot,
        Feature::Gpus,
        Feature::GroupIdentity,
        Feature::SecurityGroups,
        Feature::GroupTags,
        Feature::Subnets,
        Feature::Dns,
        Feature::IamResourceGroup,
    ],
    region: Setting {
        key: "region",
        variables: &["AZURE_DEFAULTS_LOCATION"],
        example: "swedencentral",
        is_required: true,
    },
    scope: Some(Setting {
        key: "subscription",
        variables: &["ARM_SUBSCRIPTION_ID"],
        example: "00000000-0000-0000-0000-000000000000",
        is_required: false,
    }),
    // The control plane has a boot command.
    user_data: UserData { limit: 65_535, own: 400 },
    node_settings: &["confidential_vm", "disk_encryption_set", "secure_boot"],
    advice: advice::ADVICE,
    login_signs: &["ARM_CLIENT_ID", "ARM_SUBSCRIPTION_ID", "~/.azure"],
    tags: Tags { attributes: &["tags"], own_keys: &["cctl:gpu", "cluster-autoscaler-*", "min", "max"] },
    adoption: Adoption { made_again: &["time_sleep."], unread: &[Unread::Attribute("custom_data")] },
};

pub(super) fn settings(config: &Config) -> &keys::Azure {
    let Provider::Azure(settings) = &config.provider else {
        unreachable!("a target gets only its own configs")
    };
    settings
}
