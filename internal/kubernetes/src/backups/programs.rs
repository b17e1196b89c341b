//! The programs that take a snapshot on a control-plane node. Workers never get them.

use crate::script::write_file;

const FILES: [(&str, &str); 7] = [
    ("age_file.py", include_str!("../settings/node/age_file.py")),
    ("backup.py", include_str!("../settings/node/backup.py")),
    ("cloud.py", include_str!("../settings/node/cloud.py")),
    ("metrics.py", include_str!("../settings/node/metrics.py")),
    ("sigv4.py", include_str!("../settings/node/sigv4.py")),
    ("snapshot_file.py", include_str!("../settings/node/snapshot_file.py")),
    ("stores.py", include_str!("../settings/node/stores.py")),
];

/// A script that puts them into a folder.
pub(crate) fn install_programs(folder: &str) -> String {
    FILES.map(|(name, text)| write_file(&format!("{folder}/{name}"), text, 0o644)).concat()
}
