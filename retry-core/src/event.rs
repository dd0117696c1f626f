//! What the `on_retry` and `on_give_up` hooks are told.

use core::time::Duration;

use crate::StopReason;
use crate::step::{Progress, Rules};

/// A failed attempt that will be retried. `on_retry` gets a reference to it.
#[derive(Debug)]
pub struct RetryEvent<'a, E> {
    error: Option<&'a E>,
    attempt: u32,
    tries_left: Option<u32>,
    wait: Duration,
}

impl<'a, E> RetryEvent<'a, E> {
    /// The error; `None` if the failure was a `None`, a `false` or a value that `until` rejected.
    #[must_use]
    pub const fn error(&self) -> Option<&'a E> {
        self.error
    }

    /// The number of the attempt that failed, from 1.
    #[must_use]
    pub const fn attempt(&self) -> u32 {
        self.attempt
    }

    /// How many more calls may be made; `None` if there is no limit.
    #[must_use]
    pub const fn tries_left(&self) -> Option<u32> {
        self.tries_left
    }

    /// The wait that is about to begin.
    #[must_use]
    pub const fn wait(&self) -> Duration {
        self.wait
    }
}

/// A call that has failed for good. `on_give_up` gets a reference to it.
#[derive(Debug)]
pub struct GiveUpEvent<'a, E> {
    error: Option<&'a E>,
    attempts: u32,
    reason: StopReason,
}

impl<'a, E> GiveUpEvent<'a, E> {
    /// The error; `None` if the failure was a `None`, a `false` or a value that `until` rejected.
    #[must_use]
    pub const fn error(&self) -> Option<&'a E> {
        self.error
    }

    /// How many attempts ran: 0 if a breaker or a cancel refused the first.
    #[must_use]
    pub const fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why no more were made.
    #[must_use]
    pub const fn reason(&self) -> StopReason {
        self.reason
    }
}

#[doc(hidden)]
impl Progress {
    pub fn retry_event<'a, E>(
        &self,
        rules: &Rules,
        error: Option<&'a E>,
        wait: Duration,
    ) -> RetryEvent<'a, E> {
        let tries_left = self.limit(rules).map(|limit| limit.saturating_sub(self.failures));
        RetryEvent { error, attempt: self.failures, tries_left, wait }
    }

    pub fn give_up_event<'a, E>(
        &self,
        error: Option<&'a E>,
        reason: StopReason,
    ) -> GiveUpEvent<'a, E> {
        GiveUpEvent { error, attempts: self.failures, reason }
    }
}
