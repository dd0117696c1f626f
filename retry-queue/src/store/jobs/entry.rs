//! The columns of a job that decide when it may start. `retry_waiting` keeps a copy of them.

use crate::JobId;
use crate::store::Lock;
use crate::store::sql::row;
use crate::time::Micros;

/// What claims sort jobs by: the negated priority, the due time and the id.
pub(crate) type SortKey = (i64, Micros, JobId);

row! {
    /// What a claim needs to know of a waiting job.
    #[derive(Clone, Debug, PartialEq)]
    pub(crate) struct Entry {
        pub(crate) job: JobId,
        pub(crate) kind: String,
        pub(crate) is_retry: bool,
        pub(crate) priority: i16,
        pub(crate) due_at: Micros,
        /// The job must run alone on its worker.
        pub(crate) alone: bool,
        /// The last worker to claim the job could not decode its arguments, so the job absorbs no
        /// push and is merged with no duplicate.
        pub(crate) undecodable: bool,
        pub(crate) key: Option<String>,
        pub(crate) unique: Option<String>,
    }
}

impl Entry {
    pub(crate) fn sort_key(&self) -> SortKey {
        (-i64::from(self.priority), self.due_at, self.job)
    }

    pub(in crate::store) fn unique_lock(&self) -> Option<Lock<'_>> {
        Some(Lock { name: self.unique.as_deref()?, kind: &self.kind })
    }

    /// The locks that the job holds while it runs: its key and its unique value.
    pub(crate) fn locks(&self) -> impl Iterator<Item = Lock<'_>> {
        self.key.as_deref().map(Lock::key).into_iter().chain(self.unique_lock())
    }
}
