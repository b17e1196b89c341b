//! Which image each node group runs.

use std::collections::BTreeMap;

use cctl_config::{Config, NodeGroup};

use crate::{Architecture, Error, Image, Pins, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wanted<'a> {
    Named(&'a str),
    Stock(Architecture),
}

/// Each group's image, by its key. Only what was never pinned is looked up, and that only once.
pub(crate) async fn choose<'a, Lookup: Future<Output = Result<Image>>>(
    config: &'a Config,
    cluster_image: Option<&'a str>,
    earlier: Option<&Pins>,
    architecture: impl Fn(&NodeGroup) -> Option<Architecture>,
    look_up: impl Fn(Wanted<'a>) -> Lookup,
) -> Result<BTreeMap<String, Image>> {
    let mut images = BTreeMap::<String, Image>::new();
    for (key, group) in &config.node_groups {
        let (named, nodes) = (group.image.as_deref().or(cluster_image), architecture(group));
        let own = earlier.and_then(|earlier| earlier.images.get(key));
        let mut known = own
            .into_iter()
            .chain(earlier.iter().flat_map(|pins| pins.images.values()))
            .chain(images.values());
        let pinned = match named {
            Some(name) => known.find(|image| image.named.as_deref() == Some(name) || image.id == name),
            // Taking `image` out of the config moves no node to another image.
            None => own
                .filter(|image| image.runs_on(nodes))
                .or_else(|| known.find(|image| image.named.is_none() && image.runs_on(nodes))),
        };
        let image = match pinned.cloned() {
            Some(image) => image,
            None => {
                let wanted = named.map_or(Wanted::Stock(nodes.unwrap_or(Architecture::Amd64)), Wanted::Named);
                Image { named: named.map(str::to_owned), ..look_up(wanted).await? }
            }
        };
        if let Some(needed) = nodes.filter(|_| !image.runs_on(nodes)) {
            return Err(Error::invalid_input(
                format!(
                    "the group `{key}` needs an {needed} image for {}, and {} is none",
                    group.size(),
                    image.id
                ),
                format!(
                    "set `nodeGroups.{key}.image` to an {needed} image, or change the group's `instanceType`"
                ),
            ));
        }
        images.insert(key.clone(), image);
    }
    Ok(images)
}

/// All of a group's types start from one image.
pub(crate) fn check_one_architecture(
    key: &str,
    group: &NodeGroup,
    architecture: impl Fn(&String) -> Option<Architecture>,
) -> Result<()> {
    let first = &group.types()[0];
    group.types().iter().find(|name| architecture(name) != architecture(first)).map_or(Ok(()), |other| {
        Err(Error::invalid_input(
            format!("{first} and {other} cannot run the same image"),
            format!("list the types of one architecture in `nodeGroups.{key}.instanceTypes`"),
        ))
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;
    use crate::pins::Survey;

    /// Each look-up gives a newer image. A type or a name that starts with `arm` is arm64.
    async fn pin(groups: &str, earlier: Option<&Pins>, lookups: &AtomicU32) -> Result<Pins> {
        let text = format!(
            "{{ version: v1, name: a, provider: {{ aws: {{ region: r }} }},
               nodeGroups: {{ a: {{ role: control-plane, count: 1, instanceType: x }}, {groups} }} }}"
        );
        let config =
            cctl_config::parse(text.replace("WORKER", "role: worker, count: 1").as_bytes(), &|_| Vec::new())
                .unwrap();
        let of = |name: &str| if name.starts_with("arm") { Architecture::Arm64 } else { Architecture::Amd64 };
        let look_up = |wanted| async move {
            let (name, architecture) = match wanted {
                Wanted::Named(name) => (name.to_owned(), of(name)),
                Wanted::Stock(architecture) => (architecture.to_string(), architecture),
            };
            Ok(Image::new(format!("{name}.{}", lookups.fetch_add(1, Ordering::SeqCst)), Some(architecture)))
        };
        let images = choose(&config, None, earlier, |group| Some(of(&group.instance_type)), look_up).await?;
        Ok(Pins::new(&config, Survey::new(&config, images), earlier))
    }

    fn ids(pins: &Pins) -> Vec<&str> {
        pins.images.values().map(|image| image.id.as_str()).collect()
    }

    #[tokio::test]
    async fn an_image_is_looked_up_once_for_each_architecture_and_name() {
        let lookups = AtomicU32::new(0);
        let groups = "b: { WORKER, instanceType: arm }, c: { WORKER, instanceType: x, image: gpu }";
        let first = pin(groups, None, &lookups).await.unwrap();
        assert_eq!(ids(&first), ["amd64.0", "arm64.1", "gpu.2"]);

        let groups = "b: { WORKER, instanceType: x }, c: { WORKER, instanceType: x },
                      d: { WORKER, instanceType: arm }, e: { WORKER, instanceType: x, image: gpu }";
        let second = pin(groups, Some(&first), &lookups).await.unwrap();
        assert_eq!(ids(&second), ["amd64.0", "amd64.0", "gpu.2", "arm64.1", "gpu.2"]);

        let refused = pin("b: { WORKER, instanceType: arm, image: gpu }", Some(&first), &lookups).await;
        assert!(refused.unwrap_err().to_string().contains("`b` needs an arm64 image"));
    }
}
