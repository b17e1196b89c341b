//! The add-ons, and Helm. An entry of `manifests`, and each key of a chart's `values`, is one object as `KIND/NAME`.

use std::collections::BTreeMap;

use async_trait::async_trait;
use cctl_cloud::Cloud;
use cctl_config::{Config, Role};
use cctl_engine::{Difference, Side, State};
use cctl_kubernetes::Error;
use cctl_kubernetes::addons::{
    AddonSurvey, Chart, HelmRelease, Inventory, LiveObject, ObjectId, Owner, Pruning, Rendered, SurveyedAddon,
};
use cctl_lifecycle::exec::Addons;
use cctl_lifecycle::{ClusterRecord, Code, Result, StackRecord};
use serde_json::{Value, json};

use crate::history::{Edit, Fault, History, Run};
use crate::process::{Actor, Process};
use crate::user::User;
use crate::world::World;

/// With this value, an object's pods never become ready.
const BAD: &str = "bad";

#[derive(Default)]
pub struct AddonState {
    objects: BTreeMap<ObjectId, LiveObject>,
    /// What each Helm release was last deployed from, by its add-on's name.
    releases: BTreeMap<String, Rendered>,
    /// Every deletion so far.
    deleted: Vec<String>,
    is_out_of_reach: bool,
}

fn rendered(config: &Config) -> Vec<Rendered> {
    let object = |key: &str, content: &Value| {
        let (kind, name) = key.split_once('/').unwrap();
        json!({ "apiVersion": "v1", "kind": kind, "metadata": { "namespace": "apps", "name": name }, "data": content })
    };
    let addon = |name: String, chart, objects: Vec<Value>| Rendered {
        revision: json!(objects).to_string(),
        name,
        chart,
        objects,
        ..Rendered::default()
    };
    let addons = &config.kubernetes.as_ref().unwrap().addons;
    let manifests =
        addons.manifests.iter().map(|key| addon(key.clone(), None, vec![object(key, &Value::Null)]));
    let charts = addons.charts.iter().map(|entry| {
        let mut chart = Chart::default();
        chart.release = HelmRelease { namespace: "apps".into(), name: entry.name.clone() };
        addon(
            entry.name.clone(),
            Some(chart),
            entry.values.iter().map(|(key, value)| object(key, value)).collect(),
        )
    });
    manifests.chain(charts).collect()
}

#[async_trait(?Send)]
impl Addons for Process {
    fn read(&mut self, cluster: &ClusterRecord) -> Result<Vec<(String, String)>> {
        Ok(rendered(&cluster.config).into_iter().map(|addon| (addon.name, addon.revision)).collect())
    }

    fn has_charts(&self) -> bool {
        rendered(&self.actor().config).iter().any(|addon| addon.chart.is_some())
    }

    async fn draft(&mut self, _: &[String], _: &StackRecord, _: &State) -> Result<Vec<Rendered>> {
        Ok(rendered(&self.actor().config))
    }

    async fn fetch(&mut self, names: &[String]) -> Result<Vec<String>> {
        self.status().due_addons = names.to_vec();
        let late = rendered(&self.actor().config).into_iter().filter(Rendered::is_late);
        Ok(late.map(|addon| addon.name).filter(|name| names.contains(name)).collect())
    }

    async fn render(&self, _: &StackRecord, _: &State, _: &dyn Cloud) -> Result<Vec<Rendered>> {
        let due = self.status().due_addons.clone();
        Ok(rendered(&self.actor().config).into_iter().filter(|addon| due.contains(&addon.name)).collect())
    }
}

impl AddonState {
    pub fn survey(&self, addons: &[Rendered]) -> Result<AddonSurvey> {
        if self.is_out_of_reach {
            return Err(Error::Denied("this runner has no key".into()).into());
        }
        let mut survey =
            AddonSurvey { objects: self.objects.values().cloned().collect(), ..AddonSurvey::default() };
        for (name, release) in &self.releases {
            let (revision, released) = (Some(release.revision.clone()), release.inventory());
            survey
                .addons
                .insert(name.clone(), SurveyedAddon { revision, released, ..SurveyedAddon::default() });
        }
        for addon in addons {
            let differences = &mut survey.addons.entry(addon.name.clone()).or_default().differences;
            for (id, wanted) in addon.inventory().objects {
                let Some(live) = self.objects.get(&id) else { continue };
                let differs = live.facts.digest != wanted.digest;
                differences.insert(
                    id,
                    Vec::from_iter(differs.then(|| Difference::new("data", Side::Absent, Side::Sensitive))),
                );
            }
        }
        Ok(survey)
    }
}

pub fn apply(world: &mut World, addon: &Rendered, inventory: &Inventory) {
    for object in &addon.objects {
        let mut live = LiveObject::new(object.clone());
        live.owner = Owner::of_addon(addon.release());
        let is_recorded = inventory.get(&addon.name).is_some_and(|own| own.objects.contains_key(&live.id));
        world.require(
            is_recorded,
            "an object is on record before it is applied",
            format_args!("{}", live.id),
        );
        world.addons.objects.insert(live.id.clone(), live);
    }
}

/// Helm deletes what the release has dropped, unless that is precious or another add-on's.
pub fn upgrade(world: &mut World, addon: &Rendered, inventory: &Inventory) -> Result<()> {
    let has_worker = world
        .nodes
        .iter()
        .any(|(address, node)| node.machine.role == Role::Worker && world.is_ready(address));
    if !has_worker || addon.objects.iter().any(|object| object["data"] == BAD) {
        return Err(Error::ChartFailed { message: "it was rolled back".into(), troubles: Vec::new() }.into());
    }
    apply(world, addon, inventory);
    let (state, kept) = (&mut world.addons, addon.inventory().objects);
    let old = state.releases.insert(addon.name.clone(), addon.clone()).unwrap_or_default();
    for (id, object) in old.inventory().objects {
        let is_shared =
            inventory.iter().any(|(name, other)| *name != addon.name && other.objects.contains_key(&id));
        if !kept.contains_key(&id) && !is_shared && object.precious.is_none() {
            state.objects.remove(&id);
            state.deleted.push(id.to_string());
        }
    }
    Ok(())
}

pub fn prune(world: &mut World, actor: &Actor, pruning: &Pruning) {
    let wanted = rendered(&actor.config);
    for (id, object) in wanted.iter().flat_map(|addon| addon.inventory().objects) {
        let is_applied = world.addons.objects.get(&id).is_some_and(|live| live.facts.digest == object.digest);
        world.require(is_applied, "pruning comes last", format_args!("{id} is not applied"));
    }
    for live in Vec::from_iter(world.addons.objects.values().filter(|live| pruning.covers(live)).cloned()) {
        let is_permitted = actor.permitted.iter().any(|permit| permit.as_str() == live.id.to_string());
        world.require(
            live.facts.precious.is_none() || is_permitted,
            "nothing precious goes unasked",
            format_args!("{}", live.id),
        );
        world.addons.objects.remove(&live.id);
        world.addons.deleted.push(live.id.to_string());
    }
    world
        .addons
        .releases
        .retain(|_, release| pruning.releases.iter().all(|gone| release.release() != Some(gone)));
}

fn configure(user: &mut User, manifests: &[&str], chart: Value) {
    let values = chart.as_object().cloned();
    let chart = values.map(|values| cctl_config::Chart { name: "web".into(), values, ..Default::default() });
    let addons = user.addons();
    (addons.manifests, addons.charts) =
        (manifests.iter().map(ToString::to_string).collect(), Vec::from_iter(chart));
}

fn cluster(manifests: &[&str], chart: Value) -> User {
    let mut user = User::new(&History::new("aws", []), true);
    configure(&mut user, manifests, chart);
    assert_eq!(user.run(&Run::default()).map(|error| error.to_string()), None);
    user
}

/// The names of the objects that exist and of those that were ever deleted, and how many releases there are.
fn outcome(user: &User) -> (String, String, usize) {
    let world = user.world.lock().unwrap();
    assert!(world.violation.is_none(), "{:?}", world.violation);
    let AddonState { objects, releases, deleted, .. } = &world.addons;
    let deleted =
        std::collections::BTreeSet::from_iter(deleted.iter().filter_map(|id| id.rsplit('/').next()));
    let [objects, deleted] = [Vec::from_iter(objects.keys().map(ObjectId::name)), Vec::from_iter(deleted)];
    (objects.join(" "), deleted.join(" "), releases.len())
}

#[test]
fn objects_that_change_places_survive_wherever_the_run_is_killed_and_whichever_config_follows() {
    let before =
        (["Secret/gone", "Secret/to-chart"], json!({ "Secret/dropped": 1, "Secret/to-manifest": 1 }));
    for (kill, is_reverted, edits) in (0..60).flat_map(|kill| {
        [(kill, false, vec![]), (kill, true, vec![]), (kill * 2, false, vec![Edit::WorkerSize])]
    }) {
        let mut user = cluster(&before.0, before.1.clone());
        configure(&mut user, &["Secret/new", "Secret/to-manifest"], json!({ "Secret/to-chart": 1 }));
        user.run(&Run { edits, faults: vec![(kill, Fault::KillDuring)], skew: 0 });
        if is_reverted {
            configure(&mut user, &before.0, before.1.clone());
        }
        user.converge();

        let (objects, deleted, _) = outcome(&user);
        let expected =
            if is_reverted { "dropped gone to-chart to-manifest" } else { "new to-chart to-manifest" };
        assert!(
            objects == expected && !deleted.contains("to-"),
            "after {kill} calls: {objects}; deleted {deleted}"
        );
    }
}

#[test]
fn an_uninstall_needs_a_permit_for_a_claim_also_without_a_way_to_the_cluster() {
    for is_out_of_reach in [false, true] {
        let mut user = cluster(&[], json!({ "PersistentVolumeClaim/data": 1, "Secret/a": 1 }));
        user.world.lock().unwrap().addons.is_out_of_reach = is_out_of_reach;
        configure(&mut user, &[], Value::Null);

        assert_eq!(user.refusal(), ["persistentvolumeclaim/apps/data"]);
        assert_eq!(outcome(&user), ("data a".into(), String::new(), 1));
        user.converge();
        assert_eq!(outcome(&user), (String::new(), "a data".into(), 0));
    }
}

#[test]
fn a_failed_upgrade_prunes_nothing() {
    let mut user = cluster(&["Secret/old"], json!({ "Secret/a": 1 }));
    configure(&mut user, &[], json!({ "Secret/a": BAD }));

    assert_eq!(user.run(&Run::default()).map(|error| error.code()), Some(Code::ChartFailed));
    assert_eq!(outcome(&user), ("a old".into(), String::new(), 1));
    configure(&mut user, &[], json!({ "Secret/a": 1 }));
    user.converge();
    assert_eq!(outcome(&user), ("a".into(), "old".into(), 1));
}

#[test]
fn drift_is_shown_and_undone() {
    let mut user = cluster(&["Secret/deleted"], json!({ "Secret/edited": 1 }));
    assert!(!user.has_changes());
    {
        let objects = &mut user.world.lock().unwrap().addons.objects;
        objects.retain(|id, _| id.name() == "edited");
        objects.values_mut().for_each(|live| live.facts.digest = None);
    }

    assert!(user.has_changes());
    let drift = user.objects.iter().filter(|change| change.is_drift).map(|change| change.address.as_str());
    assert_eq!(Vec::from_iter(drift), ["secret/apps/deleted", "secret/apps/edited"]);
    user.converge();
    assert_eq!(outcome(&user), ("deleted edited".into(), String::new(), 1));
}

#[test]
fn an_older_cluster_shows_no_change_and_gets_its_inventory_from_an_apply() {
    let mut user = cluster(&["Secret/a", "Secret/b"], Value::Null);
    match &mut user.world.lock().unwrap().entries.record.cluster.as_mut().unwrap().inputs {
        cctl_lifecycle::Inputs::Cluster(cluster) => cluster.kubernetes.as_mut().unwrap().inventory.clear(),
        cctl_lifecycle::Inputs::Iam { .. } => unreachable!("it is the cluster's entry"),
    }
    assert!(!user.has_changes());
    user.converge();

    configure(&mut user, &["Secret/a"], Value::Null);
    user.converge();
    assert_eq!(outcome(&user), ("a".into(), "b".into(), 0));
}
