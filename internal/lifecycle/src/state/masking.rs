//! What a state tells about which texts are secret.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use cctl_engine::{Secrets, State};

use crate::model::StackRecord;

/// The names of the outputs that the templates of any target have.
static TEMPLATE_OUTPUTS: LazyLock<BTreeSet<String>> = LazyLock::new(|| {
    let targets = cctl_cloud::TARGETS.iter().map(|target| target.name());
    let files = targets
        .flat_map(|target| cctl_templates::cluster(target).into_iter().chain(cctl_templates::iam(target)));
    let root_files = files.filter(|(path, _)| !path.starts_with("modules"));
    let text: String = root_files.map(|(_, content)| cctl_host::text(&content).into_owned()).collect();
    text.lines()
        .filter_map(|line| Some(line.strip_prefix("output \"")?.split('"').next()?.to_owned()))
        .collect()
});

/// Learns a state's secrets, and keeps the outputs of cctl's own templates readable. Otherwise, storing
/// the endpoint in a parameter, whose value is sensitive, would mask `cctl output endpoint`.
pub(crate) fn learn(entry: &StackRecord, state: &State, secrets: &Secrets) {
    state.teach(secrets);
    entry
        .inputs
        .cluster()
        .into_iter()
        .for_each(|cluster| cctl_kubernetes::conceal_proxy(&cluster.config, secrets));
    entry.identity.keep_readable(secrets);
    for (name, output) in &state.outputs {
        if !output.sensitive && TEMPLATE_OUTPUTS.contains(name) {
            secrets.keep_all_readable(&output.value);
        }
    }
}
