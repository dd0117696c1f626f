//! What a layer must know of requests, responses and errors.

use core::fmt::Display;

use crate::driver::errors::{Aborter, ByType, Classifier, With};
use crate::engine::Failure;
use crate::{Aborted, Classification};

#[derive(Clone, Copy, Debug)]
pub struct Options<P = AnyRequest, R = ByClone, C = ByType, V = NoClasses, A = ByType> {
    pub(crate) protocol: P,
    pub(crate) copier: R,
    pub(crate) classifier: C,
    pub(crate) values: V,
    pub(crate) aborter: A,
}

/// When a request may be sent again.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "http"), allow(dead_code))]
pub enum Repeat {
    AfterAnyFailure,
    AfterAClassedFailure,
    /// Only after a failure that shows that it has not run.
    IfItHasNotRun,
}

pub trait Protocol<Request, Response, E> {
    type Error: Display;

    fn convert(error: E) -> Self::Error;

    fn repeat(&self, request: &Request) -> Repeat;

    fn classify(_: &Response) -> Classification {
        Classification::default()
    }

    /// Whether the request has run, whatever the class of this answer to it.
    fn has_run(&self, _: &Request, _: &Response) -> bool {
        false
    }
}

#[derive(Clone, Copy, Debug)]
pub struct AnyRequest;

impl<Request, Response, E: Display> Protocol<Request, Response, E> for AnyRequest {
    type Error = E;

    fn convert(error: E) -> E {
        error
    }

    fn repeat(&self, _: &Request) -> Repeat {
        Repeat::AfterAnyFailure
    }
}

pub trait Copier<Request> {
    fn copy(&mut self, request: &Request) -> Option<Request>;
}

#[derive(Clone, Copy, Debug)]
pub struct ByClone;

#[diagnostic::on_unimplemented(
    message = "a retry needs a copy of the request, and `{Self}` is not `Clone`",
    note = "say how to copy it: `RetryLayer::new(…).clone_request(|request| …)`"
)]
pub trait ClonedRequest: Clone {}

#[diagnostic::do_not_recommend]
impl<Request: Clone> ClonedRequest for Request {}

impl<Request: ClonedRequest> Copier<Request> for ByClone {
    fn copy(&mut self, request: &Request) -> Option<Request> {
        Some(request.clone())
    }
}

impl<Request, F: FnMut(&Request) -> Option<Request>> Copier<Request> for With<F> {
    fn copy(&mut self, request: &Request) -> Option<Request> {
        (self.0)(request)
    }
}

pub trait Values<Response> {
    fn classify(&mut self, response: &Response) -> Classification;
}

#[derive(Clone, Copy, Debug)]
pub struct NoClasses;

impl<Response> Values<Response> for NoClasses {
    fn classify(&mut self, _: &Response) -> Classification {
        Classification::default()
    }
}

impl<Response, T: Into<Classification>, F: FnMut(&Response) -> T> Values<Response> for With<F> {
    fn classify(&mut self, response: &Response) -> Classification {
        (self.0)(response).into()
    }
}

/// All of the options, as one bound.
pub trait Treatment<Request, Response, E> {
    type Error: Display;
    type Memory: Default;

    fn convert(error: E) -> Self::Error;
    fn repeat(&self, request: &Request) -> Repeat;
    fn has_run(&self, request: &Request, response: &Response) -> bool;
    fn copy(&mut self, request: &Request) -> Option<Request>;
    /// `None` for a success.
    fn examine(&mut self, outcome: &Result<Response, Self::Error>) -> Option<Failure>;
    fn aborted(&mut self, aborted: Aborted, memory: &mut Self::Memory) -> Self::Error;
    fn keep(memory: &mut Self::Memory, error: Option<Self::Error>, aborted: Option<Aborted>);
}

impl<Request, Response, E, P, R, C, V, A> Treatment<Request, Response, E> for Options<P, R, C, V, A>
where
    P: Protocol<Request, Response, E>,
    R: Copier<Request>,
    C: Classifier<P::Error>,
    V: Values<Response>,
    A: Aborter<P::Error>,
{
    type Error = P::Error;
    type Memory = A::Memory;

    fn convert(error: E) -> P::Error {
        P::convert(error)
    }

    fn repeat(&self, request: &Request) -> Repeat {
        self.protocol.repeat(request)
    }

    fn has_run(&self, request: &Request, response: &Response) -> bool {
        self.protocol.has_run(request, response)
    }

    fn copy(&mut self, request: &Request) -> Option<Request> {
        self.copier.copy(request)
    }

    #[inline]
    fn examine(&mut self, outcome: &Result<Response, P::Error>) -> Option<Failure> {
        match outcome {
            Ok(response) => match (P::classify(response), self.values.classify(response)) {
                (one, other) if one.classes.is_empty() && other.classes.is_empty() => None,
                (one, other) => Failure::of_value(one.and(other)),
            },
            Err(error) => Some(self.classifier.examine(error)),
        }
    }

    fn aborted(&mut self, aborted: Aborted, memory: &mut A::Memory) -> P::Error {
        self.aborter.error(aborted, memory)
    }

    fn keep(memory: &mut A::Memory, error: Option<P::Error>, aborted: Option<Aborted>) {
        A::keep(memory, error, aborted);
    }
}
