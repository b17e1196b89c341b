//! Changing the nodes of a cluster that serves, a few at a time.

mod record;

pub(crate) use self::record::RollRecord;
