//! The arguments of the `on_retry`, `on_give_up` and `on_success` hooks.

use core::fmt;
use core::time::Duration;

use crate::StopReason;

/// A failed attempt that will be retried. `on_retry` gets a reference to it.
pub struct RetryEvent<'a, E> {
    pub(crate) error: Option<&'a E>,
    pub(crate) attempt: u32,
    pub(crate) tries_left: Option<u32>,
    pub(crate) wait: Duration,
    pub(crate) since_first_failure: Duration,
}

impl<'a, E> RetryEvent<'a, E> {
    /// The error; `None` if the failure was a `None`, a `false` or a successful value.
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

    /// How long the call has been failing.
    #[must_use]
    pub const fn since_first_failure(&self) -> Duration {
        self.since_first_failure
    }
}

/// A call that has failed for good. `on_give_up` gets a reference to it.
pub struct GiveUpEvent<'a, E> {
    pub(crate) error: Option<&'a E>,
    pub(crate) attempts: u32,
    pub(crate) reason: StopReason,
    pub(crate) since_first_failure: Duration,
}

impl<'a, E> GiveUpEvent<'a, E> {
    /// The error; `None` if the failure was a `None`, a `false` or a successful value.
    #[must_use]
    pub const fn error(&self) -> Option<&'a E> {
        self.error
    }

    /// How many attempts ran: 0 if a breaker or a cancel refused the first.
    #[must_use]
    pub const fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Why no more attempts were made.
    #[must_use]
    pub const fn reason(&self) -> StopReason {
        self.reason
    }

    /// How long the call has been failing.
    #[must_use]
    pub const fn since_first_failure(&self) -> Duration {
        self.since_first_failure
    }
}

/// A call that has succeeded. `on_success` gets a reference to it.
#[derive(Debug)]
pub struct SuccessEvent {
    pub(crate) attempts: u32,
    pub(crate) elapsed: Duration,
}

impl SuccessEvent {
    /// How many attempts were started.
    #[must_use]
    pub const fn attempts(&self) -> u32 {
        self.attempts
    }

    /// How long the call took, waits included.
    #[must_use]
    pub const fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

// These `Debug` impls omit the elapsed time, so that a test can compare their output.

impl<E: fmt::Debug> fmt::Debug for RetryEvent<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryEvent")
            .field("error", &self.error)
            .field("attempt", &self.attempt)
            .field("tries_left", &self.tries_left)
            .field("wait", &self.wait)
            .finish()
    }
}

impl<E: fmt::Debug> fmt::Debug for GiveUpEvent<'_, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GiveUpEvent")
            .field("error", &self.error)
            .field("attempts", &self.attempts)
            .field("reason", &self.reason)
            .finish()
    }
}
