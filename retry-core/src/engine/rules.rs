use core::time::Duration;

use super::Verdict;
use crate::time::Clock;
use crate::{Policy, StopReason};

/// Everything that is fixed for the length of a call.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// The name in tracing events.
    pub function: &'static str,
    pub clock: Clock,
    pub policy: Policy,
    pub max_retry_after: Duration,
    /// Whether a hint over the limit is cut to it even when the tries are counted.
    pub cut_long_hints: bool,
    pub reset_after: Option<Duration>,
}

impl Rules {
    /// The default.
    pub(crate) const MAX_RETRY_AFTER: Duration = Duration::from_secs(60);

    pub const fn new(function: &'static str, clock: Clock, policy: Policy) -> Self {
        let max_retry_after = Self::MAX_RETRY_AFTER;
        Self { function, clock, policy, max_retry_after, cut_long_hints: false, reset_after: None }
    }

    pub const fn max_retry_after(mut self, limit: Duration) -> Self {
        self.max_retry_after = limit;
        self
    }

    pub const fn reset_after(mut self, healthy: Option<Duration>) -> Self {
        self.reset_after = healthy;
        self
    }

    #[inline]
    pub(super) fn remaining(&self, elapsed: Duration) -> Option<Duration> {
        self.policy.deadline.map(|deadline| Duration::from_nanos(deadline).saturating_sub(elapsed))
    }

    /// Lets a wait begin only if it ends by the deadline.
    pub(super) fn within_deadline(&self, wait: Duration, elapsed: Duration) -> Verdict {
        match self.remaining(elapsed) {
            Some(left) if left.is_zero() || wait > left => Err(StopReason::Deadline),
            _ => Ok(wait),
        }
    }
}
