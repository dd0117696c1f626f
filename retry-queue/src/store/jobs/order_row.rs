//! The position of an `ordered` job among the jobs of its kind and key.

use super::Entry;
use crate::JobId;
use crate::store::sql::row;

/// Names one sequence of ordered jobs, by key and kind.
pub(in crate::store) type Order = (String, String);

row! {
    /// An ordered job's row in `retry_order`.
    #[derive(Clone, Debug)]
    pub(crate) struct OrderRow {
        pub(in crate::store) key: String,
        pub(in crate::store) kind: String,
        /// The job's id, or a new number from the sequence of ids if the job was relaunched.
        pub(in crate::store) position: i64,
        pub(in crate::store) job: JobId,
        /// Lets the statistics count the job as queued or retrying while it is behind another.
        pub(in crate::store) is_retry: bool,
    }
}

impl OrderRow {
    /// `None` if the job is not ordered. `stored` is its `order_position`.
    pub(in crate::store) fn of(entry: &Entry, stored: Option<i64>) -> Option<Self> {
        let position = stored.map(|position| if position == 0 { entry.job.0 } else { position })?;
        let Entry { job, is_retry, .. } = *entry;
        Some(Self { key: entry.key.clone()?, kind: entry.kind.clone(), position, job, is_retry })
    }

    pub(in crate::store) fn order(&self) -> Order {
        (self.key.clone(), self.kind.clone())
    }
}
