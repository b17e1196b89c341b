//! The disks' key as the machines have it, so that `cctl attach` leaves an edit of it pending.

use cctl_config::{Config, Provider};

/// The key that each role's disks have, once a machine or a scaling group of that role was seen.
#[derive(Default)]
pub(super) struct LiveKey {
    pub control_plane: Option<Option<String>>,
    /// It counts first. A group's model has the key as the templates wrote it, and never a cloud's default.
    pub workers: Option<Option<String>>,
}

impl LiveKey {
    /// For `LiveCluster::provider`. `None` if the config's own is right.
    pub fn provider(self, config: &Config) -> Option<Provider> {
        let live = self.workers.or(self.control_plane)?;
        let is_as_configured = match (&live, config.provider.disk_key()) {
            // Azure changes the letter case of an id.
            (Some(live), Some(configured)) if matches!(config.provider, Provider::Azure(_)) => {
                live.eq_ignore_ascii_case(configured)
            }
            // An override file of the user's may set it.
            (Some(_), None) => config.terraform_folder.is_some(),
            (live, configured) => live.as_deref() == configured,
        };
        (!is_as_configured).then(|| config.provider.clone().with_disk_key(live))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_record_gets_the_key_that_the_machines_have() {
        let recorded = |configured: Option<&str>, live: Option<&str>, has_own_files: bool| {
            let provider = Provider::Azure(Default::default()).with_disk_key(configured.map(str::to_owned));
            let mut config = Config::new("demo", provider);
            config.terraform_folder = has_own_files.then(|| "own".into());
            let live =
                LiveKey { control_plane: Some(Some("older".into())), workers: Some(live.map(str::to_owned)) };
            live.provider(&config).unwrap_or(config.provider).disk_key().map(str::to_owned)
        };
        assert_eq!(recorded(Some("new"), None, false), None);
        assert_eq!(recorded(Some("new"), Some("old"), true).as_deref(), Some("old"));
        assert_eq!(recorded(None, Some("old"), false).as_deref(), Some("old"));
        assert_eq!(recorded(None, Some("overridden"), true), None);
        assert_eq!(recorded(Some("same"), Some("SAME"), false).as_deref(), Some("same"));
    }
}
