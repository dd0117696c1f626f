//! What keeps a waiting job from starting.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::{JobId, time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Hold {
    /// Its kind is paused.
    Pause,
    /// The last worker to claim it could not decode its arguments.
    Decoder,
    /// It is `ordered`, and this is the first unfinished job of its kind and key.
    Order { job: JobId },
    /// This running job has its key.
    Key { job: JobId },
    /// This running job has its unique value.
    Unique { job: JobId },
    /// A server has asked the jobs of its kind and key to slow down.
    SlowDown {
        #[serde(with = "time::required")]
        until: SystemTime,
    },
    /// Its kind's `key_rate`.
    KeyRate {
        #[serde(with = "time::required")]
        until: SystemTime,
    },
    /// Its kind's `rate`. Other jobs may be ahead of it.
    Rate {
        #[serde(with = "time::required")]
        next_start: SystemTime,
    },
    /// As many jobs of its kind are running as its `concurrency` allows.
    Concurrency,
}
