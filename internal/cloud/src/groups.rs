//! What the targets' checks of a node group's own keys have in common.

use std::collections::BTreeMap;

use cctl_config::{Config, NodeGroup, Role};

use crate::limits::Violations;

/// The message and the hint for a value that a target does not take.
pub(crate) type Fault = Option<(&'static str, &'static str)>;

/// One group's keys, as they are checked.
pub(crate) struct GroupKeys<'a> {
    pub key: &'a str,
    pub group: &'a NodeGroup,
    pub violations: &'a mut Violations,
}

impl GroupKeys<'_> {
    pub fn require(&mut self, holds: bool, field: &str, message: impl Into<String>, hint: impl Into<String>) {
        self.violations.require(holds, &["nodeGroups", self.key, field], message, hint);
    }

    pub fn require_each(&mut self, field: &str, values: &[String], fault: impl Fn(&str) -> Fault) {
        for (index, value) in values.iter().enumerate() {
            if let Some((message, hint)) = fault(value) {
                self.violations.require(
                    false,
                    &["nodeGroups", self.key, field, &index.to_string()],
                    message,
                    hint,
                );
            }
        }
    }

    /// For a key that this target cannot give to a control-plane node that runs.
    pub fn require_worker(&mut self, field: &str, is_set: bool) {
        let holds = !is_set || self.group.role == Role::Worker;
        self.require(holds, field, format!("on this target, only workers can have `{field}`"), "remove it");
    }

    /// For a target whose subnets span all zones.
    pub fn require_one_subnet(&mut self, is_valid: impl Fn(&str) -> bool, hint: &str) {
        let subnets = &self.group.subnets;
        let holds = subnets.len() <= 1 && subnets.iter().all(|subnet| is_valid(subnet));
        self.require(holds, "subnets", "this is not exactly one subnet of `network.existing`", hint);
    }
}

/// The tags under one key of the config.
pub(crate) struct TagSet<'a> {
    pub path: Vec<&'a str>,
    pub own: &'a BTreeMap<String, String>,
    /// The cluster's other tags, which the same resources have.
    pub inherited: Vec<&'a String>,
}

impl<'a> TagSet<'a> {
    /// The cluster's, and those of each group that has some.
    pub fn all(config: &'a Config) -> impl Iterator<Item = Self> {
        let tagged = config.node_groups.iter().filter(|(_, group)| !group.tags.is_empty());
        let of_groups = tagged.map(|(key, group)| Self {
            path: vec!["nodeGroups", key, "tags"],
            own: &group.tags,
            inherited: config.tags.keys().filter(|key| !group.tags.contains_key(*key)).collect(),
        });
        [Self { path: vec!["tags"], own: &config.tags, inherited: Vec::new() }].into_iter().chain(of_groups)
    }

    pub fn count(&self) -> usize {
        self.own.len() + self.inherited.len()
    }

    pub fn path_of(&self, key: &'a str) -> Vec<&'a str> {
        [self.path.as_slice(), &[key]].concat()
    }
}

#[cfg(test)]
mod tests {
    use cctl_config::Config;

    use crate::contract::assert_round_trip;
    use crate::{Image, Pins, Survey, worker_revision};

    const AZURE: &str = "/subscriptions/00000000-0000-0000-0000-000000000000/resourceGroups/g/providers";

    /// `group` has the workers' keys, in which `TYPE` stands for an instance type of the target.
    fn text(target: &str, group: &str) -> String {
        let (provider, size, network) = match target {
            "aws" => (
                "region: eu-west-1",
                "instanceType: a.b, diskType: gp3",
                "vpc-01234567, subnets: [subnet-01234567]",
            ),
            "azure" => (
                "region: westus2",
                "instanceType: Standard_A, diskType: Premium_LRS",
                "AZURE/Microsoft.Network/virtualNetworks/n, subnets: [a]",
            ),
            "gcp" => ("project: my-project, region: us-east1", "instanceType: n2d-a", "shared, subnets: [a]"),
            "openstack" => ("region: one", "instanceType: a", "UUID, subnets: [UUID]"),
            _ => ("", "vcpus: 2, memory: 4096", "default"),
        };
        let is_private = target != "qemu";
        let text = format!(
            "{{ version: v1, name: demo, provider: {{ {target}: {{ {provider} }} }}, kubernetes: {{ version: 1.34.3 }},
               network: {{ existing: {{ id: {network} }}, internalLoadBalancer: {is_private} }},
               nodeGroups: {{ cp: {{ role: control-plane, count: 1, taints: [], {size} }},
                              w: {{ role: worker, count: 1, taints: [], {} }} }} }}",
            group.replace("TYPE", size)
        );
        text.replace("AZURE", AZURE).replace("UUID", "1b08aaf5-5e9c-4d67-9026-5bfce67baf6c")
    }

    fn parse(target: &str, group: &str) -> Result<Config, String> {
        cctl_config::parse(text(target, group).as_bytes(), &crate::check)
            .map_err(|problems| problems.into_iter().map(|problem| problem.message).collect())
    }

    #[test]
    fn every_key_survives_the_way_through_variables_and_yaml() {
        for (target, group) in [
            (
                "aws",
                "spot: true, instanceTypes: [g5.a, g6.a], onDemandBase: 1, gpu: true, diskType: gp3, diskIops: 4000,
                 diskThroughput: 250, subnets: [subnet-76543210], securityGroups: [sg-01234567], tags: { a: b },
                 policies: ['arn:aws:iam::aws:policy/A']",
            ),
            ("aws", "TYPE, identity: own"),
            (
                "azure",
                "TYPE, gpu: true, subnets: [b], policies: [Reader], tags: { a: b },
                 securityGroups: [AZURE/Microsoft.Network/applicationSecurityGroups/s]",
            ),
            ("azure", "TYPE, identity: AZURE/Microsoft.ManagedIdentity/userAssignedIdentities/i"),
            (
                "gcp",
                "spot: true, instanceTypes: [c3-a, c3d-a], diskType: hyperdisk-balanced, diskIops: 4000, diskThroughput: 250,
                 subnets: [b], securityGroups: [web], policies: [roles/viewer], tags: { a: b }",
            ),
            ("gcp", "TYPE, identity: a@p.iam.gserviceaccount.com"),
            ("openstack", "TYPE, gpu: true, subnets: [UUID], securityGroups: [UUID], tags: { a: b }"),
        ] {
            assert_round_trip(&text(target, group));
        }
    }

    #[test]
    fn what_a_target_lacks_or_would_refuse_is_named() {
        for (target, group, message) in [
            (
                "azure",
                "spot: true, instanceTypes: [Standard_A, Standard_B]",
                "azure cannot honour `instanceTypes`",
            ),
            ("azure", "TYPE, diskIops: 4000", "azure cannot honour `diskIops`"),
            ("gcp", "TYPE, spot: true, onDemandBase: 1", "gcp cannot honour `onDemandBase`"),
            ("openstack", "TYPE, policies: [a]", "openstack cannot honour `policies`"),
            ("openstack", "TYPE, diskThroughput: 200", "openstack cannot honour `diskThroughput`"),
            ("qemu", "TYPE, gpu: true", "qemu cannot honour `gpu`"),
            ("qemu", "TYPE, securityGroups: [a]", "qemu cannot honour `securityGroups`"),
            ("qemu", "TYPE, subnets: [a]", "qemu cannot honour `subnets`"),
            ("qemu", "TYPE, tags: { a: b }", "qemu cannot honour `tags`"),
            ("aws", "spot: true, instanceTypes: [a.b, large]", "not an EC2 instance type"),
            ("aws", "instanceType: a.b, diskType: gp2, diskIops: 4000", "only gp3"),
            ("aws", "TYPE, diskIops: 15001", "cannot have this many IOPS"),
            ("aws", "TYPE, diskThroughput: 751", "cannot have this throughput"),
            ("aws", "TYPE, securityGroups: [web]", "not a security group's id"),
            ("aws", "TYPE, subnets: [subnet-76543210], zones: [eu-west-1a]", "decide the zones"),
            ("aws", "TYPE, policies: [admin]", "not a policy's ARN"),
            ("aws", "TYPE, tags: { 'cctl:uid': a }", "reserved"),
            ("azure", "TYPE, policies: [Contributor]", "needs a scope"),
            ("azure", "TYPE, subnets: [b, c]", "not exactly one subnet"),
            (
                "azure",
                "TYPE, securityGroups: [AZURE/Microsoft.Network/networkSecurityGroups/s]",
                "application security",
            ),
            ("gcp", "TYPE, diskType: pd-ssd, diskIops: 4000", "only hyperdisk-balanced"),
            ("gcp", "TYPE, securityGroups: [demo-0a1b2c3d-control-plane]", "control plane's"),
            ("gcp", "spot: true, instanceTypes: [n2-a, n2d-a], autoscaling: { min: 0, max: 2 }", "regional"),
            ("gcp", "TYPE, tags: { Team: a }", "cannot be a label"),
            ("openstack", "TYPE, securityGroups: [default]", "not a security group's id"),
        ] {
            let said = parse(target, group).err().unwrap_or_default();
            assert!(said.contains(message), "{target}, {group}: {said}");
        }
    }

    #[test]
    fn a_key_changes_the_revision_unless_it_is_applied_in_place() {
        let revision = |target, group: &str| {
            let config = parse(target, group).unwrap();
            let images = config.node_groups.keys().map(|key| (key.clone(), Image::new("i", None))).collect();
            worker_revision("w", &config, &Pins::new(&config, Survey::new(&config, images), None), "1.34.3")
        };
        // That of the last release.
        assert_eq!(revision("aws", "TYPE"), "332eaefc74");
        for (target, old, new, rolls) in [
            ("aws", "spot: true, instanceTypes: [a.b, c.d]", "spot: true, instanceTypes: [a.b, e.f]", true),
            ("aws", "TYPE", "TYPE, gpu: true", true),
            ("aws", "TYPE", "TYPE, gpu: false", false),
            ("aws", "TYPE", "TYPE, diskIops: 4000", true),
            ("aws", "TYPE", "TYPE, diskThroughput: 200", true),
            ("aws", "TYPE", "TYPE, identity: own", true),
            ("aws", "TYPE", "TYPE, securityGroups: [sg-01234567]", true),
            ("aws", "TYPE", "TYPE, tags: { a: b }", true),
            ("gcp", "TYPE", "TYPE, policies: [roles/a]", true),
            ("gcp", "TYPE, policies: [roles/a]", "TYPE, policies: [roles/b]", false),
            ("gcp", "TYPE, securityGroups: [a, b]", "TYPE, securityGroups: [b, a]", false),
            ("azure", "TYPE", "TYPE, tags: { a: b }", false),
            ("openstack", "TYPE", "TYPE, securityGroups: [UUID], tags: { a: b }", false),
        ] {
            assert_eq!(revision(target, old) != revision(target, new), rolls, "{target}: {new}");
        }
    }
}
