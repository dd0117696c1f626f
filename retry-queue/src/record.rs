//! What a store says about its jobs.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::json::Json;
use crate::progress::JobProgress;
use crate::{Failure, time};

/// Names a job within its store. A store never gives the same id out twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JobId(pub(crate) i64);

impl From<i64> for JobId {
    fn from(id: i64) -> Self {
        Self(id)
    }
}

impl From<JobId> for i64 {
    fn from(id: JobId) -> Self {
        id.0
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for JobId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim().parse().map(Self)
    }
}

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum State {
    /// Waiting for its first try.
    Queued,
    /// Claimed by a worker.
    Running,
    /// Failed, and waiting for its next try.
    Retrying,
    /// Returned a success.
    Succeeded,
    /// Failed for good. It stays until it is relaunched or purged.
    Dead,
    /// Stopped by [`Queue::cancel`](crate::Queue::cancel).
    Cancelled,
}

impl State {
    /// Every state, in the order of a job's life.
    pub const ALL: &'static [Self] = &[
        Self::Queued,
        Self::Running,
        Self::Retrying,
        Self::Succeeded,
        Self::Dead,
        Self::Cancelled,
    ];

    /// The name in lower case, as it is stored, exported and printed.
    #[must_use]
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Retrying => "retrying",
            Self::Succeeded => "succeeded",
            Self::Dead => "dead",
            Self::Cancelled => "cancelled",
        }
    }

    /// Whether the job has ended: succeeded, dead or cancelled.
    #[must_use]
    pub const fn is_finished(self) -> bool {
        matches!(self, Self::Succeeded | Self::Dead | Self::Cancelled)
    }

    pub(crate) const fn is_waiting(self) -> bool {
        matches!(self, Self::Queued | Self::Retrying)
    }

    /// The state in which a job waits after this many tries.
    pub(crate) const fn waiting_after(tries: u32) -> Self {
        if tries == 0 { Self::Queued } else { Self::Retrying }
    }

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|state| state.as_str() == name)
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Everything a store holds about one job.
///
/// With `serde_json` it reads and writes one line of `retryctl export`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a job as a JSON object")]
#[non_exhaustive]
pub struct JobRecord {
    /// Its id in this store.
    pub id: JobId,
    /// The job's `name`.
    pub kind: String,
    /// Where it is in its life.
    pub state: State,
    /// The arguments, as an object by name.
    pub args: Json,
    /// At most one job with this key runs at a time.
    pub key: Option<String>,
    /// Searchable labels.
    #[serde(default)]
    pub tags: Vec<String>,
    /// Tries since it was pushed or last relaunched, a running one included.
    #[serde(default)]
    pub tries: u32,
    /// When it was pushed.
    #[serde(with = "time::required")]
    pub created_at: SystemTime,
    /// When a queued or retrying job may start.
    #[serde(default, with = "time::optional")]
    pub due_at: Option<SystemTime>,
    /// When its latest try began.
    #[serde(default, with = "time::optional")]
    pub started_at: Option<SystemTime>,
    /// When a finished job ended.
    #[serde(default, with = "time::optional")]
    pub finished_at: Option<SystemTime>,
    /// The worker of its latest try.
    pub worker: Option<String>,
    /// What a succeeded job returned. `null` for other jobs.
    #[serde(default)]
    pub result: Json,
    /// Its ten latest failures, oldest first.
    #[serde(default)]
    pub failures: Vec<Failure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) progress: Option<JobProgress>,
}

/// How many jobs of one kind a store holds, from [`Queue::stats`](crate::Queue::stats).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KindStats {
    /// The jobs' `name`.
    pub kind: String,
    /// Jobs in [`State::Queued`].
    pub queued: u64,
    /// Jobs in [`State::Running`].
    pub running: u64,
    /// Jobs in [`State::Retrying`].
    pub retrying: u64,
    /// Jobs in [`State::Succeeded`].
    pub succeeded: u64,
    /// Jobs in [`State::Dead`].
    pub dead: u64,
    /// Jobs in [`State::Cancelled`].
    pub cancelled: u64,
    /// The earliest due time of a waiting job. How far it lies in the past is the workers' lag.
    #[serde(with = "time::optional")]
    pub next_due_at: Option<SystemTime>,
}

impl KindStats {
    pub(crate) fn count_mut(&mut self, state: State) -> &mut u64 {
        match state {
            State::Queued => &mut self.queued,
            State::Running => &mut self.running,
            State::Retrying => &mut self.retrying,
            State::Succeeded => &mut self.succeeded,
            State::Dead => &mut self.dead,
            State::Cancelled => &mut self.cancelled,
        }
    }
}
