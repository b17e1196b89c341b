//! Comparing the add-ons with what the cluster has. It changes nothing.

use std::collections::BTreeMap;

use cctl_engine::Difference;
use serde_json::Value;

use super::inventory::{AddonObjects, HelmRelease, Inventory, ObjectId};
use super::live_objects::LiveObject;
use super::render::conceal;
use super::{Rendered, difference};
use crate::helm::HelmSession;
use crate::{Api, Error, Result};

#[derive(Default)]
pub struct AddonSurvey {
    /// Those that exist, of all that an add-on has or had.
    pub objects: Vec<LiveObject>,
    /// By the add-on's name.
    pub addons: BTreeMap<String, SurveyedAddon>,
    /// What could not be found out, each with its reason.
    pub gaps: Vec<String>,
}

#[derive(Default)]
pub struct SurveyedAddon {
    /// The revision that its Helm release is at. `None` if there is none, or cctl has not made its last change.
    pub revision: Option<String>,
    /// What its Helm release has now.
    pub released: AddonObjects,
    /// What its Helm release is to have. A chart that sees the cluster may render other objects than offline.
    pub wanted: Option<AddonObjects>,
    /// What an apply would change in the objects that exist.
    pub differences: BTreeMap<ObjectId, Vec<Difference>>,
}

impl Api<'_> {
    /// Fails unless an API server answers.
    pub async fn probe(&self) -> Result<()> {
        self.member().await.map(drop)
    }

    /// `due` names the add-ons whose revision has changed. For the others, it looks only for drift.
    pub async fn survey_addons(
        &self,
        addons: &[Rendered],
        due: &[String],
        recorded: &Inventory,
    ) -> Result<AddonSurvey> {
        let mut survey = AddonSurvey::default();
        let mut contents: BTreeMap<_, _> =
            addons.iter().map(|addon| (&addon.name, addon.objects.clone())).collect();
        let charts = addons.iter().filter_map(|addon| Some((&addon.name, addon.release()?)));
        let old_charts = recorded.iter().filter_map(|(name, addon)| Some((name, addon.release.as_ref()?)));
        let releases: BTreeMap<_, _> = old_charts.chain(charts).collect();
        if !releases.is_empty() {
            let helm = HelmSession::open(self).await?;
            for (name, release) in releases {
                let addon = addons.iter().find(|addon| addon.name == *name);
                let (surveyed, content) = survey_release(&helm, release, addon, &mut survey.gaps).await?;
                survey.addons.insert(name.clone(), surveyed);
                contents.extend(content.map(|content| (name, content)));
            }
        }

        let configured: Vec<_> = addons.iter().map(Rendered::inventory).collect();
        let surveyed = survey.addons.values().flat_map(|addon| addon.wanted.iter().chain([&addon.released]));
        let known = recorded.values().chain(&configured).chain(surveyed);
        survey.objects = self.objects(known.flat_map(|addon| addon.objects.keys())).await?;
        let values = survey.objects.iter().map(|live| &live.value).chain(contents.values().flatten());
        values.for_each(|object| conceal(object, &self.ssh.secrets));

        for addon in addons {
            match self
                .compare(&survey.objects, &contents[&addon.name], addon.release(), due.contains(&addon.name))
                .await
            {
                Ok(differences) => {
                    survey.addons.entry(addon.name.clone()).or_default().differences = differences
                }
                Err(Error::Command { output, .. }) => survey.gaps.push(format!(
                    "the fields of {}, whose dry run the API server refuses: {output}",
                    addon.name
                )),
                Err(error) => return Err(error),
            }
        }
        Ok(survey)
    }

    async fn compare(
        &self,
        live: &[LiveObject],
        objects: &[Value],
        release: Option<&HelmRelease>,
        is_due: bool,
    ) -> Result<BTreeMap<ObjectId, Vec<Difference>>> {
        let (mut existing, mut sent) = (BTreeMap::new(), BTreeMap::new());
        for object in objects {
            let id = ObjectId::of(object, release);
            let Some(live) = LiveObject::find(live, &id) else { continue };
            let mut object = object.clone();
            object["metadata"]["namespace"] = live.id.namespace().unwrap_or_default().into();
            sent.insert(&live.id, object);
            existing.insert(&live.id, (id, &live.value));
        }
        let compare = |applied: &Value| {
            let (id, live) = existing.get(&ObjectId::of_live(applied))?;
            let mut differences = difference::between(live, applied, &self.ssh.secrets);
            differences.retain(|one| is_due || difference::is_drift(live, one));
            // Two versions of one API may differ in every field.
            (live["apiVersion"] == applied["apiVersion"]).then(|| (id.clone(), differences))
        };
        Ok(self.dry_run(sent.into_values().collect(), release).await?.iter().filter_map(compare).collect())
    }
}

/// Also returns the objects to hold against the cluster's, if they are not those of the offline rendering.
async fn survey_release(
    helm: &HelmSession<'_>,
    release: &HelmRelease,
    addon: Option<&Rendered>,
    gaps: &mut Vec<String>,
) -> Result<(SurveyedAddon, Option<Vec<Value>>)> {
    let (revision, released) = (helm.history(release).await?.addon_revision(), helm.objects(release).await?);
    let content = match addon.and_then(|addon| Some((addon, addon.chart.as_ref()?))) {
        // Rendering it again would make new random passwords and certificates.
        Some((addon, _)) if revision.as_ref() == Some(&addon.revision) => Some(released.clone()),
        Some((addon, chart)) => match helm.dry_run(chart).await {
            Ok(objects) => Some(objects),
            Err(error) => {
                gaps.push(format!("what {} renders when it sees the cluster: {error}", addon.name));
                None
            }
        },
        None => None,
    };
    let surveyed = SurveyedAddon {
        revision,
        released: AddonObjects::new(Some(release), &released),
        wanted: content.as_ref().map(|objects| AddonObjects::new(Some(release), objects)),
        differences: BTreeMap::new(),
    };
    Ok((surveyed, content))
}
