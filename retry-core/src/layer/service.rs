//! The service that a layer makes, and how each of its attempts starts.

use core::convert::Infallible;
use core::fmt;
use core::task::{Context, Poll};
use core::time::Duration;
use std::sync::Arc;

use tower::Service;

use super::Options;
use super::for_requests::ForRequests;
use super::shared_profile::SharedProfile;
use crate::driver::errors::{Aborter, ByDisplay};
use crate::driver::future::{Outcome, RetryFuture, Source};
use crate::driver::hooks::{Hook, Shared, SharedHooks};
use crate::driver::protocol::Protocol;
use crate::driver::setup::{Settings, Setup};
use crate::engine::Guards;
use crate::rules::Rules;
use crate::sleep::alarm::Alarm;
use crate::{Attempt, CancelToken};

/// A service behind a [`RetryLayer`](super::RetryLayer).
pub struct RetryService<S, O = Options> {
    pub(super) inner: S,
    pub(super) hedge: Option<Duration>,
    pub(super) hides_redirects: bool,
    pub(super) setup: SharedSetup<O>,
}

type SharedSetup<O> = Arc<Setup<SharedProfile, O>>;

/// The service that `RetryLayer::new(…).http()` makes, for the type of a field.
#[cfg(feature = "http")]
pub type HttpRetryService<S> = RetryService<S, Options<super::http::Http>>;

/// The future of a [`RetryService`], for the type of a field.
pub type RetryServiceFuture<S, Request, O = Options> =
    <RetryService<S, O> as Service<Request>>::Future;

impl<S, P, R, H, Request> Service<Request> for RetryService<S, Options<P, R, H>>
where
    S: Service<Request> + Clone,
    P: ForRequests<Request, S::Response, S::Error>,
    R: SharedHooks<S::Response, P::Error, Request>,
    H: SharedHooks<S::Response, P::Error, Request> + Aborter<P::Error>,
{
    type Response = S::Response;
    type Error = P::Error;
    type Future = RetryFuture<
        ServiceSource<S, P, Request>,
        Shared<SharedSetup<Options<P, R, H>>>,
        H::Previous,
    >;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), P::Error>> {
        self.inner.poll_ready(cx).map_err(P::convert)
    }

    #[inline]
    fn call(&mut self, request: Request) -> Self::Future {
        // The future takes the service on which `poll_ready` succeeded, because a clone of it may
        // not be ready.
        let clone = self.inner.clone();
        let (service, protocol) = (
            core::mem::replace(&mut self.inner, clone),
            P::protocol_for(&request, self.hides_redirects),
        );
        let hedge = self.hedge.filter(|_| protocol.may_hedge());
        let source = ServiceSource { service, protocol, hedge };
        RetryFuture::started(source, Shared(Arc::clone(&self.setup)), request)
    }
}

pub struct ServiceSource<S, P, Request>
where
    S: Service<Request>,
    P: ForRequests<Request, S::Response, S::Error>,
{
    service: S,
    protocol: P::Protocol,
    hedge: Option<Duration>,
}

impl<S, P, Request> Source for ServiceSource<S, P, Request>
where
    S: Service<Request> + Clone,
    P: ForRequests<Request, S::Response, S::Error>,
{
    type Request = Request;
    type Value = S::Response;
    type Error = P::Error;
    type Panic = Infallible;
    type Future = S::Future;
    type Sleep = Alarm;
    type Delay = Alarm;
    type Protocol = P::Protocol;

    #[inline]
    fn protocol(&mut self) -> &mut P::Protocol {
        &mut self.protocol
    }

    #[inline]
    fn start(&mut self, request: Request, _: impl FnOnce() -> Attempt) -> S::Future {
        self.service.call(request)
    }

    #[inline]
    fn finish(
        &mut self,
        output: Result<S::Response, S::Error>,
    ) -> Result<Outcome<Self>, Infallible> {
        Ok(output.map_err(P::convert))
    }

    #[inline]
    fn sleep(&mut self, wait: Duration) -> Alarm {
        Alarm::new(Some(wait))
    }

    #[inline]
    fn hedge_delay(&mut self) -> Alarm {
        Alarm::new(self.hedge)
    }

    #[cfg(feature = "test-util")]
    fn has_hedge(&self) -> bool {
        self.hedge.is_some()
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), P::Error>> {
        self.service.poll_ready(cx).map_err(P::convert)
    }

    /// A ready service may have reserved capacity. Replacing it with a clone releases that.
    fn release_readiness(&mut self) {
        self.service = self.service.clone();
    }
}

impl<O> Settings for Shared<SharedSetup<O>> {
    #[inline]
    fn rules(&self) -> &Rules {
        self.0.rules()
    }

    #[inline]
    fn guards(&self) -> Guards<'_> {
        self.0.guards()
    }

    #[inline]
    fn token(&self) -> Option<&CancelToken> {
        self.0.token()
    }
}

#[expect(clippy::inline_always, reason = "only inlined do the other hooks fold away")]
impl<T, E, Q, P, R, H> SharedHooks<T, E, Q> for Setup<SharedProfile, Options<P, R, H>>
where
    E: fmt::Display,
    R: SharedHooks<T, E, Q>,
    H: SharedHooks<T, E, Q>,
{
    #[inline(always)]
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.hooks.copier.run_shared(hook);
        self.hooks.hooks.run_shared(hook);
        ByDisplay.run_shared(hook);
    }
}

impl<S: Clone, O> Clone for RetryService<S, O> {
    fn clone(&self) -> Self {
        Self { inner: self.inner.clone(), setup: Arc::clone(&self.setup), ..*self }
    }
}

impl<S: fmt::Debug, O> fmt::Debug for RetryService<S, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService")
            .field("inner", &self.inner)
            .field("profile", &self.setup.guards)
            .field("hedge", &self.hedge)
            .finish_non_exhaustive()
    }
}
