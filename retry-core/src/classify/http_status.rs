//! The classes of HTTP statuses, and the error that holds one. The module `http` exports it.

use core::fmt;
use core::time::Duration;

use http::{HeaderMap, StatusCode};

use super::cause::Link;
use super::hint::{DEFAULT_MAX_RETRY_AFTER, Hint};
use super::{Class, Classes, Classify, retry_after};

/// A response that reports a failure, and how long it asked us to wait.
///
/// | Status | Class |
/// |---|---|
/// | 408, 522, 524 | `Timeout` |
/// | 425 | `Transient` |
/// | 429 | `Throttled` |
/// | 500, 502, 503, 504, 520, 521, 523 | `Unavailable` |
/// | 529 | `Throttled`, `Unavailable` |
///
/// Name any other status with a pattern:
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::http::{CheckStatus, StatusError};
/// use retry_core::retry;
///
/// #[retry(backoff = "none", on = [Transient, StatusError { status: 409 | 423, .. }])]
/// fn save(calls: &mut u32) -> anyhow::Result<()> {
///     *calls += 1;
///     http::Response::builder().status(409).body(())?.check_status()?;
///     Ok(())
/// }
///
/// let mut calls = 0;
/// assert_eq!(save(&mut calls).unwrap_err().to_string(), "HTTP status 409 Conflict");
/// assert_eq!(calls, 3);
/// # }
/// ```
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatusError {
    /// The status, as a number so that a pattern can give a range. It compares with a
    /// [`StatusCode`].
    pub status: u16,
    /// The wait that the headers asked for. The wait until a rate limit resets is capped at a
    /// minute here, so that passing it on as a hint cannot end a call.
    pub retry_after: Option<Duration>,
    /// The uncapped wait until the rate limit resets, if `retry_after` came from a reset header.
    reset: Option<Duration>,
}

impl StatusError {
    /// The error for a response with this status and these headers. Unlike
    /// [`check_status`](crate::http::CheckStatus::check_status), it leaves you the body to read.
    ///
    /// The wait is read from the first of these that the response has:
    ///
    /// 1. `retry-after-ms` or `x-ms-retry-after-ms`, in milliseconds.
    /// 2. `Retry-After`, in seconds or as a date.
    /// 3. With status 429, `RateLimit-Reset` or `X-RateLimit-Reset`, in seconds or as a Unix time.
    ///    This one never ends a call: a longer wait than `max_retry_after` is cut to it.
    ///
    /// A date is counted from the response's `Date`, so that the two machines' clocks need not
    /// agree, or from now if there is none. A date in the past is a wait of zero, a number too large
    /// to hold is [`Duration::MAX`], and anything unreadable is ignored. Of several values, in
    /// headers of their own or joined by commas, the longest wait counts.
    #[must_use]
    pub fn new(status: StatusCode, headers: &HeaderMap) -> Self {
        let (retry_after, reset) = match retry_after::hint(status, headers) {
            Some(Hint::Advice(wait)) => (Some(wait.min(DEFAULT_MAX_RETRY_AFTER)), Some(wait)),
            hint => (hint.map(Hint::duration), None),
        };
        Self { status: status.as_u16(), retry_after, reset }
    }
}

impl fmt::Debug for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { status, retry_after, reset: _ } = self;
        f.debug_struct("StatusError")
            .field("status", status)
            .field("retry_after", retry_after)
            .finish()
    }
}

impl fmt::Display for StatusError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HTTP status {}", self.status)?;
        let reason =
            StatusCode::from_u16(self.status).ok().and_then(|code| code.canonical_reason());
        reason.map_or(Ok(()), |reason| write!(f, " {reason}"))
    }
}

impl core::error::Error for StatusError {}

impl Classify for StatusError {
    crate::__downcast_method!();

    fn classes(&self) -> Classes {
        status_classes(self.status)
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    fn __link(&self) -> Link<'_> {
        // `retry_after` is public. If the user has changed it, `reset` is stale and is ignored.
        let reset =
            self.reset.filter(|wait| self.retry_after == Some(*wait.min(&DEFAULT_MAX_RETRY_AFTER)));
        let hint = reset.map(Hint::Advice).or(self.retry_after.map(Hint::Wait));
        Link { hint, ..Link::own(self.classes(), None) }
    }
}

pub(crate) fn status_classes(status: u16) -> Classes {
    match status {
        408 | 522 | 524 => Class::Timeout.into(),
        425 => Class::Transient.into(),
        429 => Class::Throttled.into(),
        529 => Class::Throttled | Class::Unavailable,
        500 | 502 | 503 | 504 | 520 | 521 | 523 => Class::Unavailable.into(),
        _ => Classes::NONE,
    }
}
