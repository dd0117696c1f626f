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
//!
//! # What is retried
//!
//! `RetryMiddleware` and `RetryLayer::http` retry only a status or an error that has a class. Out of tries,
//! they return the last response. These rules narrow the profile's `on`, and never widen it:
//!
//! | The request | Is sent again after |
//! |---|---|
//! | `GET`, `HEAD`, `PUT`, `DELETE`, `OPTIONS`, `TRACE`, or any with an `Idempotency-Key` header | Any such failure |
//! | Any other | `Connect`, or `Throttled` without a cut connection, which show that it has not run |
//! | One whose body cannot be copied | Nothing |
//!
//! [`Idempotent`] marks a request either way. A warning says why a request was not sent again.
//!
//! - A redirect shows that a request has run. The middleware sees redirects only on a client that
//!   `RetryMiddleware::client` built, so on any other it sends a request of the second row once.
//! - A 409 to a repeat under the same `Idempotency-Key` says that the earlier attempt is in progress. It has
//!   the class `Contention`. A 409 to a first attempt is final.
//! - Only `GET`, `HEAD`, `OPTIONS` and a request marked `Idempotent(true)` are hedged. A 409 or 412 to
//!   either attempt waits for the other.
//! - During the wait, up to 64 KiB of the failed response's body is read, so that its connection serves the
//!   next try.

use http::{HeaderMap, Response, StatusCode};

pub use crate::classify::http_status::StatusError;

/// A request extension that says whether the request is safe to run twice, whatever its method.
///
/// ```
/// use retry_core::http::Idempotent;
///
/// let search = http::Request::post("/search").extension(Idempotent(true)).body(());
/// ```
///
/// With reqwest-middleware, pass it to `with_extension`: a middleware cannot see the extensions of a
/// request that was converted from `http`'s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Idempotent(pub bool);

/// Adds [`check_status`](Self::check_status) to [`http::Response`], which hyper returns, and with
/// feature `reqwest-012` or `reqwest-013` to reqwest's async and blocking responses.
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
