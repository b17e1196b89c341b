//! State migrations, through the lifecycle and real engines. No released template has needed one
//! yet, so a target of the engine's built-in resource stands in for two releases.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cctl_cloud::{
    Cloud, ClusterInputs, Found, GroupSummary, Iam, IamOptions, Identity, Imported, NodeIdentities,
    OwnVariables, Part, Pins, Place, Profile, Purpose, Result, Setting, Stack, Target, UserData, Worker,
};
use cctl_config::{Config, Flaw};
use cctl_engine::tfvars::Variables;
use cctl_engine::{Address, Change, Choice, Migration, Module, Move, Secrets, Source, State, Stop};
use cctl_lifecycle::{
    Consent, CreateOptions, Event, Frontend, IamRequest, Kind, Lifecycle, Mode, Question, Workspace,
};

use crate::testbed::{Engine, on_both_engines};

struct Release {
    resource: &'static str,
    migrations: &'static [Migration],
}

fn rename(state: &State, from: &str, to: &str) -> Vec<Move> {
    let [from, to] = [from, to].map(|name| Address::new(format!("terraform_data.{name}")));
    state.resource(&from).map(|_| Move { from: from.clone(), to }).into_iter().collect()
}

const OLD: &[&dyn Target] = &[&Release { resource: "a", migrations: &[] }];

/// The first migration would undo the second, if it ever ran again.
const NEW: &[&dyn Target] = &[&Release {
    resource: "c",
    migrations: &[
        Migration {
            name: "one",
            display_name: "a is now b",
            hook: |state| [rename(state, "a", "b"), rename(state, "c", "lost")].concat(),
        },
        Migration { name: "two", display_name: "b is now c", hook: |state| rename(state, "b", "c") },
    ],
}];

on_both_engines!(
    run_in_order_once_and_only_after_approval,
    #[ignore = "slow: tests/run.sh --slow"]
    terraform
);

#[tokio::main]
async fn run_in_order_once_and_only_after_approval(engine: Engine) {
    let folder = tempfile::tempdir().unwrap();
    let lifecycle = |targets, user: User| Lifecycle {
        workspace: Workspace::new(folder.path()),
        config: None,
        targets,
        engine: Some(Choice::Path(engine.path())),
        switch_engine: false,
        releases: Vec::new(),
        log_level: None,
        ssh_key_file: None,
        lock_timeout: Duration::ZERO,
        stop: user.stop.clone(),
        frontend: Arc::new(user),
    };
    let user = |consent, stops_at| User { consent, stops_at, stop: Stop::default() };
    let resource = async || {
        lifecycle(NEW, user(Consent::Absent, "")).stack(Stack::Iam).await.unwrap().state.resources.remove(0)
    };
    let request = IamRequest {
        target: "release".into(),
        place: Place { region: "here".into(), scope: None },
        prefix: "p".into(),
        options: IamOptions::default(),
    };
    let options = CreateOptions { mode: Mode::Apply, rollback_on_failure: false, allow_destroy: Vec::new() };
    lifecycle(OLD, user(Consent::Given, "")).create_iam(&request, &options).await.unwrap();
    let original = resource().await;

    let diff = lifecycle(NEW, user(Consent::Absent, ""))
        .upgrade_iam(Mode::Check, Default::default())
        .await
        .unwrap()
        .proposal
        .diff;
    let shown: Vec<_> =
        diff.migrations.iter().map(|run| (run.display_name, run.moves[0].to.as_str())).collect();
    assert_eq!(shown, [("a is now b", "terraform_data.b"), ("b is now c", "terraform_data.c")]);
    assert!(diff.changes.is_empty());
    let declined =
        lifecycle(NEW, user(Consent::Absent, "")).upgrade_iam(Mode::Apply, Default::default()).await;
    assert_eq!(
        (declined.err().unwrap().kind(), resource().await.address),
        (Kind::Refused, original.address.clone())
    );

    let stopped =
        lifecycle(NEW, user(Consent::Given, "b is now c")).upgrade_iam(Mode::Apply, Default::default()).await;
    assert_eq!(
        (stopped.err().unwrap().kind(), resource().await.address.as_str()),
        (Kind::Interrupted, "terraform_data.b")
    );
    let backup = lifecycle(NEW, user(Consent::Absent, "")).backups().unwrap().pop().unwrap();
    let backed_up = Module::new(folder.path().join("cctl-data/backups").join(backup.id), None).local_state();
    assert_eq!(backed_up.unwrap().resources[0].address, original.address);
    let resumed =
        lifecycle(NEW, user(Consent::Given, "")).upgrade_iam(Mode::Apply, Default::default()).await.unwrap();
    assert_eq!(resumed.proposal.diff.migrations.len(), 1);

    assert!(
        lifecycle(NEW, user(Consent::Given, ""))
            .upgrade_iam(Mode::Apply, Default::default())
            .await
            .unwrap()
            .proposal
            .diff
            .is_empty()
    );
    let migrated = resource().await;
    assert_eq!((migrated.address.as_str(), migrated.id()), ("terraform_data.c", original.id()));
}

struct User {
    consent: Consent,
    /// Interrupts the run at the step that ends like this.
    stops_at: &'static str,
    stop: Stop,
}

#[async_trait]
impl Frontend for User {
    fn event(&self, event: Event<'_>) {
        if matches!(event, Event::Step(step) if !self.stops_at.is_empty() && step.ends_with(self.stops_at)) {
            self.stop.request(cctl_engine::Urgency::Graceful);
        }
    }

    fn consent(&self) -> Consent {
        self.consent
    }

    async fn ask(&self, _: &Question<'_>) -> bool {
        unreachable!("there is no terminal")
    }
}

impl Iam for Release {
    fn source(&self, _: &Identity, _: &BTreeMap<String, String>, _: &IamOptions) -> Result<Source> {
        let main = format!(r#"resource "terraform_data" "{}" {{}}"#, self.resource);
        Ok(Source { templates: [("main.tf".into(), main.into())].into(), variables: String::new() })
    }

    fn check(&self, _: &Place, _: &str, _: &IamOptions) -> Result<()> {
        Ok(())
    }
    fn named(&self, _: &Config) -> Option<NodeIdentities> {
        unreachable!()
    }
    fn made(&self, _: &State) -> Option<NodeIdentities> {
        unreachable!()
    }
}

#[async_trait]
impl Target for Release {
    fn profile(&self) -> &'static Profile {
        const REGION: Setting = Setting { key: "region", variables: &[], example: "here", is_required: true };
        &Profile {
            name: "release",
            features: &[],
            region: REGION,
            scope: None,
            user_data: UserData { limit: 0, own: 0 },
            advice: &[],
        }
    }

    fn iam(&self) -> Option<&dyn Iam> {
        Some(self)
    }

    fn migrations(&self, _: Stack) -> &[Migration] {
        self.migrations
    }

    fn part(&self, _: &Address) -> Part {
        Part { purpose: Purpose::Other, group: None, precious: Some("data") }
    }

    async fn connect(&self, _: &Place, _: &Secrets) -> Result<Box<dyn Cloud>> {
        Ok(Box::new(Nowhere))
    }

    fn effect(&self, _: &Change) -> Option<&'static str> {
        None
    }
    fn node_groups(&self, _: &State) -> BTreeMap<String, GroupSummary> {
        BTreeMap::new()
    }
    fn facts(&self, _: &State) -> Vec<(&'static str, String)> {
        Vec::new()
    }
    fn starter(&self, _: &str, _: &Place, _: Option<&str>) -> Config {
        unreachable!()
    }
    fn check(&self, _: &Config) -> Vec<Flaw> {
        unreachable!()
    }
    fn place(&self, _: &Config) -> Place {
        unreachable!()
    }
    fn variables(&self, _: &ClusterInputs) -> Result<OwnVariables> {
        unreachable!()
    }
    fn config_from(&self, _: &Variables) -> Result<Imported> {
        unreachable!()
    }
    fn is_passing(&self, _: &str) -> bool {
        unreachable!()
    }
}

struct Nowhere;

#[async_trait]
impl Cloud for Nowhere {
    fn account(&self) -> &str {
        "none"
    }
    async fn find(&self, _: Stack, _: &Identity) -> Result<Vec<Found>> {
        Ok(Vec::new())
    }
    async fn workers(&self, _: &Identity, _: &State) -> Result<Vec<Worker>> {
        unreachable!()
    }
    async fn pin(&self, _: &Config, _: Option<&Pins>) -> Result<Pins> {
        unreachable!()
    }
    async fn remove(&self, _: &Found) -> Result<()> {
        unreachable!()
    }
}
