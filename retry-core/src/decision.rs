//! The engine's inputs and results: what a hook may decide, and why a call ends.

use core::fmt;
use core::time::Duration;

/// What `decide` wants done about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Decision {
    /// Follow the policy.
    Retry,
    /// Return the error now.
    Stop,
    /// Wait this long instead of the back-off or a hint. The limit on tries and the deadline still
    /// apply.
    RetryAfter(Duration),
    /// Make the next try, if there is one, the final one.
    Last,
    /// Add one try.
    Extend,
    /// Wait this long, or for the hint if that is longer, without using up a try or advancing the
    /// back-off. The budget and the breaker ignore it. Only a deadline or `cancel` bounds it.
    Postpone(Duration),
    /// The attempt made progress: start again with all the tries and the first wait. The deadline
    /// is not reset.
    Reset,
}

/// Why retrying ended without success.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopReason {
    /// No tries are left.
    Exhausted,
    /// The error did not pass `on`, `except` and `when`.
    NotRetryable,
    /// The next wait would have ended after the deadline.
    Deadline,
    /// The server asked for a longer wait than `max_retry_after`.
    HintTooLong,
    /// The budget is spent.
    Budget,
    /// The breaker is open.
    CircuitOpen,
    /// The token was cancelled, or the error is of class `Cancelled`.
    Cancelled,
    /// `decide` said to stop, or `before_retry` failed or returned `Ok(false)`.
    Stopped,
    /// The wait for the throttle would have been longer than the deadline or `max_retry_after`
    /// allows.
    Throttled,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Exhausted => "no tries left",
            Self::NotRetryable => "not retryable",
            Self::Deadline => "deadline reached",
            Self::HintTooLong => "the server asked for too long a wait",
            Self::Budget => "retry budget spent",
            Self::CircuitOpen => "circuit open",
            Self::Cancelled => "cancelled",
            Self::Stopped => "stopped by a hook",
            Self::Throttled => "throttled",
        })
    }
}

impl core::error::Error for StopReason {}

/// A failure that came from `timeout`, `breaker`, `throttle`, `cancel` or `reopen_at_end`, not from the
/// function's body.
///
/// It becomes the function's error through `From<Aborted>` or the `aborted` option. `io::Error`,
/// `Box<dyn Error>`, anyhow and eyre already convert from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aborted {
    /// The attempt ran past its time limit and was dropped. Of class `Timeout`.
    TimedOut,
    /// The breaker refused the attempt.
    CircuitOpen,
    /// The token was cancelled. Of class `Cancelled`.
    Cancelled,
    /// The throttle could not admit the attempt soon enough.
    Throttled,
    /// A stream with `reopen_at_end` has ended. Of class `Disconnected`.
    StreamEnded,
}

impl fmt::Display for Aborted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::TimedOut => "the attempt timed out",
            Self::CircuitOpen => "the circuit breaker is open",
            Self::Cancelled => "the call was cancelled",
            Self::Throttled => "the service is throttling calls, and no turn is free in time",
            Self::StreamEnded => "the stream ended",
        })
    }
}

impl core::error::Error for Aborted {}

#[cfg(feature = "std")]
impl From<Aborted> for std::io::Error {
    fn from(aborted: Aborted) -> Self {
        // A cancel is not `ErrorKind::Interrupted`, because read loops retry on that kind.
        match aborted {
            Aborted::TimedOut => Self::new(std::io::ErrorKind::TimedOut, aborted),
            Aborted::StreamEnded => Self::new(std::io::ErrorKind::UnexpectedEof, aborted),
            Aborted::CircuitOpen | Aborted::Cancelled | Aborted::Throttled => Self::other(aborted),
        }
    }
}

/// One try of a call, as the `attempt` and `decide` options see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attempt {
    pub(crate) number: u32,
    pub(crate) total: u32,
    pub(crate) is_last: bool,
    pub(crate) remaining: Option<Duration>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) backoff: Option<Duration>,
    pub(crate) hint: Option<Duration>,
}

impl Attempt {
    /// Which try this is, from 1.
    #[must_use]
    pub const fn number(&self) -> u32 {
        self.number
    }

    /// Which attempt this is, from 1, counting those that used up no try: see [`Decision::Postpone`]
    /// and [`Decision::Reset`].
    #[must_use]
    pub const fn total(&self) -> u32 {
        self.total
    }

    /// Whether this is the last of the tries. A deadline or a guard may end the call sooner.
    #[must_use]
    pub const fn is_last(&self) -> bool {
        self.is_last
    }

    /// The time that was left until the deadline when this value was made, if there is one.
    #[must_use]
    pub const fn remaining(&self) -> Option<Duration> {
        self.remaining
    }

    /// The sooner of the timeout and the deadline. A blocking attempt cannot be interrupted, so set
    /// this as the timeout of its socket or client.
    #[must_use]
    pub fn time_limit(&self) -> Option<Duration> {
        self.timeout.into_iter().chain(self.remaining).min()
    }

    /// The wait that follows if this attempt fails, before jitter and hints. `None` if it
    /// [is the last](Self::is_last). For `decorrelated`, it is the longest wait that can be drawn.
    #[must_use]
    pub const fn backoff(&self) -> Option<Duration> {
        self.backoff
    }

    /// In `decide`, the wait that the current error asks for, such as its `Retry-After`. Anywhere
    /// else it is `None`.
    #[must_use]
    pub const fn hint(&self) -> Option<Duration> {
        self.hint
    }
}

/// What follows a failure: `Ok` is the wait before the next attempt, and `Err` the reason to stop.
pub type Verdict = Result<Duration, StopReason>;

/// Whether an attempt may start. `Ok(None)`: start now. `Ok(Some(wait))`: wait for the throttle and
/// ask again. `Err`: a guard or a cancel refused the attempt.
pub type Admitted = Result<Option<Duration>, Aborted>;

/// Why a request that failed cannot be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "reqwest-middleware-05"), allow(dead_code))]
pub enum Obstacle {
    NoCopy,
    MayHaveRun,
    /// The server seems to have refused the request, but it may have run before a redirect that the
    /// middleware cannot see.
    UnwatchedRedirects,
    /// As `UnwatchedRedirects`, when a service inside the layer follows redirects.
    InnerRedirects,
}
