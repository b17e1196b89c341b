//! Which release of each default add-on a cluster gets.

use std::collections::BTreeMap;

use cctl_catalog::{Addon, Release};
use cctl_config::{Config, DefaultAddon};

use crate::{Error, Result};

/// The revision of each add-on that a cluster has, by the add-on's name. A new cluster has none.
pub type Installed = BTreeMap<String, String>;

#[derive(Clone, Copy)]
pub struct Chosen {
    pub addon: DefaultAddon,
    /// All of the add-on's releases.
    pub known: &'static Addon,
    pub release: &'static Release,
}

/// The default add-ons that a config asks for, in the order of application. Each has the release that the
/// config names; or else the installed one, if that supports the config's Kubernetes; or else the newest.
pub fn releases(config: &Config, installed: &Installed) -> Result<Vec<Chosen>> {
    let Some(kubernetes) = &config.kubernetes else { return Ok(Vec::new()) };
    let (minor, mut all) = (kubernetes.release().minor, Vec::new());
    for addon in DefaultAddon::ALL {
        let Some(known) = addon.in_catalog(config) else { continue };
        let kept = match (addon.release(&kubernetes.addons), installed.get(addon.name())) {
            (Some(named), _) => known.release(named),
            (None, Some(revision)) => Some(of_revision(addon, known, revision)?),
            (None, None) => None,
        };
        let release =
            kept.filter(|kept| kept.supports(minor)).unwrap_or_else(|| known.default_release(minor));
        all.push(Chosen { addon, known, release });
    }
    Ok(all)
}

/// A revision is the release's title, and then a hash in parentheses.
fn of_revision(addon: DefaultAddon, known: &'static Addon, revision: &str) -> Result<&'static Release> {
    let title = revision.split(" (").next().unwrap_or(revision);
    known.releases.iter().find(|release| release.title == title).ok_or_else(|| {
        Error::invalid_input(
            format!("the cluster's {} is {title}, which this cctl does not know", addon.name()),
            format!("use a newer cctl, or name a release in `kubernetes.addons.releases.{}`", addon.key()),
        )
    })
}
