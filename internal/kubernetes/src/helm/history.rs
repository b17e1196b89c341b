//! What a release's history tells.

use serde::Deserialize;

/// cctl describes each release that it makes with this, and the add-on's revision.
pub(super) const DESCRIPTION: &str = "cctl: ";

/// The oldest first. It is empty if there is no such release.
#[derive(Default, Deserialize)]
pub(crate) struct History(Vec<Entry>);

#[derive(Deserialize)]
struct Entry {
    revision: u32,
    status: String,
    description: String,
}

impl History {
    pub fn last(&self) -> Option<u32> {
        self.0.last().map(|entry| entry.revision)
    }

    /// The number of the last one that worked.
    pub fn deployed(&self) -> Option<u32> {
        self.0.iter().rfind(|entry| entry.status == "deployed").map(|entry| entry.revision)
    }

    /// The add-on's revision that runs, also after a rollback. `None` if the last operation did not
    /// finish, or was someone else's upgrade.
    pub fn addon_revision(&self) -> Option<String> {
        let mut entry = self.0.last().filter(|entry| entry.status == "deployed")?;
        while let Some(number) = entry.description.strip_prefix("Rollback to ") {
            entry = self
                .0
                .iter()
                .find(|old| old.revision < entry.revision && number.parse() == Ok(old.revision))?;
        }
        entry.description.strip_prefix(DESCRIPTION).map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_revision_is_that_of_cctls_last_upgrade_unless_someone_has_changed_the_release() {
        let revision = |last: (&str, &str)| {
            let all = [("superseded", "cctl: one"), ("superseded", "cctl: two"), last];
            let entry = |(revision, (status, description)): (u32, (&str, &str))| Entry {
                revision,
                status: status.into(),
                description: description.into(),
            };
            History((4..).zip(all).map(entry).collect()).addon_revision()
        };
        assert_eq!(revision(("deployed", "cctl: three")).as_deref(), Some("three"));
        assert_eq!(revision(("deployed", "Rollback to 4")).as_deref(), Some("one"));
        for last in
            [("deployed", "Upgrade complete"), ("deployed", "Rollback to 1"), ("failed", "cctl: three")]
        {
            assert_eq!(revision(last), None);
        }
    }
}
