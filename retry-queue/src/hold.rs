//! What keeps a waiting job from starting.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{JobId, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Hold {
    /// Its kind is paused.
    Pause,
    /// The last worker to claim the job could not decode its arguments.
    Decoder,
    /// The job is `ordered`, and waits for `job`, the first unfinished job of its kind and key.
    Order { job: JobId },
    /// The running job `job` holds its key.
    Key { job: JobId },
    /// The running job `job` holds its unique value.
    Unique { job: JobId },
    /// A server has asked the jobs of its kind and key to slow down.
    SlowDown {
        #[serde(with = "time::required")]
        until: SystemTime,
    },
    /// It waits for its kind's `key_rate`, the rate limit for each key.
    KeyRate {
        #[serde(with = "time::required")]
        until: SystemTime,
    },
    /// It waits for its kind's `rate` limit. Other jobs may be ahead of it.
    Rate {
        #[serde(with = "time::required")]
        next_start: SystemTime,
    },
    /// As many jobs of its kind are running as its `concurrency` allows.
    Concurrency,
    /// It counts as running, but its worker has stopped renewing the lease.
    LapsedLease,
}
