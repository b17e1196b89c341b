//! Text and JSON for what the lifecycle reports. Nothing here prints.

mod nodes;
mod outputs;
pub mod paint;
mod plan_json;
mod plan_text;
mod question;
mod words;

use cctl_cloud::{Found, GroupSummary};
use cctl_lifecycle::Holder;
use serde_json::{Value, json};

pub use self::nodes::{groups_text, nodes_json, nodes_summary};
pub use self::outputs::{outputs_json, outputs_text, value_text};
pub use self::plan_json::plan_json;
pub use self::plan_text::plan_text;
pub use self::question::{prompt, subject};
pub use self::words::{count, duration, harmless, kinds, place, sign, some_of, table};

pub fn holder_json(holder: &Holder) -> Value {
    json!({ "command": holder.command, "user": holder.user, "host": holder.host, "pid": holder.pid, "since": holder.since })
}

pub fn group_json(group: &GroupSummary) -> Value {
    json!({ "role": group.role, "count": group.count, "instanceType": group.instance_type, "zones": group.zones })
}

pub fn found_json(found: &[Found]) -> Value {
    found.iter().map(|found| json!({ "kind": found.kind, "id": found.id })).collect()
}
