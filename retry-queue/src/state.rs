//! The states of a job.

use std::fmt;

use serde::{Deserialize, Serialize};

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
