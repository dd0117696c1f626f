//! The words of the engine: what a caller may ask for, and why a call ends.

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
    /// Wait this long instead of the back-off or a hint. The tries and the deadline still hold.
    RetryAfter(Duration),
    /// Make the next try, if there is one, the final one.
    Last,
    /// Add one try.
    Extend,
    /// Wait this long, or for the hint if that is longer, without using up a try or advancing the
    /// back-off. The budget and the breaker ignore it. Only a deadline or `cancel` bounds it.
    Postpone(Duration),
    /// The attempt made progress: start again with all the tries and the first wait. The deadline
    /// runs on.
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
    /// The next turn at the throttle was further off than the deadline or `max_retry_after`.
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
/// `Box<dyn Error>`, anyhow and eyre take it as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Aborted {
    /// The attempt was cut. Of class `Timeout`.
    TimedOut,
    /// The breaker refused the attempt.
    CircuitOpen,
    /// The token was cancelled. Of class `Cancelled`.
    Cancelled,
    /// The throttle had no turn soon enough.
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
        // Not `Interrupted` for a cancel: read loops repeat on that kind.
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

    /// The sooner of the timeout and the deadline. A blocking attempt cannot be cut, so give this to
    /// its socket or client.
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

    /// In `decide`, how long the error at hand asks us to wait. Anywhere else it is `None`.
    #[must_use]
    pub const fn hint(&self) -> Option<Duration> {
        self.hint
    }
}

/// Wait this long, or stop for this reason.
pub type Verdict = Result<Duration, StopReason>;

/// Go, or wait this long for a turn and ask again, or fail the attempt with this.
pub type Admitted = Result<Option<Duration>, Aborted>;

/// Why a request that failed cannot be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "reqwest-middleware-05"), allow(dead_code))]
pub enum Obstacle {
    NoCopy,
    MayHaveRun,
    /// It looks turned away, but the client may have followed a redirect unseen.
    UnwatchedRedirects,
    /// The same, for a service inside the layer.
    InnerRedirects,
}
