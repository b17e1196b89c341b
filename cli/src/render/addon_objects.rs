//! What a plan does to the add-ons' objects.

use cctl_engine::Action;
use cctl_lifecycle::ObjectChange;

use super::attributes::difference_lines;
use super::{harmless, paint, sign};

/// A new version of a CRD may differ in thousands of fields. `-o json` has them all.
const SHOWN_FIELDS: usize = 20;

pub(super) fn object_lines(change: &ObjectChange) -> String {
    let is_release = change.address.as_str().starts_with("release/");
    let remarks = [
        change.is_drift.then(|| format!("of {}", change.addon)),
        match change.action {
            Action::Create if change.is_drift => Some("was deleted, and is made anew".to_owned()),
            _ if change.is_drift && is_release => Some("its last revision is not cctl's".to_owned()),
            _ if change.is_drift => Some("is put back".to_owned()),
            Action::Forget => Some("stays in the cluster".to_owned()),
            _ => change.is_adopted.then(|| "adopted".to_owned()),
        },
    ];
    let loss = change.loss.map(|loss| paint::danger(format!("destroys {loss}")));
    let remarks: Vec<_> = remarks.iter().flatten().map(|remark| harmless(remark)).chain(loss).collect();
    let remarks = if remarks.is_empty() { String::new() } else { format!("  ({})", remarks.join(", ")) };
    let fields: String = change.differences.iter().take(SHOWN_FIELDS).map(difference_lines).collect();
    let more = match change.differences.len().saturating_sub(SHOWN_FIELDS) {
        0 => String::new(),
        more => format!("      and {more} more\n"),
    };
    format!("  {} {}{remarks}\n{fields}{more}", sign(change.action), harmless(change.address.as_str()))
}
