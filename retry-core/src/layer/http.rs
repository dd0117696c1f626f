//! HTTP's rules, for the layer and for the middleware.

use http::{HeaderMap, Method, Request};
use tower::BoxError;

use super::protocol::{Protocol, Repeat};
use crate::Classification;
use crate::http::sealed::Head;
use crate::http::{Idempotent, StatusError, status_classes};

pub(crate) fn repeat(method: &Method, headers: &HeaderMap, mark: Option<&Idempotent>) -> Repeat {
    let has_key = || headers.get("idempotency-key").is_some_and(|key| !key.is_empty());
    let by_default = || method.is_idempotent() || has_key();
    if mark.map_or_else(by_default, |mark| mark.0) {
        Repeat::AfterAClassedFailure
    } else {
        Repeat::IfItHasNotRun
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Http;

impl<B, Response: Head, E: Into<BoxError>> Protocol<Request<B>, Response, E> for Http {
    type Error = BoxError;

    fn convert(error: E) -> BoxError {
        error.into()
    }

    fn classify(response: &Response) -> Classification {
        classify(response)
    }

    fn repeat(&self, request: &Request<B>) -> Repeat {
        repeat(request.method(), request.headers(), request.extensions().get())
    }
}

pub(crate) fn classify(response: &impl Head) -> Classification {
    let (status, headers) = response.head();
    if status_classes(status.as_u16()).is_empty() {
        return Classification::default();
    }
    Classification::of(&StatusError::new(status, headers))
}
