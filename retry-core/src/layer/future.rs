//! The future of one request. Most requests need no driver, so it makes one only when it must.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};

use pin_project_lite::pin_project;
use tower::Service;

use super::RetryLayer;
use super::driver::Driver;
use super::protocol::{Repeat, Treatment};
use crate::engine::Failure;

pin_project! {
    /// The future of a [`RetryService`](super::RetryService).
    #[must_use = "a future does nothing until it is polled"]
    pub struct RetryServiceFuture<S, O, Request>
    where
        S: Service<Request>,
        O: Treatment<Request, S::Response, S::Error>,
    {
        #[pin]
        stage: Stage<S, O, Request>,
    }
}

pin_project! {
    #[project = Projected]
    #[project_replace = Taken]
    enum Stage<S, O, Request>
    where
        S: Service<Request>,
        O: Treatment<Request, S::Response, S::Error>,
    {
        // The first attempt of a call that has no guard to ask and no time to keep.
        First { #[pin] future: S::Future, service: S, layer: RetryLayer<O>, copy: Option<Request>, repeat: Repeat },
        Driven { #[pin] driver: Driver<S, O, Request> },
        Between,
    }
}

impl<S, O, Request> RetryServiceFuture<S, O, Request>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error>,
{
    #[inline]
    pub(super) fn new(ready_service: &mut S, mut layer: RetryLayer<O>, request: Request) -> Self {
        let (service, repeat) = (ready_service.clone(), layer.options.repeat(&request));
        if !layer.is_idle_until_failure {
            let driver = Driver::new(
                core::mem::replace(ready_service, service),
                layer,
                Some(request),
                repeat,
            );
            return Self { stage: Stage::Driven { driver } };
        }
        let copy = layer.options.copy(&request);
        Self {
            stage: Stage::First {
                future: ready_service.call(request),
                service,
                layer,
                copy,
                repeat,
            },
        }
    }
}

impl<S, O, Request> Future for RetryServiceFuture<S, O, Request>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error>,
{
    type Output = Result<S::Response, O::Error>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let mut stage = self.project().stage;
        let Projected::First { future, layer, .. } = stage.as_mut().project() else {
            return stage.drive(None, cx);
        };
        let outcome = ready!(future.poll(cx)).map_err(O::convert);
        match layer.options.examine(&outcome) {
            None => Poll::Ready(outcome),
            Some(failure) => stage.drive(Some((outcome, failure)), cx),
        }
    }
}

type Outcome<S, O, Request> =
    Result<
        <S as Service<Request>>::Response,
        <O as Treatment<
            Request,
            <S as Service<Request>>::Response,
            <S as Service<Request>>::Error,
        >>::Error,
    >;

impl<S, O, Request> Stage<S, O, Request>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error>,
{
    #[inline(never)]
    fn drive(
        mut self: Pin<&mut Self>,
        first: Option<(Outcome<S, O, Request>, Failure)>,
        cx: &mut Context<'_>,
    ) -> Poll<Outcome<S, O, Request>> {
        if first.is_some() {
            if let Taken::First { service, layer, copy, repeat, .. } =
                self.as_mut().project_replace(Self::Between)
            {
                self.set(Self::Driven { driver: Driver::new(service, layer, copy, repeat) });
            }
        }
        let Projected::Driven { mut driver } = self.project() else {
            unreachable!("it has just been made")
        };
        match first.and_then(|(outcome, failure)| driver.as_mut().after_failure(outcome, failure)) {
            Some(outcome) => Poll::Ready(outcome),
            None => driver.poll(cx),
        }
    }
}

impl<S, O, Request> fmt::Debug for RetryServiceFuture<S, O, Request>
where
    S: Service<Request>,
    O: Treatment<Request, S::Response, S::Error>,
{
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryServiceFuture").finish_non_exhaustive()
    }
}
