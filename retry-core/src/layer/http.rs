//! HTTP's rules, for the layer and for the middleware.

use core::task::Context;

use http::{HeaderMap, HeaderName, Method, Request, StatusCode};
use tower::BoxError;

use super::drain::Drain;
use super::for_requests::ForRequests;
use crate::classify::hint::Hint;
use crate::classify::http_status::status_classes;
use crate::decision::Obstacle;
use crate::driver::protocol::Protocol;
use crate::engine::Failure;
use crate::http::sealed::Head;
use crate::http::{Idempotent, StatusError};
use crate::{Class, Classification};

static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");

#[derive(Clone, Copy, Debug)]
pub struct Http;

impl<B, R: Response, E: Into<BoxError>> ForRequests<Request<B>, R, E> for Http {
    type Error = BoxError;
    type Protocol = HttpRules;

    fn convert(error: E) -> BoxError {
        error.into()
    }

    fn protocol_for(request: &Request<B>, hides_redirects: bool) -> HttpRules {
        let mut rules =
            HttpRules::new(request.method(), request.headers(), request.extensions().get());
        rules.why_it_may_have_run = hides_redirects.then_some(Obstacle::InnerRedirects);
        rules
    }
}

pub trait Response: Head {
    /// `None` if the body is to be dropped unread.
    fn drain(self) -> Option<Drain>;
}

impl<B: 'static> Response for http::Response<B> {
    /// The layer puts no trait bound on the body, so it drains only hyper's `Incoming`, which it
    /// finds by a downcast.
    fn drain(self) -> Option<Drain> {
        #[cfg(feature = "hyper")]
        {
            let body: &mut dyn core::any::Any = &mut Some(self.into_body());
            super::drain::drain(body.downcast_mut::<Option<hyper::body::Incoming>>()?.take()?)
        }
        #[cfg(not(feature = "hyper"))]
        None
    }
}

/// The rules for one request, and what its attempts have shown so far.
#[expect(clippy::struct_excessive_bools, reason = "each is a separate fact")]
pub struct HttpRules {
    pub(crate) is_idempotent: bool,
    has_key: bool,
    may_hedge: bool,
    /// Set when even a `Connect` or `Throttled` failure does not prove that the request has not
    /// run, because of a possible redirect.
    pub(crate) why_it_may_have_run: Option<Obstacle>,
    an_attempt_may_have_run: bool,
    drain: Option<Drain>,
}

impl HttpRules {
    pub(crate) fn new(method: &Method, headers: &HeaderMap, mark: Option<&Idempotent>) -> Self {
        let has_key = headers.get(&IDEMPOTENCY_KEY).is_some_and(|key| !key.is_empty());
        let only_reads = matches!(*method, Method::GET | Method::HEAD | Method::OPTIONS);
        Self {
            is_idempotent: mark.map_or(method.is_idempotent() || has_key, |mark| mark.0),
            has_key,
            // An idempotent write can still conflict with a concurrent copy of itself.
            may_hedge: mark.map_or(only_reads, |mark| mark.0),
            why_it_may_have_run: None,
            an_attempt_may_have_run: false,
            drain: None,
        }
    }

    /// A 409 to a repeat under the same key says that our earlier attempt is still in progress.
    fn is_in_progress(&self, status: StatusCode) -> bool {
        status == StatusCode::CONFLICT && self.has_key && self.an_attempt_may_have_run
    }
}

impl<R: Response> Protocol<R> for HttpRules {
    type Description = StatusError;

    #[inline]
    fn classify(&self, response: &R) -> Classification {
        let (status, headers) = response.head();
        let mut classes = status_classes(status.as_u16());
        if self.is_in_progress(status) {
            classes |= Class::Contention;
        }
        if classes.is_empty() {
            return Classification::default();
        }
        Classification { classes, ..Classification::of(&StatusError::new(status, headers)) }
    }

    fn describe(&self, response: &R) -> Option<StatusError> {
        let (status, headers) = response.head();
        Some(StatusError::new(status, headers))
    }

    fn hint(&self, response: &R) -> Option<Hint> {
        let (status, headers) = response.head();
        Classification::of(&StatusError::new(status, headers)).hint
    }

    fn restrict(&mut self, mut failure: Failure) -> Failure {
        let has = |class| failure.classes.contains(class);
        // A server that resets a stream to slow us down may have begun to process the request.
        let was_turned_away =
            has(Class::Connect) || has(Class::Throttled) && !has(Class::Disconnected);
        let obstacle =
            if was_turned_away { self.why_it_may_have_run } else { Some(Obstacle::MayHaveRun) };
        self.an_attempt_may_have_run |= obstacle == Some(Obstacle::MayHaveRun);
        failure.needs_a_class = true;
        failure.obstacle = obstacle.filter(|_| !self.is_idempotent);
        failure
    }

    #[inline]
    fn obstacle_after_timeout(&self) -> Option<Obstacle> {
        (!self.is_idempotent).then_some(Obstacle::MayHaveRun)
    }

    fn may_hedge(&self) -> bool {
        self.may_hedge
    }

    fn is_conflict(&self, response: &R) -> bool {
        matches!(response.head().0, StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED)
    }

    fn discard(&mut self, response: R) {
        self.drain = response.drain();
    }

    fn poll_idle(&mut self, cx: &mut Context<'_>) {
        self.drain.take_if(|drain| drain.as_mut().poll(cx).is_ready());
    }

    fn end_wait(&mut self) {
        self.drain = None;
    }
}
