//! What a store says about each kind of job.

use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::progress::is_default;
use crate::time;

/// How many jobs of one kind a store holds, from [`Queue::stats`](crate::Queue::stats).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct KindStats {
    /// The jobs' `name`.
    pub kind: String,
    /// Jobs in [`State::Queued`](crate::State::Queued).
    pub queued: u64,
    /// Jobs in [`State::Running`](crate::State::Running).
    pub running: u64,
    /// Jobs in [`State::Retrying`](crate::State::Retrying).
    pub retrying: u64,
    /// Jobs in [`State::Succeeded`](crate::State::Succeeded).
    pub succeeded: u64,
    /// Jobs in [`State::Dead`](crate::State::Dead).
    pub dead: u64,
    /// Jobs in [`State::Cancelled`](crate::State::Cancelled).
    pub cancelled: u64,
    /// The earliest due time of a waiting job.
    #[serde(with = "time::optional")]
    pub next_due_at: Option<SystemTime>,
    /// Whether no worker may claim its jobs: see [`Queue::pause`](crate::Queue::pause).
    #[serde(skip_serializing_if = "is_default")]
    pub paused: bool,
    /// Running jobs whose leases have lapsed, so that their workers are probably gone.
    #[serde(skip_serializing_if = "is_default")]
    pub lapsed: u64,
    /// The age of the oldest due job that is not paused, and is not waiting for its key, a rate
    /// limit or a concurrency slot.
    #[serde(
        rename = "lag_seconds",
        serialize_with = "time::seconds",
        skip_serializing_if = "is_default"
    )]
    pub lag: Duration,
    /// The waiting jobs that are due, except `ordered` jobs that are behind another.
    #[serde(skip_serializing_if = "is_default")]
    pub due: u64,
    /// For how long the oldest running job has been in its try.
    #[serde(
        rename = "runtime_seconds",
        serialize_with = "time::seconds",
        skip_serializing_if = "is_default"
    )]
    pub runtime: Duration,
    /// How long jobs have been held back by something other than a lack of workers.
    #[serde(rename = "wait_seconds", skip_serializing_if = "is_default")]
    pub waits: LongestWaits,
    /// The schedules that workers have run for this kind.
    #[serde(skip_serializing_if = "is_default")]
    pub schedules: Vec<ScheduleStats>,
}

/// The age of the oldest due job of a kind that waits for each of these things, or zero if none does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LongestWaits {
    /// For another job with its key or unique value to end, or for a "slow down" of its key to be over.
    #[serde(serialize_with = "time::seconds")]
    pub key: Duration,
    /// For its kind's `rate` or `key_rate`.
    #[serde(serialize_with = "time::seconds")]
    pub rate: Duration,
    /// For a free slot under its kind's `concurrency`.
    #[serde(serialize_with = "time::seconds")]
    pub limit: Duration,
    /// For a worker that can decode its arguments. This age counts from the first worker that could not.
    #[serde(serialize_with = "time::seconds")]
    pub decoder: Duration,
}

/// A schedule of [`Worker::every`](crate::Worker::every) or [`Worker::cron`](crate::Worker::cron).
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ScheduleStats {
    /// As in `every 5m` or `0 3 * * * Europe/Berlin`.
    pub schedule: String,
    /// Its next tick.
    #[serde(with = "time::required")]
    pub next_tick_at: SystemTime,
    /// Whether a worker has announced the schedule in the last three minutes. A schedule that no
    /// worker announces for 30 days is deleted.
    pub has_worker: bool,
}

#[cfg(feature = "axum-08")]
impl KindStats {
    pub(crate) fn count(&self, state: crate::State) -> u64 {
        use crate::State;

        match state {
            State::Queued => self.queued,
            State::Running => self.running,
            State::Retrying => self.retrying,
            State::Succeeded => self.succeeded,
            State::Dead => self.dead,
            State::Cancelled => self.cancelled,
        }
    }
}
