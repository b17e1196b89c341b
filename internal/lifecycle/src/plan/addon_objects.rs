//! What a run does to the add-ons' objects: which it applies, adopts, puts back and deletes.

use std::collections::{BTreeMap, BTreeSet};

use cctl_config::DefaultAddon;
use cctl_engine::{Action, Address, Difference};
use cctl_error::Code;
use cctl_kubernetes::addons::{
    AddonObjects, AddonSurvey, Inventory, LiveObject, ObjectId, Owner, Precious, Pruning, Rendered,
    SurveyedAddon,
};

use crate::model::{Cause, Error, KubernetesRecord, Result, Threat};

#[derive(Clone, Debug, PartialEq)]
pub struct ObjectChange {
    pub addon: String,
    /// An object's id, or `release/NAMESPACE/NAME` for a Helm release as a whole.
    pub address: Address,
    /// `Forget` for an object that its add-on no longer has, and that stays in the cluster.
    pub action: Action,
    /// Whether it undoes what someone else has done.
    pub is_drift: bool,
    /// Whether it comes from another add-on.
    pub is_adopted: bool,
    /// What its deletion costs, if it is precious.
    pub loss: Option<&'static str>,
    /// Only a run that reaches the cluster knows them.
    pub differences: Vec<Difference>,
}

impl ObjectChange {
    fn new(addon: &str, address: impl ToString, action: Action) -> Self {
        let (addon, address) = (addon.to_owned(), Address::new(address.to_string()));
        Self {
            addon,
            address,
            action,
            is_drift: false,
            is_adopted: false,
            loss: None,
            differences: Vec::new(),
        }
    }

    pub(crate) fn threat(&self) -> Option<Threat> {
        Some(Threat {
            address: self.address.clone(),
            action: self.action,
            loss: self.loss?,
            forced_by: Vec::new(),
            cause: Cause::Addon(self.addon.clone()),
            rename: None,
        })
    }
}

#[derive(Default)]
pub(crate) struct ObjectPlan {
    pub changes: Vec<ObjectChange>,
    /// The add-ons that must be applied again although their revisions are the recorded ones.
    pub drifted: Vec<String>,
    pub pruning: Pruning,
    /// For the add-ons that an older cctl has applied without recording their objects.
    pub missing_inventory: Inventory,
}

pub(crate) struct ObjectInputs<'a> {
    pub record: &'a KubernetesRecord,
    /// The config's add-ons in their order, without those that could not be fetched.
    pub addons: &'a [Rendered],
    /// The names of those whose revision has changed.
    pub due: &'a [String],
    /// The names of the recorded add-ons that the config no longer has.
    pub removed: &'a [String],
    /// `None` without access to the cluster.
    pub survey: Option<&'a AddonSurvey>,
}

impl<'a> ObjectInputs<'a> {
    pub fn plan(&self) -> Result<ObjectPlan> {
        let wanted: Vec<_> = self.addons.iter().map(|addon| self.wanted(addon)).collect();
        let (mut plan, mut applied) = (ObjectPlan::default(), Vec::new());
        for (index, (addon, own)) in self.addons.iter().zip(&wanted).enumerate() {
            let is_due = self.due.contains(&addon.name);
            if !is_due && !self.record.inventory.contains_key(&addon.name) {
                plan.missing_inventory.extend(self.as_found(addon).map(|found| (addon.name.clone(), found)));
                continue;
            }
            // Of two manifests with the same object, the later one wins.
            let is_overridden =
                |id: &ObjectId| wanted[index + 1..].iter().any(|later| later.objects.contains_key(id));
            let mut changes = Vec::from_iter(self.release_drift(addon).filter(|_| !is_due));
            for id in own.objects.keys().filter(|id| !is_overridden(id)) {
                changes.extend(self.change(addon, own, id, is_due)?);
            }
            let has_drifted = changes.iter().any(|change| change.is_drift);
            plan.drifted.extend(has_drifted.then(|| addon.name.clone()));
            if is_due || has_drifted {
                plan.changes.extend(changes);
                applied.push(&addon.name);
            }
        }

        let leaving: Vec<_> = applied.into_iter().chain(self.removed).collect();
        let staying = self.record.inventory.iter().filter(|(name, _)| !leaving.contains(name));
        let claims: Vec<_> = wanted.iter().chain(staying.map(|(_, objects)| objects)).collect();
        plan.pruning.claimed = claims.iter().flat_map(|claim| claim.objects.keys().cloned()).collect();
        let releases = claims.iter().filter_map(|claim| Some(claim.release.as_ref()?.namespace.as_str()));
        let namespaces = claims.iter().flat_map(|claim| claim.objects.keys()).filter_map(ObjectId::namespace);
        self.plan_removals(&leaving, &releases.chain(namespaces).collect(), &mut plan);
        Ok(plan)
    }

    fn surveyed(&self, addon: &str) -> Option<&'a SurveyedAddon> {
        self.survey?.addons.get(addon)
    }

    /// `None` without a survey, and `Some(None)` for an object that does not exist.
    fn live(&self, id: &ObjectId) -> Option<Option<&'a LiveObject>> {
        self.survey.map(|survey| LiveObject::find(&survey.objects, id))
    }

    fn wanted(&self, addon: &Rendered) -> AddonObjects {
        let mut wanted = addon.inventory();
        if let Some(seen) = self.surveyed(&addon.name).and_then(|surveyed| surveyed.wanted.as_ref()) {
            // Only the CRDs of `crds/` have no digest.
            wanted.objects.retain(|_, object| object.digest.is_none());
            wanted.objects.extend(seen.objects.clone());
        }
        wanted
    }

    /// What differs already is not watched, so that a newer cctl undoes no edit from before it.
    fn as_found(&self, addon: &Rendered) -> Option<AddonObjects> {
        let (mut found, differences) = (addon.inventory(), &self.surveyed(&addon.name)?.differences);
        for (id, object) in &mut found.objects {
            object.digest.take_if(|_| differences.get(id).is_none_or(|all| !all.is_empty()));
        }
        Some(found)
    }

    /// Someone has uninstalled, upgraded or rolled back its release.
    fn release_drift(&self, addon: &Rendered) -> Option<ObjectChange> {
        let (release, surveyed) = addon.release().zip(self.surveyed(&addon.name))?;
        let is_gone = surveyed.revision.is_none() && surveyed.released.objects.is_empty();
        let action = if is_gone { Action::Create } else { Action::Update };
        let change = ObjectChange::new(&addon.name, format!("release/{release}"), action);
        (surveyed.revision.as_ref() != Some(&addon.revision))
            .then_some(ObjectChange { is_drift: true, ..change })
    }

    fn change(
        &self,
        addon: &Rendered,
        wanted: &AddonObjects,
        id: &ObjectId,
        is_due: bool,
    ) -> Result<Option<ObjectChange>> {
        let own = self.record.inventory.get(&addon.name);
        let (digest, recorded) = (&wanted.objects[id].digest, own.and_then(|own| own.objects.get(id)));
        let is_new_addon = own.is_none() && !self.record.addons.contains_key(&addon.name);
        // Helm reads `crds/` only in an installation.
        if digest.is_none() && !(is_new_addon && self.live(id).flatten().is_none()) {
            return Ok(None);
        }
        let is_as_recorded = recorded.is_some_and(|recorded| recorded.digest == *digest);
        let differences = self.surveyed(&addon.name).and_then(|surveyed| surveyed.differences.get(id));
        let is_recorded_elsewhere =
            || self.record.inventory.values().any(|other| other.objects.contains_key(id));
        let (action, is_adopted) = match self.live(id) {
            Some(None) => (Action::Create, false),
            Some(Some(live)) if self.is_adopted(addon, live, is_due)? => (Action::Update, true),
            Some(Some(_)) if differences.map_or(is_as_recorded || !is_due, Vec::is_empty) => return Ok(None),
            Some(Some(_)) => (Action::Update, false),
            None if is_as_recorded || !is_due => return Ok(None),
            None if recorded.is_some() => (Action::Update, false),
            None if is_recorded_elsewhere() => (Action::Update, true),
            None if own.is_none() && !is_new_addon => return Ok(None),
            None => (Action::Create, false),
        };
        let is_watched = match action {
            // These may be cleared away once they have run.
            Action::Create if ["job.batch", "pod"].contains(&id.resource()) => false,
            _ if addon.chart.is_some() => true,
            Action::Create => recorded.is_some_and(|recorded| recorded.digest.is_some()),
            _ => is_as_recorded,
        };
        Ok(Some(ObjectChange {
            is_drift: !is_due && is_watched,
            is_adopted,
            differences: differences.cloned().unwrap_or_default(),
            ..ObjectChange::new(&addon.name, id, action)
        }))
    }

    /// Whether another of cctl's add-ons owns it now. Helm would refuse a stranger's object in mid-run.
    fn is_adopted(&self, addon: &Rendered, live: &LiveObject, is_due: bool) -> Result<bool> {
        let is_cctls = match &live.owner {
            owner if *owner == Owner::of_addon(addon.release()) => return Ok(false),
            Owner::Release(other) => {
                self.record.inventory.values().any(|own| own.release.as_ref() == Some(other))
            }
            Owner::Manifests => true,
            Owner::Other => addon
                .release()
                .is_some_and(|own| live.id.to_string() == format!("namespace/{}", own.namespace)),
        };
        if is_cctls || addon.chart.is_none() || !is_due {
            return Ok(is_cctls);
        }
        Err(Error::new(
            Code::InvalidInput,
            format!("{} has {}, which exists already and is not cctl's", addon.name, live.id),
            "delete that object, leave it out with the chart's values, or list it under `manifests` for one run",
        ))
    }

    /// `leaving` names the add-ons that are applied or removed. A namespace stays while an add-on uses it.
    fn plan_removals(&self, leaving: &[&String], used_namespaces: &BTreeSet<&str>, plan: &mut ObjectPlan) {
        let (mut candidates, mut releases) = (BTreeMap::new(), Vec::new());
        for name in leaving {
            let released =
                self.surveyed(name).map(|surveyed| &surveyed.released).filter(|own| own.release.is_some());
            let had: Vec<_> = released.into_iter().chain(self.record.inventory.get(*name)).collect();
            let release = had.iter().find_map(|own| own.release.as_ref());
            let objects = had.iter().flat_map(|own| &own.objects);
            let has_definitions =
                objects.clone().any(|(_, object)| object.precious == Some(Precious::Definition));
            releases.extend(
                release.filter(|_| self.removed.contains(name)).map(|own| (has_definitions, own.clone())),
            );
            for (id, object) in objects.filter(|(id, _)| !plan.pruning.claimed.contains(id)) {
                let (.., owners) = candidates.entry(id).or_insert((*name, object, Vec::new()));
                owners.push(Owner::of_addon(release));
            }
        }
        // An operator outlives the releases that may have objects of its kinds.
        releases.sort_by_key(|(has_definitions, _)| *has_definitions);
        plan.pruning.releases = releases.into_iter().map(|(_, release)| release).collect();

        for (id, (name, object, owners)) in candidates {
            let live = match self.live(id) {
                Some(None) => continue,
                Some(Some(live)) if plan.pruning.claimed.iter().any(|claim| claim.names(&live.id)) => {
                    continue;
                }
                live => live.flatten(),
            };
            let stays = object.is_kept
                || id.resource() == "namespace" && used_namespaces.contains(id.name())
                || live.is_some_and(|live| live.facts.is_kept || !owners.contains(&live.owner));
            if stays {
                plan.changes.push(ObjectChange::new(name, id, Action::Forget));
                continue;
            }
            let is_pod_network = name == DefaultAddon::PodNetwork.name() && id.resource() == "daemonset.apps";
            let precious = live.and_then(|live| live.facts.precious).or(object.precious);
            let loss = precious.or(is_pod_network.then_some(Precious::PodNetwork)).map(Precious::loss);
            plan.changes.push(ObjectChange { loss, ..ObjectChange::new(name, id, Action::Delete) });
            plan.pruning.objects.insert(id.clone(), owners);
        }
    }
}

#[cfg(test)]
mod tests {
    use cctl_engine::Side;
    use cctl_kubernetes::addons::{Chart, HelmRelease};
    use serde_json::{Value, json};

    use super::*;

    /// From `KIND/NAME[=CONTENT]`.
    fn object(text: &str) -> Value {
        let ((kind, rest), version) = (text.split_once('/').unwrap(), "v1");
        let (name, content) = rest.split_once('=').unwrap_or((rest, ""));
        let namespace = (kind != "Namespace").then_some("apps");
        let metadata = json!({ "name": name, "namespace": namespace, "annotations": { "helm.sh/resource-policy": content } });
        json!({ "apiVersion": version, "kind": kind, "metadata": metadata })
    }

    /// The one that is named `web` is a chart.
    fn addon(name: &str, objects: &[&str]) -> Rendered {
        let mut chart = Chart::default();
        chart.release = HelmRelease { namespace: "apps".into(), name: name.into() };
        let (chart, objects) =
            ((name == "web").then_some(chart), objects.iter().map(|text| object(text)).collect());
        Rendered { name: name.into(), revision: "1".into(), objects, chart, ..Rendered::default() }
    }

    /// A cluster that has these add-ons, whole and unchanged.
    fn survey(addons: &[Rendered]) -> AddonSurvey {
        let mut survey = AddonSurvey::default();
        for addon in addons {
            let owner = Owner::of_addon(addon.release());
            for object in &addon.objects {
                let mut live = LiveObject::new(object.clone());
                live.owner = owner.clone();
                survey.objects.push(live);
            }
            let differences = addon.inventory().objects.into_keys().map(|id| (id, Vec::new())).collect();
            let released = if addon.chart.is_some() { addon.inventory() } else { AddonObjects::default() };
            let surveyed = SurveyedAddon { revision: Some("1".into()), released, wanted: None, differences };
            survey.addons.insert(addon.name.clone(), surveyed);
        }
        survey
    }

    fn plan(old: &[Rendered], new: &[Rendered], survey: Option<&AddonSurvey>) -> Result<ObjectPlan> {
        let (_, credentials) = cctl_kubernetes::Authority::generate().unwrap();
        let config = cctl_config::Config::new(
            "a",
            serde_json::from_value(json!({ "aws": { "region": "r" } })).unwrap(),
        );
        let mut record = KubernetesRecord::new(&config, String::new(), credentials);
        // An add-on of this name is from before cctl kept an inventory.
        let known = old.iter().filter(|addon| addon.name != "older");
        record.inventory = known.map(|addon| (addon.name.clone(), addon.inventory())).collect();
        record.addons = old.iter().map(|addon| (addon.name.clone(), addon.revision.clone())).collect();
        let is_same = |addon: &&Rendered| {
            old.iter().any(|own| (&own.name, &own.objects) == (&addon.name, &addon.objects))
        };
        let due: Vec<_> =
            new.iter().filter(|addon| !is_same(addon)).map(|addon| addon.name.clone()).collect();
        let gone = record.inventory.keys().filter(|name| new.iter().all(|addon| addon.name != **name));
        ObjectInputs {
            record: &record,
            addons: new,
            due: &due,
            removed: &Vec::from_iter(gone.cloned()),
            survey,
        }
        .plan()
    }

    fn lines(plan: &ObjectPlan) -> Vec<String> {
        let line = |change: &ObjectChange| {
            let marks = [
                (change.is_adopted, " adopted"),
                (change.is_drift, " drift"),
                (change.loss.is_some(), " precious"),
            ];
            let marks: String = marks.into_iter().filter_map(|(is_on, mark)| is_on.then_some(mark)).collect();
            format!("{:?} {}{marks}", change.action, change.address)
        };
        plan.changes.iter().map(line).collect()
    }

    #[test]
    fn what_moves_is_adopted_and_what_goes_is_deleted_with_or_without_the_cluster() {
        let old = [addon(
            "own",
            &["Namespace/apps", "Namespace/old", "Secret/gone", "Secret/kept=keep", "Secret/moved"],
        )];
        let new = [addon("web", &["Secret/moved", "Secret/new"])];
        for survey in [None, Some(&survey(&old))] {
            let plan = plan(&old, &new, survey).unwrap();
            let expected = [
                "Update secret/apps/moved adopted",
                "Create secret/apps/new",
                "Forget namespace/apps",
                "Delete namespace/old precious",
                "Delete secret/apps/gone",
                "Forget secret/apps/kept",
            ];
            assert_eq!(lines(&plan), expected);
            assert_eq!(Vec::from_iter(plan.pruning.objects.keys().map(ObjectId::name)), ["old", "gone"]);
        }
    }

    #[test]
    fn an_uninstall_is_guarded_by_what_the_release_really_has() {
        let live = survey(&[addon("web", &["PersistentVolumeClaim/data", "Secret/a"])]);
        let plan = plan(&[addon("web", &["Secret/a", "Secret/never-made"])], &[], Some(&live)).unwrap();

        assert_eq!(lines(&plan), ["Delete persistentvolumeclaim/apps/data precious", "Delete secret/apps/a"]);
        assert_eq!(Vec::from_iter(plan.pruning.releases.iter().map(ToString::to_string)), ["apps/web"]);
    }

    #[test]
    fn a_strangers_object_is_neither_deleted_nor_given_to_a_chart() {
        let old = [addon("own", &["Secret/a"])];
        let mut live = survey(&old);
        live.objects[0].owner = Owner::Other;

        assert_eq!(lines(&plan(&old, &[], Some(&live)).unwrap()), ["Forget secret/apps/a"]);
        let refused = plan(&old, &[addon("web", &["Secret/a"])], Some(&live));
        assert_eq!(refused.err().map(|error| error.code()), Some(Code::InvalidInput));
    }

    #[test]
    fn others_changes_are_drift_unless_they_may_be_older_than_the_inventory() {
        let disturbed = |name: &str| {
            let addons = [addon(name, &["Pod/ended", "Secret/deleted", "Secret/edited", "Secret/same"])];
            let mut live = survey(&addons);
            assert_eq!(lines(&plan(&addons, &addons, Some(&live)).unwrap()), [""; 0]);
            live.objects.drain(..2);
            let (surveyed, edit) =
                (live.addons.get_mut(name).unwrap(), Difference::new("a", Side::Absent, Side::Sensitive));
            surveyed.differences.retain(|id, _| id.name() == "same");
            surveyed.differences.insert(ObjectId::new("secret/apps/edited"), vec![edit]);
            surveyed.revision = None;
            plan(&addons, &addons, Some(&live)).unwrap()
        };
        let drift =
            ["Create pod/apps/ended", "Create secret/apps/deleted drift", "Update secret/apps/edited drift"];
        assert_eq!(lines(&disturbed("own")), drift);
        assert_eq!(lines(&disturbed("web")), [&["Update release/apps/web drift"][..], &drift].concat());
        assert_eq!(disturbed("web").drifted, ["web"]);

        let older = disturbed("older");
        let watched = older.missing_inventory["older"].objects.values().map(|object| object.digest.is_some());
        assert_eq!((lines(&older), Vec::from_iter(watched)), (vec![], vec![false, false, false, true]));
    }
}
