//! Turns an HTTP response's status and `Retry-After` into a classified error.
//!
//! Call [`check_status`](CheckStatus::check_status) where you would call reqwest's
//! `error_for_status`, which drops the header.
//!
//! ```
//! use retry_core::http::CheckStatus;
//! use retry_core::{Class, Classify};
//! use std::time::Duration;
//!
//! let response = http::Response::builder().status(429).header("Retry-After", "7").body(())?;
//!
//! let error = response.check_status().unwrap_err();
//! assert!(error.classes().contains(Class::Throttled));
//! assert_eq!(error.retry_after(), Some(Duration::from_secs(7)));
//! # Ok::<(), http::Error>(())
//! ```

use core::fmt;
use core::time::Duration;
use std::time::SystemTime;

use http::header::{DATE, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, Response, StatusCode};

use crate::{Class, Classes, Classify};

/// A response that reports a failure, and how long it asked us to wait.
///
/// | Status | Class |
/// |---|---|
/// | 408 | `Timeout` |
/// | 429 | `Throttled` |
/// | 500, 502, 503, 504 | `Unavailable` |
///
/// Name any other status with a pattern:
///
/// ```
/// # #[cfg(feature = "macros")] {
/// use retry_core::http::{CheckStatus, StatusError};
/// use retry_core::retry;
///
/// #[retry(backoff = "none", on = [Transient, StatusError { status: 409 | 520..=524, .. }])]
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
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StatusError {
    /// The status, as a number so that a pattern can give a range. It compares with a
    /// [`StatusCode`].
    pub status: u16,
    /// The wait that `Retry-After` asked for.
    pub retry_after: Option<Duration>,
}

impl StatusError {
    /// The error for a response with this status and these headers. Unlike
    /// [`check_status`](CheckStatus::check_status), it leaves you the body to read.
    ///
    /// `Retry-After` holds seconds or a date. A date is counted from the response's `Date`, so
    /// that the two machines' clocks need not agree, or from now if there is none. A date in the
    /// past is a wait of zero, a number too large to hold is [`Duration::MAX`], and anything
    /// unreadable is ignored. Of several headers, the longest wait counts.
    #[must_use]
    pub fn new(status: StatusCode, headers: &HeaderMap) -> Self {
        let waits = headers.get_all(RETRY_AFTER).iter().filter_map(|value| {
            seconds(value).or_else(|| {
                let until = date(value)?;
                let sent = headers.get(DATE).and_then(date).unwrap_or_else(SystemTime::now);
                Some(until.duration_since(sent).unwrap_or_default())
            })
        });
        Self { status: status.as_u16(), retry_after: waits.max() }
    }
}

/// The standard allows whole seconds only, but some servers send a fraction.
fn seconds(value: &HeaderValue) -> Option<Duration> {
    let text = value.to_str().ok()?.trim();
    // A float's own syntax would let in signs, exponents, `inf` and `NaN`.
    if !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return None;
    }
    Some(Duration::try_from_secs_f64(text.parse().ok()?).unwrap_or(Duration::MAX))
}

fn date(value: &HeaderValue) -> Option<SystemTime> {
    httpdate::parse_http_date(value.to_str().ok()?).ok()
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
    fn classes(&self) -> Classes {
        status_classes(self.status)
    }

    fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }
}

pub(crate) fn status_classes(status: u16) -> Classes {
    match status {
        408 => Class::Timeout.into(),
        429 => Class::Throttled.into(),
        500 | 502 | 503 | 504 => Class::Unavailable.into(),
        _ => Classes::NONE,
    }
}

/// Adds [`check_status`](Self::check_status) to [`http::Response`], which hyper returns, and with
/// feature `reqwest-013` to reqwest's async and blocking responses.
///
/// It is sealed. For another client's response, use [`StatusError::new`].
pub trait CheckStatus: Sized + sealed::Head {
    /// Returns the response if its status is below 400.
    ///
    /// # Errors
    /// A [`StatusError`] for any other status.
    fn check_status(self) -> Result<Self, StatusError> {
        let (status, headers) = self.head();
        if status.as_u16() < 400 { Ok(self) } else { Err(StatusError::new(status, headers)) }
    }
}

pub(crate) mod sealed {
    pub trait Head {
        fn head(&self) -> (http::StatusCode, &http::HeaderMap);
    }
}

impl<B> CheckStatus for Response<B> {}

impl<B> sealed::Head for Response<B> {
    fn head(&self) -> (StatusCode, &HeaderMap) {
        (self.status(), self.headers())
    }
}
