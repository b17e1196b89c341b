//! Manifests of our own at the addresses of the default add-ons, from `tests/testbed/addons`.

use std::collections::BTreeMap;
use std::path::Path;

use cctl_cloud::addon::DefaultAddon;
use cctl_config::Config;

/// The text for each URL of a config's add-ons, without its `https://`.
pub fn files(config: &Config) -> BTreeMap<String, String> {
    let (target, mut files) = (cctl_cloud::target(config.provider.name()).unwrap(), BTreeMap::new());
    for addon in DefaultAddon::ALL {
        let Some(recipe) = target.addon(addon, config) else { continue };
        let owner = if addon == DefaultAddon::PodNetwork { "" } else { target.name() };
        let name = format!("{owner} {}", addon.name()).trim().replace(' ', "-");
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("testbed/addons/{name}.yaml"));
        for (index, url) in recipe.urls.iter().enumerate() {
            // One file holds all that matters, and no other may be empty.
            let text = match index {
                0 => std::fs::read_to_string(&path).unwrap(),
                _ => format!("{{ apiVersion: v1, kind: ConfigMap, metadata: {{ name: {name}-{index} }} }}"),
            };
            files.insert(url.strip_prefix("https://").unwrap().to_owned(), text);
        }
    }
    files
}

/// Serves them on loopback. The URL that it returns is the mirror for `https://`.
pub fn serve(files: BTreeMap<String, String>) -> String {
    let port = super::serve(move |request| match files.get(&request.path[1..]) {
        Some(text) => super::http::answer(200, text),
        None => super::http::answer(404, ""),
    });
    format!("http://127.0.0.1:{port}/")
}
