//! The add-ons that a config asks for.

use std::path::Path;

use cctl_cloud::Target;
use cctl_cloud::addon::{DefaultAddon, Recipe};
use cctl_config::Config;
use sha2::{Digest, Sha256};

use super::files::{self, File};
use super::source::{self, Source};
use crate::Result;

pub(super) struct Wanted {
    pub name: String,
    pub sources: Vec<Source>,
    /// A manifest's whole URL.
    address: String,
    /// `None` for the user's manifests.
    pub default: Option<(DefaultAddon, Recipe)>,
}

pub(super) fn all(target: &dyn Target, config: &Config, root: &Path) -> Result<Vec<Wanted>> {
    let Some(kubernetes) = &config.kubernetes else { return Ok(Vec::new()) };
    let (addons, mut all) = (&kubernetes.addons, Vec::<Wanted>::new());
    let locate = |reference: &String| Source::locate(reference, &kubernetes.mirrors.addons, root);
    for addon in DefaultAddon::ALL.into_iter().filter(|addon| addon.is_chosen(kubernetes)) {
        let Some(recipe) = target.addon(addon, config) else { continue };
        let sources = recipe.urls.iter().map(locate).collect::<Result<_>>()?;
        all.push(Wanted {
            name: addon.name().to_owned(),
            sources,
            address: String::new(),
            default: Some((addon, recipe)),
        });
    }
    for reference in &addons.manifests {
        // Two URLs may differ only in what is not shown.
        let shown = source::shown(reference);
        let mut name = shown.clone();
        for count in 2.. {
            if all.iter().all(|earlier| earlier.name != name) {
                break;
            }
            name = format!("{shown} ({count})");
        }
        all.push(Wanted {
            name,
            sources: vec![locate(reference)?],
            address: reference.clone(),
            default: None,
        });
    }
    Ok(all)
}

impl Wanted {
    /// The user's files. None if the add-on has a URL, even a mirrored one.
    pub fn own_files(&self) -> Result<Vec<File>> {
        match &self.sources[..] {
            [Source::Own { path, shown }] => files::read_all(path, shown),
            _ => Ok(Vec::new()),
        }
    }

    pub fn revision(&self, own_files: &[File]) -> String {
        match &self.default {
            Some((_, recipe)) => {
                let recipe_text = serde_json::to_string(recipe).expect("a recipe is plain data");
                format!("{} ({})", recipe.release, short_hash(&recipe_text))
            }
            // What a URL serves is taken to stay as it is. Its query may name a version.
            None if own_files.is_empty() => short_hash(&self.address),
            // A checkout with other line ends is no change.
            None => {
                short_hash(&Vec::from_iter(own_files.iter().flat_map(|file| file.text.lines())).join("\n"))
            }
        }
    }
}

pub(super) fn short_hash(text: &str) -> String {
    Sha256::digest(text)[..4].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::super::revisions;

    #[test]
    fn a_revision_changes_with_what_is_applied_and_with_nothing_else() {
        const CONFIG: &str = "
version: v1
name: demo
provider: { aws: { region: eu-central-1 } }
network: { podCidr: 10.244.0.0/16 }
nodeGroups: { main: { role: control-plane, count: 1, instanceType: m6a.large, diskSize: 30 } }
kubernetes:
  version: 1.34.3
  addons: { diskDriver: none, manifests: [a.yaml, 'https://a.test/b?v=1', 'https://a.test/b?v=2'] }
";
        let root = tempfile::tempdir().unwrap();
        let of = |old: &str, new: &str, file: &str| {
            std::fs::write(root.path().join("a.yaml"), file).unwrap();
            let config = cctl_config::parse(CONFIG.replace(old, new).as_bytes(), &cctl_cloud::check).unwrap();
            revisions(cctl_cloud::target("aws").unwrap(), &config, root.path()).unwrap()
        };
        let first = of("", "", "a\nb\n");
        let changed = |old, new, file| {
            Vec::from_iter(
                of(old, new, file).into_iter().filter(|now| !first.contains(now)).map(|(name, _)| name),
            )
        };

        let names: Vec<_> = first.iter().map(|(name, _)| name).collect();
        assert_eq!(
            names,
            ["pod network", "cloud controller", "a.yaml", "https://a.test/b", "https://a.test/b (2)"]
        );
        assert_eq!(changed("10.244", "10.245", "a\nb\n"), ["pod network"]);
        assert_eq!(changed("1.34.3", "1.35.0", "a\nb\n"), ["cloud controller"]);
        assert_eq!(changed("v=1", "v=3", "a\nc\n"), ["a.yaml", "https://a.test/b"]);
        assert_eq!(changed("", "", "\u{feff}a\r\nb\r\n"), [""; 0]);
        assert_eq!(changed("1.34.3", "1.34.4", "a\nb\n"), [""; 0]);
    }
}
