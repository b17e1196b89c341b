//! A snapshot: etcd's data, and the keys without which it is of no use.

pub struct Snapshot;
