//! What is shown before a question, and the question itself.

use std::collections::BTreeMap;

use cctl_cloud::{Found, Stack};
use cctl_engine::{Action, Release};
use cctl_lifecycle::{HeldLock, Question, Removals};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{count, duration, found_json, harmless, paint, place, sign};

pub fn prompt(question: &Question) -> String {
    match question {
        Question::Apply(_) => "Apply this?".to_owned(),
        Question::Remove(removals) => format!("Remove {} for good?", removals.identity.name),
        Question::RollBack(_) => "Remove what was created so far?".to_owned(),
        Question::MoveState { .. } => "Move the state?".to_owned(),
        Question::MoveResources(_) => "Move them?".to_owned(),
        Question::Restore(_) => "Restore it?".to_owned(),
        Question::Attach(_) => "Attach it?".to_owned(),
        Question::CreateBucket(_) => "Create it?".to_owned(),
        Question::RemoveWorkspace(_) => "Remove them?".to_owned(),
        Question::Unlock(_) => "Break the lock?".to_owned(),
        Question::RotateKey { .. } => "Rotate it?".to_owned(),
        Question::DownloadHelm(_) => {
            format!("Download Helm {} into your cache?", cctl_kubernetes::HELM_VERSION)
        }
        Question::Download(Release { flavor, version, .. }) => {
            format!("Download {flavor} {version} into your cache?")
        }
    }
}

/// The key in the JSON document, the text and the JSON. `None` if it has been shown already.
pub fn subject(question: &Question) -> Option<(&'static str, String, Value)> {
    Some(match question {
        Question::Apply(_) | Question::RollBack(_) | Question::Download(_) | Question::DownloadHelm(_) => {
            return None;
        }
        Question::Remove(removals) => ("removal", removals_text(removals), removals_json(removals)),
        Question::MoveState { from, to } => (
            "stateMove",
            format!(
                "`state:` has changed. Move the state from {} to {}\n\n",
                paint::strong(from),
                paint::strong(to)
            ),
            json!({ "from": from.to_string(), "to": to.to_string() }),
        ),
        Question::MoveResources(moves) => {
            let lines: String = moves.iter().map(|step| format!("  {} → {}\n", step.from, step.to)).collect();
            let text = format!(
                "Change these addresses in the state\n{}\nThe state is backed up first, and the cloud is not changed.\n\
                 The next plan deletes what has an address that the templates lack.\n\n",
                harmless(&lines)
            );
            ("moves", text, json!(moves))
        }
        Question::Restore(backup) => {
            let (name, resources) = (backup.entry.identity.full_name(), count(backup.resources, "resource"));
            let text = format!(
                "Restore the {} state of {} from {:.0} ({resources})\nThe current state is backed up first, and the cloud is not changed.\n\n",
                backup.stack().name(),
                paint::strong(name),
                backup.taken,
            );
            ("backup", text, json!(backup.id))
        }
        Question::Attach(cluster) => {
            let text = format!(
                "Attach {} in {} to this workspace.\nIf its earlier state still exists, nobody may use that again: the two would not share a lock.\n\n",
                harmless(&cluster.full_name()),
                harmless(&cluster.region)
            );
            ("found", text, json!(cluster.full_name()))
        }
        Question::CreateBucket(bucket) => {
            ("bucket", format!("Create {}, and turn its protections on\n\n", harmless(bucket)), json!(bucket))
        }
        Question::RemoveWorkspace(folder) => {
            let folder = folder.display().to_string();
            (
                "workspace",
                format!("Remove cctl.yaml and cctl-data from {}. They hold no cluster.\n", harmless(&folder)),
                json!(folder),
            )
        }
        Question::RotateKey { kind, effects } => {
            let lines: String = effects.iter().map(|effect| format!("  {}\n", harmless(effect))).collect();
            ("effects", format!("Rotate the {kind} key\n{lines}\n"), json!(effects))
        }
        Question::Unlock(locks) => {
            let warning = "If that run is still at work, a second one may damage the state.\n\n";
            (
                "locks",
                locks.iter().map(lock_text).collect::<String>() + warning,
                locks.iter().map(lock_json).collect(),
            )
        }
    })
}

fn removals_text(removals: &Removals) -> String {
    let Removals { identity, recorded, unrecorded, volumes, .. } = removals;
    let noun = if removals.stack == Stack::Cluster { "cluster" } else { "node identities" };
    let mut text = format!(
        "Remove the {noun} {} (uid {}) from {}\n",
        paint::strong(&identity.name),
        identity.uid,
        place(identity)
    );
    let mut by_purpose = BTreeMap::<_, String>::new();
    for (address, part) in recorded {
        *by_purpose.entry(part.purpose).or_default() += &format!("  {} {address}\n", sign(Action::Delete));
    }
    let list = |action, found: &[Found]| {
        found.iter().map(|found| format!("  {} {}\n", sign(action), harmless(&found.to_string()))).collect()
    };
    let others = [
        ("Made by Kubernetes or by an interrupted run".to_owned(), list(Action::Delete, unrecorded)),
        match removals.delete_volumes {
            true => ("Volumes, with their data".to_owned(), list(Action::Delete, volumes)),
            false => (
                "Volumes that are kept, unless you add --delete-volumes".to_owned(),
                list(Action::Keep, volumes),
            ),
        },
    ];
    for (title, lines) in
        by_purpose.into_iter().map(|(purpose, lines)| (purpose.to_string(), lines)).chain(others)
    {
        if !lines.is_empty() {
            text += &format!("\n{}\n{lines}", paint::strong(title));
        }
    }
    text + "\n"
}

fn removals_json(removals: &Removals) -> Value {
    json!({
        "stack": removals.stack,
        "identity": removals.identity,
        "recorded": removals.recorded.iter().map(|(address, _)| address).collect::<Vec<_>>(),
        "unrecorded": found_json(&removals.unrecorded),
        "volumes": found_json(&removals.volumes),
        "deleteVolumes": removals.delete_volumes,
    })
}

fn lock_text(lock: &HeldLock) -> String {
    let ago = |verb: &str, time: Option<Timestamp>| {
        let age = time.map(|time| Timestamp::now().duration_since(time).try_into().unwrap_or_default());
        age.map(|age| format!(", {verb} {} ago", duration(age))).unwrap_or_default()
    };
    format!(
        "The lock on {} is held by {}{}{}.{}\n",
        lock.subject,
        paint::strong(harmless(&lock.owner)),
        ago("taken", lock.since),
        ago("renewed", lock.renewed),
        if lock.renewed.is_some() { " A run that is alive renews it only every 5 minutes." } else { "" }
    )
}

fn lock_json(lock: &HeldLock) -> Value {
    json!({ "subject": lock.subject, "owner": lock.owner, "since": lock.since, "renewed": lock.renewed })
}
