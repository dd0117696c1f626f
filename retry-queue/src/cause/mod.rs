//! The root cause of a job's failure, and groups of jobs that have the same root cause.

mod mask;

use std::hash::Hasher;
use std::time::SystemTime;

use serde::Serialize;

use crate::time::{self, Micros};
use crate::{Failure, JobId, JobRecord, Postponement, failure};

/// The failing jobs of one kind that have one root cause, from [`Queue::errors`](crate::Queue::errors).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ErrorGroup {
    /// A short id, for [`Filter::cause`](crate::Filter::cause). It is the same in every store. It is empty
    /// for the group that sums up a kind's causes beyond the largest 10,000.
    pub group: String,
    /// The jobs' `name`.
    pub kind: String,
    /// The root cause's message, with `#` for numbers, ids and addresses.
    pub root_cause: String,
    /// How many jobs there are.
    pub count: u64,
    /// How many of them are dead.
    pub dead: u64,
    /// How many of them are waiting after a postponement.
    pub postponed: u64,
    /// The earliest of the jobs' latest failures.
    #[serde(with = "time::required")]
    pub first_seen: SystemTime,
    /// The latest of them.
    #[serde(with = "time::required")]
    pub last_seen: SystemTime,
    /// The job that failed last.
    pub example_id: JobId,
    /// Its error, with all its causes.
    pub example: String,
}

/// What is stored with a job about its latest failure or postponement.
#[derive(Clone)]
pub(crate) struct Cause {
    pub(crate) at: Micros,
    pub(crate) group: String,
    /// The root cause, masked.
    pub(crate) masked: String,
    /// The error and all its causes, in lower case.
    pub(crate) searchable: String,
}

impl Cause {
    /// The cause of the postponement if there is one, and otherwise of the failure.
    pub(crate) fn of(
        kind: &str,
        postponement: Option<&Postponement>,
        failure: Option<&Failure>,
    ) -> Option<Self> {
        let (at, error, causes, location) = match postponement {
            Some(it) => (it.at, &it.reason, &it.causes, None),
            None => failure.map(|it| (it.at, &it.error, &it.causes, it.location.as_ref()))?,
        };
        let masked = mask::mask(failure::root_cause(error, causes));
        // Two panics with one message are different faults if they are in different places.
        let masked = location.map(|place| format!("{masked} (at {place})")).unwrap_or(masked);
        // An imported failure may hold a NUL, which PostgreSQL cannot store.
        let [masked, searchable] =
            [masked, chain(error, causes).to_lowercase()].map(|it| it.replace('\0', ""));
        Some(Self { at: time::from_system(at), group: group_id(kind, &masked), masked, searchable })
    }
}

/// The error that a job is grouped by, with all its causes.
pub(crate) fn latest_text(job: &JobRecord) -> String {
    let postponement =
        job.postponement.as_ref().filter(|_| job.is_postponed() || job.failures.is_empty());
    let postponed = postponement.map(|it| chain(&it.reason, &it.causes));
    postponed
        .or_else(|| job.failures.last().map(|it| chain(&it.error, &it.causes)))
        .unwrap_or_default()
}

fn chain(error: &str, causes: &[String]) -> String {
    causes.iter().fold(error.to_owned(), |text, cause| text + ": " + cause)
}

pub(crate) fn group_id(kind: &str, cause: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    for part in [kind, "\0", cause] {
        hasher.write(part.as_bytes());
    }
    let hash = hasher.finish();
    format!("{:08x}", (hash ^ (hash >> 32)) & 0xffff_ffff)
}
