//! The add-ons: fetched from their makers or read from the user's files, edited, and made ready to apply.

mod confine;
mod download;
mod edit;
mod edit_container;
mod enforcer;
mod files;
mod manifest;
mod outbound;
mod pod_logins;
mod release;
mod render;
pub(crate) mod source;
pub(crate) mod wanted;

use futures_util::future::{join_all, try_join_all};
use serde_json::Value;

pub use self::enforcer::PolicySurvey;
use self::files::File;
pub use self::pod_logins::admission_policy;
pub use self::release::{Chosen, Installed, releases};
pub use self::render::{Rendered, Workload};
pub use self::wanted::Request;
use self::wanted::Wanted;
use crate::{Error, Result};

/// The most that one add-on's files may hold together.
const MAX_BYTES: usize = 32 << 20;

/// Add-ons that lack only what the cluster's creation decides.
pub struct Fetched {
    addons: Vec<Addon>,
    /// Why the policy enforcer is not among them, where the cluster can do without it.
    pub enforcer_failure: Option<Error>,
}

struct Addon {
    wanted: Wanted,
    revision: String,
    objects: Vec<Value>,
}

/// The add-ons that a config asks for. It has the user's manifests as they were when it was read, so
/// that an edit during a run cannot enter that run.
pub struct AddonSet(Vec<(Wanted, Vec<File>)>);

impl AddonSet {
    /// It uses no network.
    pub fn read(request: Request) -> Result<Self> {
        let with_files = |wanted: Wanted| wanted.own_files().map(|files| (wanted, files));
        wanted::all(request)?.into_iter().map(with_files).collect::<Result<_>>().map(Self)
    }

    /// For a cluster that is in use. Its mirrors may lack a policy enforcer that its config has never asked for.
    pub fn for_running_cluster(mut self, request: Request) -> Self {
        let is_asked_for = request.config.kubernetes.iter().any(|own| own.addons.network_policy.is_some());
        for (wanted, _) in self.0.iter_mut().filter(|(wanted, _)| wanted.is_enforcer() && !is_asked_for) {
            wanted.is_awaited = false;
            wanted.is_optional = !request.installed.contains_key(&wanted.name);
        }
        self
    }

    /// Each add-on's name, in the order of application, with a revision that changes whenever it must
    /// be applied again.
    pub fn revisions(&self) -> Vec<(String, String)> {
        self.0.iter().map(|(wanted, files)| (wanted.name.clone(), wanted.revision(files))).collect()
    }

    /// Downloads, parses and edits those that are named, so that a fault shows before anything is created.
    pub async fn fetch(self, names: &[String]) -> Result<Fetched> {
        let has_enforcer = self.0.iter().any(|(wanted, _)| wanted.is_enforcer());
        let named = self.0.into_iter().filter(|(wanted, _)| names.contains(&wanted.name));
        let fetches = named.map(async |(wanted, files)| (wanted.is_optional, fetch_one(wanted, files).await));
        let mut fetched = Fetched { addons: Vec::new(), enforcer_failure: None };
        for outcome in join_all(fetches).await {
            match outcome {
                (true, Err(error)) => fetched.enforcer_failure = Some(error),
                (_, addon) => fetched.addons.push(addon?),
            }
        }
        for own in fetched.addons.iter().filter(|addon| has_enforcer && addon.wanted.default.is_none()) {
            enforcer::refuse_another(&own.wanted.name, &own.objects)?;
        }
        Ok(fetched)
    }
}

async fn fetch_one(wanted: Wanted, mut files: Vec<File>) -> Result<Addon> {
    let revision = wanted.revision(&files);
    if files.is_empty() {
        let fetches =
            wanted.sources.iter().map(|(download, source)| source.fetch(download.sha256.as_deref()));
        files = try_join_all(fetches).await?;
    }
    let mut objects = Vec::new();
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
    Ok(Addon { wanted, revision, objects })
}
