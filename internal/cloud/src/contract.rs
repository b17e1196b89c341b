//! What must hold between each target's code and its templates.

use cctl_config::Role;
use cctl_engine::Address;
use cctl_engine::tfvars::Variables;
use serde_json::Value;

use crate::{ClusterInputs, Place, Purpose, TARGETS, Target};

/// Each block of a kind in a target's root modules: its labels, joined by a dot, and its body.
pub(crate) fn blocks(target: &Target, block: &str, with_iam: bool) -> Vec<(String, String)> {
    let iam = cctl_templates::iam(target.name()).into_iter().filter(|_| with_iam);
    let files = cctl_templates::cluster(target.name()).into_iter().chain(iam);
    let own = files.filter(|(path, _)| !path.starts_with("modules"));
    let text: String = own.map(|(_, file)| format!("\n{}", String::from_utf8(file).unwrap())).collect();
    let start = format!("\n{block} \"");
    let blocks = text.split(&start).skip(1).filter_map(|rest| rest.split("\n}").next()?.split_once("\" {"));
    blocks.map(|(labels, body)| (labels.replace("\" \"", "."), body.to_owned())).collect()
}

pub(crate) fn declared(target: &Target, block: &str, with_iam: bool) -> Vec<String> {
    blocks(target, block, with_iam).into_iter().map(|(labels, _)| labels).collect()
}

fn starter(target: &Target) -> String {
    let profile = target.profile;
    let scope = profile.scope.as_ref().map(|scope| scope.example.to_owned());
    target.config.starter("demo", &Place { region: profile.region.example.to_owned(), scope }, None).to_yaml()
}

#[test]
fn every_resource_has_a_purpose() {
    for target in TARGETS {
        let resources = declared(target, "resource", true);
        assert!(!resources.is_empty(), "{}", target.name());
        for address in resources.into_iter().map(Address::new) {
            assert_ne!(target.resources.part(&address).purpose, Purpose::Other, "{address}");
        }
    }
}

#[test]
fn what_is_replaced_for_a_node_is_declared_and_is_that_nodes() {
    for target in TARGETS {
        let resources = declared(target, "resource", false);
        for (role, purpose) in [(Role::ControlPlane, Purpose::ControlPlane), (Role::Worker, Purpose::Workers)]
        {
            let machine = target.resources.machine(role, &crate::NodeId::new("a-b", 1));
            let is_in_group = role == Role::Worker && target.profile.has_scaling_groups();
            assert_eq!(machine.is_empty(), is_in_group, "{} {role}", target.name());
            for address in machine {
                let part = target.resources.part(&address);
                assert!(resources.iter().any(|resource| resource == address.resource()), "{address}");
                assert_eq!((part.purpose, part.group.as_deref()), (purpose, Some("a-b")), "{address}");
                assert_eq!(part.precious.is_some(), role == Role::ControlPlane, "{address}");
            }
        }
    }
}

#[test]
fn the_loss_of_each_precious_resource_has_causes_that_are_keys_of_the_config() {
    let schema = cctl_config::schema().to_value();
    fn has(schema: &Value, path: &[&str]) -> bool {
        let Some((key, rest)) = path.split_first() else { return schema.is_object() };
        let own = if *key == "*" { &schema["additionalProperties"] } else { &schema["properties"][key] };
        let mut variants =
            ["oneOf", "anyOf"].into_iter().filter_map(|list| schema[list].as_array()).flatten();
        own.is_object() && has(own, rest) || variants.any(|variant| has(variant, path))
    }
    let attributes =
        ["", "ami", "cpu_options", "source_image_id", "vtpm_enabled", "resource_group_name", "zone", "pool"];
    let attributes = attributes.into_iter().chain(["triggers_replace.image", "confidential_instance_config"]);
    for target in TARGETS {
        let resources = declared(target, "resource", false).into_iter().map(Address::new);
        for address in resources.filter(|address| target.resources.part(address).precious.is_some()) {
            assert!(!target.resources.causes(&address, "").is_empty(), "{address}");
            for key in attributes.clone().flat_map(|attribute| target.resources.causes(&address, attribute)) {
                assert!(has(&schema, &Vec::from_iter(key.split('.'))), "{address}: {key}");
            }
        }
    }
}

#[test]
fn every_written_variable_and_every_shared_output_is_declared() {
    for target in TARGETS {
        let config = cctl_config::parse(starter(target).as_bytes(), &crate::check).unwrap();
        let inputs = ClusterInputs { config: &config, node_identities: None, decided: None };
        let (source, unset) = crate::cluster_source(target, &inputs).unwrap();
        let (written, _): (Value, _) = Variables::parse(source.variables.as_bytes()).unwrap().read().unwrap();

        let (variables, outputs) = (declared(target, "variable", false), declared(target, "output", false));
        for name in
            written.as_object().unwrap().keys().cloned().chain(unset.iter().map(|unset| unset.name.into()))
        {
            assert!(variables.contains(&name), "{}: {name}", target.name());
        }
        for name in ["endpoint", "node_cidr", "control_plane_nodes", "worker_groups"] {
            assert!(outputs.contains(&name.into()), "{}: {name}", target.name());
        }
    }
}

#[test]
fn a_key_that_a_target_cannot_honour_is_an_error() {
    let worker = "role: worker";
    for (target, old, new, message) in [
        ("aws", worker, "vcpus: 2", "aws cannot honour `vcpus`"),
        (
            "azure",
            "\nnodeGroups:",
            "\nnetwork: { existing: { id: a, subnets: [b], publicSubnets: [c] } }",
            "azure cannot honour `publicSubnets`",
        ),
        ("gcp", "\nnodeGroups:", "\nnetwork: { existing: { id: a } }", "gcp needs `subnets` here"),
        ("gcp", "\nnodeGroups:", "\nnetwork: { podCidr: 10.0.128.0/17 }", "which is 10.0.0.0/16 by default"),
        ("openstack", worker, "spot: true", "openstack cannot honour `spot`"),
        ("openstack", worker, "autoscaling: { min: 0, max: 9 }", "openstack cannot honour `autoscaling`"),
        ("qemu", "\nnodeGroups:", "\nnetwork: { dns: { zone: a, name: a } }", "qemu cannot honour `dns`"),
        ("azure", "\nnodeGroups:", "\nnetwork: { natGateways: single }", "azure cannot honour `natGateways`"),
        ("qemu", worker, "zones: [a]", "qemu cannot honour `zones`"),
        ("qemu", worker, "instanceType: large", "qemu cannot honour `instanceType`"),
        (
            "qemu",
            "\nnodeGroups:",
            "\nnetwork: { existing: { id: a, subnets: [b] } }",
            "qemu cannot honour `subnets`",
        ),
    ] {
        let joint = if old == worker { "\n    " } else { "" };
        let text = starter(crate::target(target).unwrap()).replace(old, &format!("{new}{joint}{old}"));
        let problems = cctl_config::parse(text.as_bytes(), &crate::check).unwrap_err();
        assert!(problems.iter().any(|problem| problem.message.contains(message)), "{new}: {problems:?}");
    }
}

#[test]
fn a_target_has_the_apis_record_exactly_if_it_takes_the_key() {
    for target in TARGETS {
        let mut resources = declared(target, "resource", false).into_iter().map(Address::new);
        let has_record = resources.any(|address| crate::dns::is_record(&address));
        let has_variable = declared(target, "variable", false).contains(&"api_record".into());
        assert_eq!(
            [has_record, has_variable],
            [target.profile.has(crate::Feature::Dns); 2],
            "{}",
            target.name()
        );
    }
}

#[test]
fn network_keys_that_contradict_each_other_are_errors() {
    let long = format!("{}example.com", "a.".repeat(125));
    for (keys, message) in [
        ("dns: { zone: example.com, name: api }", "api is not in the zone example.com"),
        ("dns: { zone: example.com, name: myexample.com }", "is not in the zone"),
        (&format!("dns: {{ zone: example.com, name: {long} }}"), "at most 253"),
        ("dns: { zone: example.com., name: api.example.com }", "zone"),
        ("dns: { zone: a.b, name: a.b }, customEndpoint: a.b", "gives the API a name already"),
        (
            "natGateways: single, internalLoadBalancer: true, existing: { id: vpc-01234567, subnets: [subnet-01234567] }",
            "no NAT gateway in an existing network",
        ),
    ] {
        let text = format!("{}network: {{ {keys} }}", starter(crate::target("aws").unwrap()));
        let problems = cctl_config::parse(text.as_bytes(), &crate::check).unwrap_err();
        assert!(problems.len() == 1 && problems[0].message.contains(message), "{keys}: {problems:?}");
    }
}

/// Asserts that a config comes back whole from its variables, and then from its YAML.
#[track_caller]
pub(crate) fn assert_round_trip(text: &str) {
    let config = cctl_config::parse(text.as_bytes(), &crate::check).unwrap();
    let target = crate::target(config.provider.name()).unwrap();
    let identities = target.iam.and_then(|iam| iam.named(&config));
    let inputs =
        crate::ClusterInputs { config: &config, node_identities: identities.as_ref(), decided: None };
    let (source, _) = crate::cluster_source(target, &inputs).unwrap();

    let imported =
        target.variables.config_from(&Variables::parse(source.variables.as_bytes()).unwrap()).unwrap();

    assert_eq!(imported.left_out, []);
    assert_eq!(cctl_config::parse(imported.config.to_yaml().as_bytes(), &crate::check), Ok(config));
}
