//! From an existing variables file to a config.

use cctl_config::{Autoscaling, Aws, Config, InstanceProfiles, NodeGroup, Provider};
use cctl_engine::tfvars::Variables;

use super::variables::ClusterVariables;
use crate::{Imported, Result};

const UNKNOWN: &str = "cctl has no such setting";
const DECIDED: &str = "cctl decides this when it creates the cluster";

pub(super) fn to_config(file: &Variables) -> Result<Imported> {
    let (variables, unknown): (ClusterVariables, _) = file.read()?;
    let mut left_out: Vec<_> = unknown.into_iter().map(|key| (key, UNKNOWN)).collect();
    let mut leave_out =
        |key: &str, is_set: bool, reason| left_out.extend(is_set.then(|| (key.to_owned(), reason)));
    leave_out("uid", variables.uid.is_some(), DECIDED);
    leave_out("account_id", variables.account_id.is_some(), DECIDED);
    leave_out("network_zones", variables.network_zones.is_some(), DECIDED);
    leave_out("root_device_name", variables.root_device_name.is_some(), DECIDED);
    leave_out("control_plane_nodes", variables.control_plane_nodes.is_some(), DECIDED);

    let instance_profiles =
        match (variables.iam_instance_profile_control_plane, variables.iam_instance_profile_worker_nodes) {
            (Some(control_plane), Some(worker)) => Some(InstanceProfiles { control_plane, worker }),
            (control_plane, worker) => {
                leave_out(
                    "iam_instance_profile_control_plane",
                    control_plane.is_some(),
                    "the workers' profile is missing",
                );
                leave_out(
                    "iam_instance_profile_worker_nodes",
                    worker.is_some(),
                    "the control plane's profile is missing",
                );
                None
            }
        };
    let aws = Aws {
        region: variables.region,
        image: variables.ami,
        instance_profiles,
        enable_snp: variables.enable_snp.unwrap_or_default(),
    };
    let mut config = Config::new(&variables.name, Provider::Aws(aws));
    config.description = variables.description.unwrap_or_default();
    config.debug = variables.debug.unwrap_or_default();
    config.tags = variables.tags.unwrap_or_default();
    config.ssh.public_keys = variables.ssh_public_keys.unwrap_or_default();
    let network = &mut config.network;
    network.custom_endpoint = variables.custom_endpoint.filter(|endpoint| !endpoint.is_empty());
    network.internal_load_balancer = variables.internal_load_balancer.unwrap_or_default();
    network.cidr = variables.cidr.unwrap_or(network.cidr);
    let sources = &mut network.allowed_sources;
    sources.api = variables.api_source_ranges.unwrap_or_else(|| sources.api.clone());
    sources.ssh = variables.ssh_source_ranges.unwrap_or_else(|| sources.ssh.clone());

    for (key, group) in variables.node_groups {
        leave_out(&format!("node_groups.{key}.id"), group.id.is_some(), DECIDED);
        let zone = group.zone.filter(|zone| !zone.is_empty()).or(variables.zone.clone());
        let group = NodeGroup {
            role: group.role,
            count: group.initial_count,
            instance_type: group.instance_type,
            disk_size: group.disk_size,
            disk_type: group.disk_type,
            zones: group
                .zones
                .filter(|zones| !zones.is_empty())
                .unwrap_or_else(|| zone.into_iter().collect()),
            autoscaling: group.autoscaling.map(|bounds| Autoscaling { min: bounds.min, max: bounds.max }),
        };
        config.node_groups.insert(key, group);
    }
    let is_used = |zone: &String| config.node_groups.values().any(|group| group.zones.contains(zone));
    leave_out("zone", variables.zone.is_some_and(|zone| !is_used(&zone)), "no node group is in it");
    Ok(Imported { config, left_out })
}

#[cfg(test)]
mod tests {
    use cctl_engine::tfvars;

    use super::*;
    use crate::Target;

    #[test]
    fn every_setting_survives_the_way_through_variables_and_yaml() {
        let text = "
version: v1
name: demo
description: \"${a} 5%${b}: \\\"no\\\" # \\u0085\\u007f\\ufffd\\n\"
provider: { aws: { region: eu-west-1, image: ami-01234567, enableSnp: true, instanceProfiles: { controlPlane: a, worker: b } } }
nodeGroups:
  'null': { role: control-plane, count: 3, instanceType: a.b, diskSize: 9, diskType: gp2, zones: [eu-west-1a, eu-west-1b] }
  work: { role: worker, count: 1, instanceType: c.d, diskType: gp3, zones: [eu-west-1c], autoscaling: { min: 0, max: 2 } }
network: { cidr: 10.1.0.0/20, allowedSources: { api: [192.0.2.0/24], ssh: [] }, internalLoadBalancer: true, customEndpoint: a.example }
tags: { a b: '1.10', empty: '' }
debug: true";
        let config = cctl_config::parse(text.as_bytes(), &crate::check).unwrap();
        let identities = super::super::Aws.named_identities(&config);
        let written =
            tfvars::to_string(&ClusterVariables::from_config(&config, identities.as_ref())).unwrap();

        let imported = to_config(&Variables::parse(written.as_bytes()).unwrap()).unwrap();

        assert_eq!(imported.left_out, []);
        assert_eq!(cctl_config::parse(imported.config.to_yaml().as_bytes(), &crate::check), Ok(config));
    }
}
