//! The fixed facts of AWS, and its keys in the config.

use cctl_config::provider::aws as keys;
use cctl_config::{Config, Provider};

use super::advice;
use crate::{Adoption, Feature, Profile, Setting, Tags, Unread, UserData};

pub(super) const PROFILE: Profile = Profile {
    name: "aws",
    features: &[
        Feature::InstanceTypes,
        Feature::CloudAddons,
        Feature::WorkloadIdentity,
        Feature::DiskTypes,
        Feature::Zones,
        Feature::Autoscaling,
        Feature::GrowthByZone,
        Feature::Spot,
        Feature::SeveralTypes,
        Feature::OnDemandBase,
        Feature::Gpus,
        Feature::GroupIdentity,
        Feature::SecurityGroups,
        Feature::GroupTags,
        Feature::DiskPerformance,
        Feature::Subnets,
        Feature::Dns,
        Feature::ZonalNatGateways,
        Feature::PublicSubnets,
    ],
    region: Setting {
        key: "region",
        variables: &["AWS_REGION", "AWS_DEFAULT_REGION"],
        example: "us-east-1",
        is_required: true,
    },
    scope: None,
    user_data: UserData { limit: 16 * 1024, own: 0 },
    node_settings: &["disk_encryption_key", "enable_snp"],
    advice: advice::ADVICE,
    login_signs: &["AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "~/.aws"],
    tags: Tags {
        attributes: &["tags", "tag", "permissions_boundary"],
        own_keys: &["k8s.io/cluster-autoscaler/*"],
    },
    adoption: Adoption {
        made_again: &[
            "aws_iam_role_policy.groups[",
            "aws_lb_target_group_attachment.",
            "aws_s3_bucket_policy.issuer[",
            "aws_s3_bucket_public_access_block.issuer[",
            "aws_s3_object.issuer[",
            "time_sleep.",
        ],
        unread: &[
            Unread::Attribute("force_delete"),
            Unread::Attribute("force_delete_warm_pool"),
            Unread::Attribute("force_destroy"),
            Unread::Attribute("force_detach_policies"),
            Unread::Number("from_port", -1),
            Unread::Attribute("ignore_failed_scaling_activities"),
            Unread::Attribute("revoke_rules_on_delete"),
            Unread::Number("to_port", -1),
            Unread::Attribute("user_data_replace_on_change"),
            Unread::Attribute("wait_for_capacity_timeout"),
        ],
    },
};

pub(super) fn settings(config: &Config) -> &keys::Aws {
    let Provider::Aws(settings) = &config.provider else {
        unreachable!("a target gets only its own configs")
    };
    settings
}
