//! AWS's rules for names, tags and sizes, checked before anything runs.
//!
//! With a name of at most 32 characters, the longest derived name has 64, where EC2 and Auto
//! Scaling allow 128 or more. The templates cut the name for load balancing, which allows 32.

use cctl_config::{Config, Violation};

use super::disk_key::KeyArn;
use super::profile::settings;
use crate::groups::TagSet;
use crate::limits::{Violations, only};
use crate::{Error, Result};

/// A role's name has 64 characters, and the templates add `-UID-control-plane`.
const MAX_PREFIX: usize = 64 - "-01234567-control-plane".len();

/// A resource takes 50 tags, and the templates set up to 10.
const MAX_TAGS: usize = 40;

/// A security group takes 60 inbound rules by default, and each zone's NAT address needs one.
const MAX_SOURCE_RANGES: usize = 60 - 8;

const REGION_HINT: &str = "use a region's code, such as eu-central-1";

pub(super) fn check(config: &Config) -> Vec<Violation> {
    let aws = settings(config);
    let mut violations = Violations::default();

    let first_word = config.name.split('-').next().unwrap_or_default();
    violations.require(
        first_word != "internal",
        &["name"],
        "a load balancer's name cannot start with `internal-`",
        "start the name with another word",
    );
    violations.require(
        first_word != "sg",
        &["name"],
        "a security group's name cannot start with `sg-`",
        "start the name with another word",
    );
    for (key, value) in [("permissionsBoundary", &aws.permissions_boundary), ("iamPath", &aws.iam_path)] {
        violations.require(
            value.is_none() || aws.instance_profiles.is_none(),
            &["provider", "aws", key],
            "this is for the roles of `cctl iam create`, and `instanceProfiles` names others",
            "remove one of the two keys",
        );
    }
    violations.require(
        is_region(&aws.region),
        &["provider", "aws", "region"],
        "this is not an AWS region",
        REGION_HINT,
    );
    if let Some(key) = aws.disk_encryption_key.as_deref().map(KeyArn::parse) {
        let path = ["provider", "aws", "diskEncryptionKey"];
        violations.require(
            key.is_some(),
            &path,
            "this is not a KMS key's ARN",
            "use the `Arn` that `aws kms describe-key` prints, and not an id or an alias",
        );
        violations.require(
            key.is_none_or(|key| key.region == aws.region),
            &path,
            "EBS cannot use a key of another region",
            format!("name a key in {}", aws.region),
        );
    }
    let hint = "use an id such as ami-0123456789abcdef0";
    violations.require_images(
        config,
        aws.image.as_deref(),
        |id| is_id("ami", id),
        "this is not an AMI id",
        hint,
    );
    if let Some(existing) = &config.network.existing {
        let hint = "use an id such as vpc-0123456789abcdef0";
        violations.require(
            is_id("vpc", &existing.id),
            &["network", "existing", "id"],
            "this is not a VPC's id",
            hint,
        );
        for (key, subnets) in [("subnets", &existing.subnets), ("publicSubnets", &existing.public_subnets)] {
            for (index, id) in subnets.iter().enumerate() {
                let (path, hint) = (
                    ["network", "existing", key, &index.to_string()],
                    "use an id such as subnet-0123456789abcdef0",
                );
                violations.require(is_id("subnet", id), &path, "this is not a subnet's id", hint);
                violations.require(
                    !subnets[..index].contains(id),
                    &path,
                    "this subnet is listed twice",
                    "remove one of the two",
                );
            }
        }
        violations.require(
            existing.public_subnets.is_empty() || !config.network.internal_load_balancer,
            &["network", "existing", "publicSubnets"],
            "an internal load balancer is in the nodes' subnets",
            "remove `publicSubnets` or `internalLoadBalancer`",
        );
    }
    for (key, name) in aws
        .instance_profiles
        .iter()
        .flat_map(|named| [("controlPlane", &named.control_plane), ("worker", &named.worker)])
    {
        let path = ["provider", "aws", "instanceProfiles", key];
        violations.require(
            is_iam_name(name, 128),
            &path,
            "this is not an instance profile's name",
            "use the name, not the ARN",
        );
    }

    for (key, group) in &config.node_groups {
        let is_type = |name: &String| {
            name.contains('.') && only(name, 3..=40, |c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-'))
        };
        violations.require(
            group.types().iter().all(is_type),
            &["nodeGroups", key, group.type_key()],
            "this is not an EC2 instance type",
            "use a type such as m6a.large",
        );
        let is_disk = group.disk_type.as_deref().is_none_or(|disk| ["gp3", "gp2"].contains(&disk));
        violations.require(
            is_disk,
            &["nodeGroups", key, "diskType"],
            "cctl does not support this disk type",
            "use one of: gp3, gp2",
        );
        for (index, zone) in group.zones.iter().enumerate().filter(|_| is_region(&aws.region)) {
            let (message, hint) = (
                format!("this is not an availability zone of {}", aws.region),
                format!("use a zone such as {}a", aws.region),
            );
            violations.require(
                is_zone_of(zone, &aws.region),
                &["nodeGroups", key, "zones", &index.to_string()],
                &message,
                &hint,
            );
        }
    }

    let (size, sources) = (config.network.cidr_or_default().prefix_len(), &config.network.allowed_sources);
    violations.require(
        (16..=20).contains(&size),
        &["network", "cidr"],
        "this range cannot be divided into the cluster's subnets",
        "use a size from /16 to /20",
    );
    let hint = format!("list at most {MAX_SOURCE_RANGES} for the API and SSH together");
    violations.require(
        sources.api.len() + sources.ssh.len() <= MAX_SOURCE_RANGES,
        &["network", "allowedSources"],
        "a security group cannot hold this many ranges",
        &hint,
    );

    TagSet::all(config).for_each(|tags| check_tags(&tags, &mut violations));
    violations.into()
}

fn check_tags(tags: &TagSet, violations: &mut Violations) {
    violations.require(
        tags.count() <= MAX_TAGS,
        &tags.path,
        "there are too many tags",
        format!("use at most {MAX_TAGS}"),
    );
    let mut seen = std::collections::BTreeSet::from_iter(tags.inherited.iter().map(|key| key.to_lowercase()));
    for (key, value) in tags.own {
        let lower = key.to_lowercase();
        let reserved = lower == "name"
            || ["aws:", "cctl:", "kubernetes.io/", "k8s.io/cluster-autoscaler/enabled"]
                .iter()
                .any(|start| lower.starts_with(start));
        violations.require(
            !reserved,
            &tags.path_of(key),
            "this tag is reserved",
            "use a key other than Name, aws:…, cctl:… and kubernetes.io/…",
        );
        // Load balancing and IAM allow fewer characters than EC2.
        let allowed = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
        let hint = "use letters, digits, spaces and _.:/=+-@, up to 128 in a key and 256 in a value";
        violations.require(
            only(key, 1..=128, allowed) && only(value, 0..=256, allowed),
            &tags.path_of(key),
            "not every AWS service takes this tag",
            hint,
        );
        violations.require(
            seen.insert(lower),
            &tags.path_of(key),
            "IAM cannot tell this key from another that differs only in case",
            "remove one of the two",
        );
    }
}

pub(super) fn check_iam(region: &str, prefix: &str) -> Result<()> {
    if !is_region(region) {
        return Err(Error::invalid_input(format!("--region {region:?} is not an AWS region"), REGION_HINT));
    }
    if !is_iam_name(prefix, MAX_PREFIX) {
        let hint = format!("use 1 to {MAX_PREFIX} letters, digits and +=,.@_- characters");
        return Err(Error::invalid_input(format!("--prefix {prefix:?} cannot start a role's name"), hint));
    }
    Ok(())
}

/// Local and Wavelength zones have longer names, and lack NAT gateways or load balancers.
pub(super) fn is_zone_of(zone: &str, region: &str) -> bool {
    zone.strip_prefix(region).is_some_and(|letter| only(letter, 1..=1, |c| matches!(c, 'a'..='h')))
}

fn is_region(region: &str) -> bool {
    match region.split('-').collect::<Vec<_>>().as_slice() {
        [words @ .., number] if (2..=3).contains(&words.len()) => {
            only(number, 1..=2, |c| c.is_ascii_digit())
                && words.iter().all(|word| only(word, 2..=12, |c| c.is_ascii_lowercase()))
        }
        _ => false,
    }
}

pub(super) fn is_iam_name(name: &str, longest: usize) -> bool {
    only(name, 1..=longest, |c| c.is_ascii_alphanumeric() || "+=,.@_-".contains(c))
}

pub(super) fn is_id(kind: &str, id: &str) -> bool {
    id.split_once('-').is_some_and(|(own, digits)| {
        own == kind && only(digits, 8..=17, |c| matches!(c, '0'..='9' | 'a'..='f'))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const VALID: &str = "
version: v1
name: demo
provider: { aws: { region: us-gov-west-1, image: ami-785db401 } }
nodeGroups: { cp: { role: control-plane, count: 1, instanceType: m6a.large, zones: [us-gov-west-1a] } }
tags: { team: Grüße 1+1 }
";

    #[test]
    fn each_limit_is_refused_alone() {
        assert!(cctl_config::parse(VALID.as_bytes(), &check).is_ok());
        for (old, new, message) in [
            ("demo", "internal-demo", "load balancer's name"),
            ("demo", "sg", "security group's name"),
            ("west-1,", "west-1a,", "not an AWS region"),
            ("ami-785db401", "ubuntu", "not an AMI id"),
            ("image:", "diskEncryptionKey: alias/disks, image:", "not a KMS key's ARN"),
            (
                "image:",
                "diskEncryptionKey: 'arn:aws-us-gov:kms:us-gov-west-1:123456789012:alias/a', image:",
                "not a KMS key's ARN",
            ),
            (
                "image:",
                "diskEncryptionKey: 'arn:aws-us-gov:kms:us-gov-east-1:123456789012:key/1', image:",
                "another region",
            ),
            ("m6a.large", "large", "not an EC2 instance type"),
            ("count: 1", "count: 1, diskType: io2", "disk type"),
            ("[us-gov-west-1a]", "[us-east-1a]", "not an availability zone of us-gov-west-1"),
            ("tags:", "network: { cidr: 10.0.0.0/24 }\ntags:", "cannot be divided"),
            ("count: 1", "count: 1, image: ubuntu", "not an AMI id"),
            (
                "tags:",
                "network: { internalLoadBalancer: true, existing: { id: main, subnets: [subnet-01234567] } }\ntags:",
                "not a VPC's id",
            ),
            (
                "tags:",
                "network: { existing: { id: vpc-01234567, subnets: [a], publicSubnets: [subnet-01234567] } }\ntags:",
                "not a subnet's id",
            ),
            ("team", "'cctl:uid'", "reserved"),
            ("1+1", "1&1", "not every AWS service"),
            ("team", "Team: a, team", "differs only in case"),
        ] {
            let problems = cctl_config::parse(VALID.replace(old, new).as_bytes(), &check).unwrap_err();
            assert!(problems.len() == 1 && problems[0].message.contains(message), "{new}: {problems:?}");
        }
    }

    #[test]
    fn the_longest_prefix_fills_a_roles_name() {
        assert!(check_iam("eu-west-1", &"p".repeat(41)).is_ok());
        assert!(check_iam("eu-west-1", &"p".repeat(42)).is_err());
        assert!(check_iam("eu-west-1", "a b").is_err());
    }
}
