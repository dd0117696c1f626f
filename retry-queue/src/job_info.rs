use std::collections::BTreeMap;
use std::fmt;

use crate::JobId;
use crate::store::leases::Claim;

/// The job whose try is about to start, for [`Worker::span`](crate::Worker::span).
#[derive(Clone, Copy)]
pub struct JobInfo<'a>(pub(crate) &'a Claim);

impl<'a> JobInfo<'a> {
    /// The job's id.
    #[must_use]
    pub fn id(self) -> JobId {
        self.0.id
    }

    /// The job's `name`.
    #[must_use]
    pub fn kind(self) -> &'a str {
        &self.0.entry.kind
    }

    /// The number of this try, from 1.
    #[must_use]
    pub fn attempt(self) -> u32 {
        self.0.tries
    }

    /// The job's `key`.
    #[must_use]
    pub fn key(self) -> Option<&'a str> {
        self.0.entry.key.as_deref()
    }

    /// The job's [metadata](crate::JobRecord::meta).
    #[must_use]
    pub fn meta(self) -> &'a BTreeMap<String, String> {
        &self.0.meta
    }
}

impl fmt::Debug for JobInfo<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobInfo")
            .field("id", &self.id())
            .field("kind", &self.kind())
            .finish_non_exhaustive()
    }
}
