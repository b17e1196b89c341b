//! New templates and engines reach an instance only through `maintenance_info`.

use serde_json::json;

use super::{Broker, define, parameters, service, site};
use crate::testbed::{Cloud, Engine, Site};

const ENGINES: [(Engine, &str); 3] =
    [(Engine::OldestTofu, "1.9.1"), (Engine::OldestTerraform, "1.9.8"), (Engine::Terraform, "1.15.5")];

/// Writes a manifest that steps through them. Returns the broker's flags.
fn list_engines(site: &Site<impl Cloud>, engines: &[(Engine, &str)]) -> String {
    let last = engines.last().unwrap().0;
    let binaries = engines
        .iter()
        .map(|(own, version)| json!({ "name": own.program(), "version": version, "default": *own == last }));
    let steps: Vec<_> = engines.iter().map(|(_, version)| json!({ "version": version })).collect();
    let manifest = json!({
        "packversion": 1, "name": "demo", "version": "2.0.0", "service_definitions": ["demo.yml"],
        "terraform_binaries": binaries.collect::<Vec<_>>(), "terraform_upgrade_path": steps,
    });
    define(site, "manifest.yml", manifest);

    engines.iter().map(|(own, _)| format!(" --engine {}", own.path().display())).collect()
}

#[test]
fn an_upgrade_steps_through_the_engines_and_reaches_the_bindings() {
    let site = site(Engine::Tofu);
    let release = |edition: u32, extra: &str, engines: &[(Engine, &str)]| {
        let action = |output: &str| {
            let template = format!(
                "variable note {{ default = \"\" }}\nresource \"terraform_data\" \"a\" {{\n{extra}\n}}\noutput {output} {{ value = \"{edition}${{var.note}}\" }}\n"
            );
            json!({ "template": template, "user_inputs": [{ "field_name": "note", "type": "string" }], "outputs": [{ "field_name": output, "type": "string" }] })
        };
        define(&site, "demo.yml", service(action("instance"), action("binding")));
        let broker = Broker::start(&site, &list_engines(&site, engines));
        (json!({ "maintenance_info": broker.catalog()[0]["plans"][0]["maintenance_info"] }), broker)
    };
    let seen = |broker: &Broker, binding: &str| {
        broker.expect(200, "GET", &format!("i/service_bindings/{binding}"), json!({}))["credentials"].take()
    };

    let (first, broker) = release(1, "", &ENGINES[..1]);
    broker.does("PUT", "i", first.clone());
    broker.does("PUT", "i/service_bindings/a", json!({}));
    drop(broker);

    let (_, broker) = release(2, "", &ENGINES[2..]);
    broker.refuses(422, "PATCH", "i", parameters(json!({ "note": "!" })), "no longer has OpenTofu 1.9.1");
    drop(broker);

    let (second, broker) = release(2, "", &ENGINES);
    broker.refuses(422, "PUT", "j", first, "MaintenanceInfoConflict");
    broker.does("PATCH", "i", parameters(json!({ "note": "!" })));
    broker.does("PUT", "i/service_bindings/b", json!({}));
    assert_eq!(seen(&broker, "b"), json!({ "instance": "1!", "binding": "1" }));
    broker.does("PATCH", "i", second.clone());
    let log = broker.process.stderr();
    let engines: Vec<_> = log.lines().filter_map(|line| Some(line.split_once("planning with ")?.1)).collect();
    assert_eq!(
        engines,
        [vec!["OpenTofu 1.9.1"; 2], ["Terraform 1.9.8", "Terraform 1.15.5"].repeat(3)].concat()
    );
    assert_eq!(
        [seen(&broker, "a"), seen(&broker, "b")],
        [(); 2].map(|()| json!({ "instance": "2!", "binding": "2" }))
    );
    broker.expect(200, "PATCH", "i", second.clone());
    drop(broker);

    let (third, broker) = release(3, "triggers_replace = 1", &ENGINES);
    broker.fails("PATCH", "i", third, "replace terraform_data.a");
    let version = &broker.expect(200, "GET", "i", json!({}))["maintenance_info"]["version"];
    assert_eq!(
        (version, seen(&broker, "a")["instance"].as_str()),
        (&second["maintenance_info"]["version"], Some("2!"))
    );
}

#[test]
fn a_rotated_login_reaches_a_deletion_and_a_new_default_moves_nothing() {
    let mut site = site(Engine::Terraform);
    let login = site.path("login").display().to_string();
    let template = format!(
        r#"variable "apiKey" {{}}
variable "region" {{}}
resource "terraform_data" "a" {{ input = var.region }}
output "region" {{ value = var.region }}
locals {{ is_in = var.apiKey == file("{login}") ? true : tobool(var.apiKey) }}
output "is_in" {{ value = local.is_in }}"#
    );
    let inputs = json!([
        { "field_name": "apiKey", "default": "${env(\"LOGIN\")}" },
        { "field_name": "region", "required": true, "prohibit_update": true },
    ]);
    let outputs = json!([{ "field_name": "region" }, { "field_name": "is_in" }]);
    let mut demo =
        service(json!({ "template": template, "user_inputs": inputs, "outputs": outputs }), json!({}));
    demo["plans"][1]["provision_overrides"] = json!({ "region": "south" });
    define(&site, "demo.yml", demo);
    let mut start = |key: &str, accepted: &str, region: &str| {
        std::fs::write(&login, accepted).unwrap();
        site.environment.extend([
            ("LOGIN", key.into()),
            ("GSB_PROVISION_DEFAULTS", json!({ "region": region }).to_string()),
        ]);
        Broker::start(&site, "")
    };
    start("planted-one", "planted-one", "north").does("PUT", "i", json!({}));
    start("planted-one", "planted-two", "north").fails("DELETE", "i", json!({}), "(sensitive)");

    let broker = start("planted-two", "planted-two", "west");
    broker.fails("PATCH", "i", json!({ "plan_id": "b" }), "region would change");
    broker.does("PATCH", "i", parameters(json!({ "apiKey": "planted-two" })));
    assert_eq!(
        broker.expect(201, "PUT", "i/service_bindings/b at once", json!({}))["credentials"]["region"],
        "north"
    );
    broker.does("PUT", "j", json!({}));
    drop(broker);
    start("planted-three", "planted-three", "west").does("DELETE", "j", json!({}));
}

#[test]
fn an_engine_step_keeps_what_is_fixed_and_no_value_is_computed_twice() {
    let mut site = site(Engine::OldestTofu);
    let template = r#"variable "kms_key" {}
variable "name" {}
variable "drawn" {}
resource "terraform_data" "a" { triggers_replace = [var.kms_key, var.name, var.drawn] }"#;
    let inputs = json!([
        { "field_name": "kms_key", "default": "${env(\"STORAGE\")}", "prohibit_update": true },
        { "field_name": "name", "default": "x", "prohibit_update": true },
        { "field_name": "drawn", "default": "${rand.base64(12)}" },
    ]);
    let computed = ["name", "drawn"]
        .map(|name| json!({ "name": name, "default": format!("a-${{{name}}}"), "overwrite": true }));
    let action = json!({ "template": template, "user_inputs": inputs, "computed_inputs": computed });
    define(&site, "demo.yml", service(action, json!({})));
    let mut start = |engines: &[(Engine, &str)], storage: &str| {
        site.environment.insert("STORAGE", storage.into());
        Broker::start(&site, &list_engines(&site, engines))
    };
    start(&ENGINES[..1], "first").does("PUT", "i", json!({}));
    let broker = start(&ENGINES, "second");
    broker.does(
        "PATCH",
        "i",
        json!({ "maintenance_info": broker.catalog()[0]["plans"][0]["maintenance_info"] }),
    );
    assert_eq!(broker.process.stderr().matches("planning with").count(), 2);
}
