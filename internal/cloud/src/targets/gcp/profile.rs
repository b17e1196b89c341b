//! The fixed facts of GCP, and its keys in the config.

use cctl_config::provider::gcp as keys;
use cctl_config::{Config, Provider};

use super::advice;
use crate::{Adoption, Feature, Profile, Setting, Tags, Unread, UserData};

pub(super) const PROFILE: Profile = Profile {
    name: "gcp",
    features: &[
        Feature::InstanceTypes,
        Feature::CloudAddons,
        Feature::WorkloadIdentity,
        Feature::DiskTypes,
        Feature::Zones,
        Feature::Autoscaling,
        Feature::Spot,
        Feature::SeveralTypes,
        Feature::Gpus,
        Feature::GroupIdentity,
        Feature::SecurityGroups,
        Feature::GroupTags,
        Feature::DiskPerformance,
        Feature::Subnets,
        Feature::Dns,
        Feature::IamKey,
    ],
    region: Setting {
        key: "region",
        variables: &["GOOGLE_REGION", "GCLOUD_REGION", "CLOUDSDK_COMPUTE_REGION"],
        example: "europe-west1",
        is_required: true,
    },
    scope: Some(Setting {
        key: "project",
        variables: &["GOOGLE_PROJECT", "GOOGLE_CLOUD_PROJECT", "GCLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"],
        example: "my-project",
        is_required: true,
    }),
    // It is one value of the metadata. The control plane has a boot command.
    user_data: UserData { limit: 256 * 1024, own: 200 },
    node_settings: &["cc_technology", "disk_encryption_key", "secure_boot", "service_account_control_plane"],
    advice: advice::ADVICE,
    login_signs: &[
        "GOOGLE_APPLICATION_CREDENTIALS",
        "GOOGLE_CREDENTIALS",
        "GOOGLE_OAUTH_ACCESS_TOKEN",
        "~/.config/gcloud",
    ],
    tags: Tags { attributes: &[], own_keys: &[] },
    adoption: Adoption {
        made_again: &[
            "google_project_iam_member.control_plane",
            "google_project_iam_member.pull_images",
            "google_project_iam_member.volumes",
            "google_service_account_iam_member.",
            "time_sleep.",
        ],
        unread: &[
            Unread::Attribute("allow_stopping_for_update"),
            Unread::Attribute("wait_for_instances"),
            Unread::Attribute("labels"),
            Unread::Attribute("terraform_labels"),
        ],
    },
};

pub(super) fn settings(config: &Config) -> &keys::Gcp {
    let Provider::Gcp(settings) = &config.provider else {
        unreachable!("a target gets only its own configs")
    };
    settings
}
