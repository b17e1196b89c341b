//! The add-ons: fetched from their makers or read from the user's files, edited, and made ready to apply.

pub(crate) mod chart;
mod confine;
mod difference;
mod download;
mod edit;
mod edit_container;
mod enforcer;
pub(crate) mod files;
mod inventory;
mod live_objects;
pub(crate) mod manifest;
mod outbound;
mod pod_logins;
mod pruning;
mod release;
mod render;
mod rivals;
pub(crate) mod source;
mod survey;
pub(crate) mod wanted;

use std::collections::BTreeSet;

use cctl_config::{DefaultAddon, PodNetwork};
use futures_util::future::{join_all, try_join_all};
use serde_json::Value;

pub use self::chart::{Chart, PublishedChart};
pub use self::enforcer::PolicySurvey;
use self::files::File;
pub use self::inventory::{AddonObjects, HelmRelease, Inventory, ObjectId, ObjectRecord, Objects, Precious};
pub use self::live_objects::{LiveObject, Owner};
pub use self::pod_logins::admission_policy;
pub use self::pruning::Pruning;
pub use self::release::{Chosen, Installed, releases};
pub use self::render::{Rendered, Workload};
pub use self::rivals::{Rival, can_have_rival};
pub use self::survey::{AddonSurvey, SurveyedAddon};
use self::wanted::Wanted;
pub use self::wanted::{Request, UNASKED};
use crate::{Error, Helm, Result};

/// The most that one add-on's files may hold together.
const MAX_BYTES: usize = 32 << 20;

/// Add-ons that lack only what the cluster's creation decides.
#[derive(Default)]
pub struct Fetched {
    addons: Vec<Addon>,
    /// Each add-on that could not be fetched, with the reason.
    pub failures: Vec<(String, Error)>,
    /// Each add-on that the cluster can do without and that is not among them, with the reason.
    pub left_out: Vec<(DefaultAddon, Error)>,
}

struct Addon {
    wanted: Wanted,
    revision: String,
    objects: Vec<Value>,
    extras: Vec<Value>,
    late_groups: BTreeSet<String>,
}

/// The add-ons that a config asks for. It has the user's manifests as they were when it was read, so
/// that an edit during a run cannot enter that run.
pub struct AddonSet {
    addons: Vec<(Wanted, Vec<File>)>,
    /// The version for which charts are rendered.
    kubernetes: String,
    has_cilium: bool,
}

impl AddonSet {
    /// It uses no network.
    pub fn read(request: Request) -> Result<Self> {
        let with_files = |wanted: Wanted| wanted.own_files().map(|files| (wanted, files));
        let mut all = wanted::all(request)?;
        let own = request.config.kubernetes.as_ref();
        // While the API of metrics has no server, no namespace can be deleted. Only a mirror of the
        // add-ons that has its manifest tells that the mirror of the images has its image.
        let may_lack_image = own.is_some_and(|own| {
            own.mirrors.images.contains_key("registry.k8s.io") && own.mirrors.addons.is_empty()
        });
        all.retain(|wanted| {
            !(may_lack_image && wanted.is_optional && wanted.addon() == Some(DefaultAddon::MetricsServer))
        });
        Ok(Self {
            addons: all.into_iter().map(with_files).collect::<Result<_>>()?,
            kubernetes: own.map(|own| own.version.clone()).unwrap_or_default(),
            has_cilium: own.is_some_and(|own| own.addons.pod_network == PodNetwork::Cilium),
        })
    }

    /// For a cluster that is in use. Of the add-ons that no key asks for, it keeps those that it has, and gets
    /// those named in `gained`, and the policy enforcer if its mirrors have that.
    pub fn for_running_cluster(mut self, request: Request, gained: &BTreeSet<String>) -> Self {
        self.addons.retain(|(wanted, _)| !wanted.is_optional || gained.contains(&wanted.name));
        let is_asked_for = request.config.kubernetes.iter().any(|own| own.addons.network_policy.is_some());
        for (wanted, _) in &mut self.addons {
            if wanted.addon() == Some(DefaultAddon::NetworkPolicy) && !is_asked_for {
                wanted.is_awaited = false;
                wanted.is_optional = !request.installed.contains_key(&wanted.name);
            }
        }
        self
    }

    /// Each add-on's name, in the order of application, with a revision that changes whenever it must
    /// be applied again.
    pub fn revisions(&self) -> Vec<(String, String)> {
        self.addons.iter().map(|(wanted, files)| (wanted.name.clone(), wanted.revision(files))).collect()
    }

    /// The names of those that are Helm releases.
    pub fn charts(&self) -> Vec<String> {
        let charts = self.addons.iter().filter(|(wanted, _)| wanted.chart.is_some());
        charts.map(|(wanted, _)| wanted.name.clone()).collect()
    }

    /// Downloads, parses and edits those that are named, so that a fault shows before anything is created.
    /// Charts need `fetch_with`.
    pub async fn fetch(self, names: &[String]) -> Result<Fetched> {
        let mut fetched = self.fetch_with(names, None).await;
        fetched.require(names).map(|()| fetched)
    }

    /// The same, and what fails is in `Fetched::failures`. A chart may depend on the CRDs of any add-on before it.
    pub async fn fetch_with(self, names: &[String], helm: Option<&Helm>) -> Fetched {
        let defaults =
            self.addons.iter().filter_map(|(wanted, _)| Some((wanted.addon()?, wanted.is_optional)));
        let defaults: Vec<_> = defaults.collect();
        let has_enforcer = defaults.iter().any(|(addon, _)| *addon == DefaultAddon::NetworkPolicy);
        let named = self.addons.into_iter().filter(|(wanted, _)| names.contains(&wanted.name));
        let fetches = named.map(async |(wanted, files)| {
            let optional = wanted.addon().filter(|_| wanted.is_optional);
            (wanted.name.clone(), optional, fetch_one(wanted, files, helm).await)
        });
        let mut fetched = Fetched::default();
        for (name, optional, outcome) in join_all(fetches).await {
            let finish = async {
                let mut addon = outcome?;
                if let Some((chart, helm)) = addon.wanted.chart.as_mut().zip(helm) {
                    chart
                        .api_versions
                        .extend(fetched.addons.iter().flat_map(Addon::definitions).flat_map(apis));
                    (addon.objects, addon.extras) = helm.template(chart, &self.kubernetes).await?;
                    addon
                        .objects
                        .iter()
                        .chain(&addon.extras)
                        .for_each(|one| render::conceal(one, &helm.secrets));
                }
                if addon.wanted.default.is_none() {
                    if has_enforcer || self.has_cilium {
                        enforcer::refuse_another(&name, &addon.objects, self.has_cilium)?;
                    }
                    fetched.give_way_to(&addon, &defaults)?;
                }
                fetched.addons.iter().try_for_each(|earlier| refuse_shared_object(earlier, &addon))?;
                Ok(addon)
            };
            match finish.await {
                Ok(addon) => fetched.addons.push(addon),
                Err(error) if let Some(addon) = optional => fetched.left_out.push((addon, error)),
                Err(error) => fetched.failures.push((name, error)),
            }
        }
        let late =
            fetched.addons.iter().filter(|addon| addon.wanted.chart.iter().any(|chart| !chart.is_bootstrap));
        let groups = late.flat_map(Addon::definitions).filter_map(|crd| crd["spec"]["group"].as_str());
        let groups: BTreeSet<_> = groups.map(str::to_owned).collect();
        fetched.addons.iter_mut().for_each(|addon| addon.late_groups.clone_from(&groups));
        fetched
    }
}

impl Fetched {
    /// Leaves out each optional default of which the user's add-on has a copy, and fails for any other.
    fn give_way_to(&mut self, own: &Addon, defaults: &[(DefaultAddon, bool)]) -> Result<()> {
        for &(default, is_optional) in defaults {
            let Err(error) = rivals::refuse(default, &own.wanted.name, &own.objects) else { continue };
            if !is_optional {
                return Err(error);
            }
            if let Some(index) = self.addons.iter().position(|addon| addon.wanted.addon() == Some(default)) {
                self.addons.remove(index);
                self.left_out.push((default, error));
            }
        }
        Ok(())
    }

    /// Fails if one of these could not be fetched.
    pub fn require(&mut self, names: &[String]) -> Result<()> {
        match self.failures.iter().position(|(name, _)| names.contains(name)) {
            Some(index) => Err(self.failures.remove(index).1),
            None => Ok(()),
        }
    }

    /// Drops all others.
    pub fn keep_only(&mut self, names: &[String]) {
        self.addons.retain(|addon| names.contains(&addon.wanted.name));
    }
}

impl Addon {
    fn definitions(&self) -> impl Iterator<Item = &Value> {
        self.objects.iter().chain(&self.extras).filter(|object| object["kind"] == "CustomResourceDefinition")
    }

    fn ids(&self) -> BTreeSet<ObjectId> {
        let release = self.wanted.chart.as_ref().map(|chart| &chart.release);
        self.objects.iter().map(|object| ObjectId::of(object, release)).collect()
    }
}

/// A CRD's APIs, as a chart's `.Capabilities.APIVersions` lists them.
fn apis(definition: &Value) -> Vec<String> {
    let spec = &definition["spec"];
    let [group, kind] =
        [&spec["group"], &spec["names"]["kind"]].map(|text| text.as_str().unwrap_or_default());
    let versions = spec["versions"].as_array().into_iter().flatten().filter_map(|one| one["name"].as_str());
    versions.flat_map(|version| [format!("{group}/{version}"), format!("{group}/{version}/{kind}")]).collect()
}

/// Of two manifests the later one wins, but a release must own its objects alone.
fn refuse_shared_object(earlier: &Addon, later: &Addon) -> Result<()> {
    if earlier.wanted.chart.is_none() && later.wanted.chart.is_none() {
        return Ok(());
    }
    earlier.ids().intersection(&later.ids()).next().map_or(Ok(()), |id| {
        Err(Error::invalid_input(
            format!("{} and {} both have {id}", earlier.wanted.name, later.wanted.name),
            "take it out of one of them. The other then adopts it",
        ))
    })
}

/// A chart is only pulled here.
async fn fetch_one(mut wanted: Wanted, mut files: Vec<File>, helm: Option<&Helm>) -> Result<Addon> {
    let (revision, (mut objects, extras, late_groups)) = (wanted.revision(&files), Default::default());
    if let Some(chart) = &mut wanted.chart {
        let helm = helm.ok_or(Error::HelmMissing)?;
        if let Some(published) = &chart.published {
            let archive = helm.pull(published).await?;
            chart.set_archive(archive);
        }
        return Ok(Addon { wanted, revision, objects, extras, late_groups });
    }
    if files.is_empty() {
        let fetches =
            wanted.sources.iter().map(|(download, source)| source.fetch(download.sha256.as_deref()));
        files = try_join_all(fetches).await?;
    }
    // A file in the user's folder may be commented out, but each of a release's files is needed.
    for part in files.chunks(if wanted.default.is_some() { 1 } else { files.len() }) {
        objects.extend(manifest::objects(if let [file] = part { &file.shown } else { &wanted.name }, part)?);
    }
    if let Some((chosen, recipe)) = &wanted.default {
        edit::apply(recipe, &mut objects)?;
        edit::use_images(&chosen.release.newer_images, &mut objects);
    }
    if wanted.uses_outbound {
        outbound::add_to(&mut objects);
    }
    Ok(Addon { wanted, revision, objects, extras, late_groups })
}
