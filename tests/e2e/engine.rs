//! The engine crate against real engines, from the oldest that cctl accepts to the newest.

use std::collections::BTreeMap;
use std::sync::Mutex;

use cctl_engine::{
    Action, Address, Binary, Choice, Engine, Error, Event, Import, Log, LogLevel, Module, Move, Side, Source,
    Versions, tfvars,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tempfile::TempDir;
use unicode_normalization::UnicodeNormalization;

use crate::testbed::Engine::{OldestTerraform, OldestTofu, Terraform, Tofu};

async fn engines() -> Vec<Engine> {
    let mut engines = Vec::new();
    for engine in [Terraform, Tofu, OldestTerraform, OldestTofu] {
        engines.push(Engine::new(Binary::find(Some(&Choice::Path(engine.path()))).await.unwrap()));
    }
    engines
}

fn source(main: &str, variables: &impl Serialize) -> Source {
    Source {
        templates: [("main.tf".into(), main.into())].into(),
        variables: tfvars::to_string(variables).unwrap(),
    }
}

async fn module(engine: &Engine, source: &Source) -> (TempDir, Module) {
    let folder = tempfile::tempdir().unwrap();
    let module = Module::new(folder.path(), None);
    module.write(source).unwrap();
    engine.init(&module, Versions::Newest, &drop).await.unwrap();
    (folder, module)
}

#[tokio::test]
async fn the_floors_are_the_oldest_tested_versions() {
    for engine in &engines().await[2..] {
        assert_eq!(engine.binary.version, engine.binary.flavor.floor());
    }
}

#[tokio::test]
async fn any_string_reaches_the_engine_and_reads_back() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Variables {
        list: Vec<String>,
        map: BTreeMap<String, String>,
    }
    let pieces = [
        "$", "%", "{", "}", "${", "%{", "$${", "%%{", "~", "\\", "\"", "\n", "\r", "\t", "\0", "\u{7f}",
        "\u{85}", " ", "a", "u0024", "for", "null", "#", "//", "/*", "<<EOT", "e\u{301}", "\u{212b}",
        "\u{2028}", "\u{feff}", "\u{fffd}", "😀",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let mut text = || -> String {
        let length = random.usize(..8);
        (0..length)
            .map(|_| {
                if random.u8(..10) == 0 {
                    random.char(..).into()
                } else {
                    random.choice(pieces).unwrap().to_owned()
                }
            })
            .collect()
    };
    let normal = |text: &String| text.nfc().collect::<String>();
    let mut list: Vec<_> = (0..2000).map(|_| text()).collect();
    list.extend(["${a} 5%${b}", "$$${a}", "$\\", "%\""].map(String::from));
    let map = (0..500).map(|_| (normal(&text()), normal(&text()))).collect();
    let variables = Variables { list, map };
    let main = r#"
        variable "list" { type = list(string) }
        variable "map" { type = map(string) }
        output "list" { value = var.list }
        output "map" { value = var.map }"#;
    let source = source(main, &variables);

    let (read, _): (Variables, _) =
        tfvars::Variables::parse(source.variables.as_bytes()).unwrap().read().unwrap();
    assert_eq!(read.list.iter().zip(&variables.list).find(|(read, written)| read != written), None);
    assert!(read == variables);
    for engine in engines().await {
        let (_folder, module) = module(&engine, &source).await;
        engine.apply_unplanned(&module, &drop).await.unwrap();
        let outputs = module.local_state().unwrap().outputs;
        for (index, written) in variables.list.iter().enumerate() {
            assert_eq!(outputs["list"].value[index], normal(written), "{}", engine.binary);
        }
        assert!(outputs["map"].value == json!(variables.map), "{}", engine.binary);
    }
}

const THINGS: &str = r#"
    variable "size" { type = number }
    variable "password" {
      type      = string
      sensitive = true
    }
    resource "terraform_data" "changed" { input = var.size }
    resource "terraform_data" "replaced" { triggers_replace = var.size }
    resource "terraform_data" "secret" { input = { user = "me", password = var.password } }
    output "password" {
      value     = var.password
      sensitive = true
    }"#;

#[tokio::test]
async fn plans_and_applies_with_typed_events_and_no_secret() {
    for engine in engines().await {
        let (_folder, module) =
            module(&engine, &source(THINGS, &json!({ "size": 1, "password": "first-password" }))).await;
        engine.apply_unplanned(&module, &drop).await.unwrap();
        assert!(engine.plan(&module, &[], &[], &drop).await.unwrap().outline.is_empty());

        module.write(&source(THINGS, &json!({ "size": 2, "password": "second-password" }))).unwrap();
        assert!(
            engine.is_ready(&module, Versions::Held(&Default::default())).unwrap(),
            "new variables need no init"
        );
        let masked = engine.state(&module).await.unwrap().masked(&engine.secrets).unwrap();
        let planned = engine.plan(&module, &[], &[], &drop).await.unwrap();
        let plan = engine.show(&module, &planned).await.unwrap();
        let events = Mutex::new(Vec::new());
        engine.apply(&module, planned, &|event| events.lock().unwrap().push(event)).await.unwrap();

        let [changed, replaced, secret] = &plan.changes[..] else { panic!("{plan:?}") };
        assert_eq!(
            (changed.action, replaced.action, secret.action),
            (Action::Update, Action::Replace, Action::Update)
        );
        assert_eq!(
            (&changed.differences[0].old, &changed.differences[0].new),
            (&Side::Known(1.into()), &Side::Known(2.into()))
        );
        let forcing: Vec<_> =
            replaced.differences.iter().filter(|difference| difference.forces_replacement).collect();
        assert_eq!(
            forcing.iter().map(|difference| &difference.path).collect::<Vec<_>>(),
            ["triggers_replace"]
        );
        assert_eq!(
            (secret.differences[0].path.as_str(), &secret.differences[0].new),
            ("input.password", &Side::Sensitive)
        );
        assert_eq!(plan.outputs, ["password"]);

        let events = events.into_inner().unwrap();
        assert!(
            events.contains(&Event::Started { address: changed.address.clone(), action: Action::Update })
        );
        assert!(
            events.iter().any(|event| matches!(event, Event::Other(message) if message["type"] == "version"))
        );
        assert!(
            !format!("{plan:?} {events:?} {masked}").contains("-password"),
            "{plan:?} {events:?} {masked}"
        );

        engine.destroy(&module, &drop).await.unwrap();
        assert!(module.local_state().unwrap().resources.is_empty());
    }
}

#[tokio::test]
async fn imports_what_the_templates_have_and_moves_addresses() {
    let main = r#"resource "terraform_data" "a" { for_each = toset(["x", "y"]) }"#;
    let import = |address: &str| Import { address: Address::new(address), id: "an ${id}".into() };
    let [wanted, no_key, no_resource] =
        [r#"terraform_data.a["x"]"#, r#"terraform_data.a["z"]"#, "terraform_data.b"].map(import);
    for engine in engines().await {
        let (_folder, module) = module(&engine, &source(main, &json!({}))).await;
        let planned = engine
            .plan(&module, &[no_key.clone(), wanted.clone(), no_resource.clone()], &[], &drop)
            .await
            .unwrap();
        let mut left_out: Vec<_> = planned.not_imported.iter().map(|import| &import.address).collect();
        left_out.sort();
        assert_eq!(left_out, [&no_key.address, &no_resource.address], "{}", engine.binary);
        assert!(planned.outline.changes[0].imported && module.local_state().unwrap().resources.is_empty());
        engine.apply(&module, planned, &drop).await.unwrap();

        engine
            .move_address(&module, &Move { from: wanted.address.clone(), to: no_key.address.clone() })
            .await
            .unwrap();
        assert_eq!(module.local_state().unwrap().resource(&no_key.address).unwrap().id(), "an ${id}");
    }
}

#[tokio::test]
async fn a_failure_names_the_resource_and_its_log_and_masks_secrets() {
    let main = r#"
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo a-known-secret; exit 1" }
        }"#;
    for mut engine in engines().await {
        let (folder, module) = module(&engine, &source(main, &json!({}))).await;
        let log = folder.path().join("logs/run.log");
        engine.log = Some(Log::create(LogLevel::Json, &log).unwrap());
        engine.secrets.learn("a-known-secret");
        // The engine logs its own arguments, so this one stands in for a secret that it logs.
        engine.secrets.learn("-auto-approve");

        let Err(Error::Failed(failure)) = engine.apply_unplanned(&module, &drop).await else {
            panic!("it succeeded")
        };

        assert_eq!(
            (&failure.diagnostics[0].address, &failure.log),
            (&Some(Address::new("terraform_data.a")), &Some(log.clone()))
        );
        assert!(failure.diagnostics[0].detail.contains("echo (sensitive)"), "{failure:?}");
        let logged = std::fs::read_to_string(log).unwrap();
        assert!(logged.lines().any(|line| line.starts_with(r#"{"@level":"trace""#)), "{logged}");
        assert!(logged.contains("(sensitive)") && !logged.contains("-auto-approve"), "{}", engine.binary);
        assert!(module.local_state().unwrap().resources[0].tainted);
    }
}
