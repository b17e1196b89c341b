//! The add-ons: fetched from their makers or read from the user's files, edited, and made ready to apply.

mod confine;
mod download;
mod edit;
mod edit_container;
mod files;
mod manifest;
mod render;
mod source;
mod wanted;

use std::path::Path;

use cctl_cloud::Target;
use cctl_config::Config;
use futures_util::future::try_join_all;
use serde_json::Value;

pub use self::render::{Rendered, Workload};
use self::wanted::Wanted;
use crate::Result;

/// The most that one add-on's files may hold together.
const MAX_BYTES: usize = 32 << 20;

/// Add-ons that lack only what the cluster's creation decides.
pub struct Fetched(Vec<Addon>);

struct Addon {
    wanted: Wanted,
    revision: String,
    objects: Vec<Value>,
}

/// Each wanted add-on's name, in the order of application, with a revision that changes whenever it
/// must be applied again. It uses no network.
pub fn revisions(target: &dyn Target, config: &Config, root: &Path) -> Result<Vec<(String, String)>> {
    let revision = |wanted: Wanted| Ok((wanted.name.clone(), wanted.revision(&wanted.own_files()?)));
    wanted::all(target, config, root)?.into_iter().map(revision).collect()
}

/// Downloads, parses and edits those that are named, so that a fault shows before anything is created.
pub async fn fetch(target: &dyn Target, config: &Config, root: &Path, names: &[String]) -> Result<Fetched> {
    let named = wanted::all(target, config, root)?.into_iter().filter(|wanted| names.contains(&wanted.name));
    Ok(Fetched(try_join_all(named.map(fetch_one)).await?))
}

async fn fetch_one(wanted: Wanted) -> Result<Addon> {
    let mut files = wanted.own_files()?;
    let revision = wanted.revision(&files);
    if files.is_empty() {
        files = try_join_all(wanted.sources.iter().map(source::Source::fetch)).await?;
    }
    let mut objects = Vec::new();
    // A file in the user's folder may be commented out, but each of a release's files is needed.
    for part in files.chunks(if wanted.default.is_some() { 1 } else { files.len() }) {
        objects.extend(manifest::objects(if let [file] = part { &file.shown } else { &wanted.name }, part)?);
    }
    if let Some((_, recipe)) = &wanted.default {
        edit::apply(recipe, &mut objects)?;
    }
    Ok(Addon { wanted, revision, objects })
}
