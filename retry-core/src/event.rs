//! What the `on_retry` and `on_give_up` hooks are told.

use core::time::Duration;

use crate::StopReason;

/// A failed attempt that will be retried. `on_retry` gets a reference to it.
#[derive(Debug)]
pub struct RetryEvent<'a, E> {
    pub(crate) error: Option<&'a E>,
    pub(crate) attempt: u32,
    pub(crate) tries_left: Option<u32>,
    pub(crate) wait: Duration,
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
    pub(crate) error: Option<&'a E>,
    pub(crate) attempts: u32,
    pub(crate) reason: StopReason,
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
