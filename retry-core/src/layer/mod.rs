//! Retries a tower service: the builder and the service. The loop is in `driver`.

mod driver;
mod future;
#[cfg(feature = "http")]
pub(crate) mod http;
#[doc(hidden)]
pub(crate) mod protocol;

use core::fmt;
use core::task::{Context, Poll};
use core::time::Duration;

use future::RetryServiceFuture;
use protocol::{AnyRequest, ByClone, NoClasses, Options, Treatment};
use tower::{Layer, Service};

use crate::driver::errors::{ByType, With};
use crate::driver::shared::SharedProfile;
use crate::{Aborted, Classification};

/// Retries the requests of a tower service, as a [`Profile`](crate::Profile) says.
///
/// The service must be `Clone`, and keeps its error type. If rustc says that the result is no `Service`,
/// one of these is missing; tower's `BoxError` has all that an error needs:
///
/// | Of | It needs | Or else |
/// |---|---|---|
/// | The request | `Clone` | [`clone_request`](Self::clone_request) |
/// | The error | [`Classify`](trait@crate::Classify) | [`classify`](Self::classify) |
/// | The error | `From<Aborted>` | [`aborted`](Self::aborted) |
/// | The error | `Display`, for the events | |
///
/// `poll_ready` is awaited before every try, until the deadline at most, and no readiness is held during a wait.
///
/// ```
/// # tokio::runtime::Runtime::new().unwrap().block_on(async {
/// use retry_core::{Class, Profile, RetryLayer};
/// use tower::{BoxError, ServiceBuilder, ServiceExt};
///
/// static LOOKUPS: Profile = Profile::new().on(&[Class::Transient]);
///
/// let service = ServiceBuilder::new()
///     .layer(RetryLayer::new(&LOOKUPS))
///     .service_fn(async |key: String| Ok::<_, BoxError>(key.len()));
/// assert_eq!(service.oneshot("four".into()).await.unwrap(), 4);
/// # });
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryLayer<O = Options> {
    profile: SharedProfile,
    hedge: Option<Duration>,
    /// Nothing in the profile or the layer bears on a first attempt.
    is_idle_until_failure: bool,
    options: O,
}

/// A service behind a [`RetryLayer`].
#[derive(Clone)]
pub struct RetryService<S, O = Options> {
    inner: S,
    layer: RetryLayer<O>,
}

/// The service that `RetryLayer::new(…).http()` makes, for the type of a field.
#[cfg(feature = "http")]
pub type HttpRetryService<S> = RetryService<S, Options<http::Http>>;

impl RetryLayer {
    /// Takes a `Profile`, an `Arc` of one or a `&'static` one. Every service of the layer shares its guards.
    pub fn new(profile: impl Into<SharedProfile>) -> Self {
        let options = Options {
            protocol: AnyRequest,
            copier: ByClone,
            classifier: ByType,
            values: NoClasses,
            aborter: ByType,
        };
        let profile = profile.into();
        Self {
            is_idle_until_failure: profile.is_idle_until_failure(),
            profile,
            hedge: None,
            options,
        }
    }
}

impl<P, R, C, V, A> RetryLayer<Options<P, R, C, V, A>> {
    fn map<O>(self, change: impl FnOnce(Options<P, R, C, V, A>) -> O) -> RetryLayer<O> {
        let Self { profile, hedge, is_idle_until_failure, options } = self;
        RetryLayer { profile, hedge, is_idle_until_failure, options: change(options) }
    }

    /// Copies requests that are not `Clone`. One for which `copy` returns `None` is sent once.
    pub fn clone_request<F, Request>(self, copy: F) -> RetryLayer<Options<P, With<F>, C, V, A>>
    where
        F: FnMut(&Request) -> Option<Request> + Clone,
    {
        self.map(|Options { protocol, classifier, values, aborter, .. }| Options {
            protocol,
            copier: With(copy),
            classifier,
            values,
            aborter,
        })
    }

    /// Gives the classes and hint of an error, in place of what its type says.
    pub fn classify<F, E, T>(self, classify: F) -> RetryLayer<Options<P, R, With<F>, V, A>>
    where
        F: FnMut(&E) -> T + Clone,
        T: Into<Classification>,
    {
        self.map(|Options { protocol, copier, values, aborter, .. }| Options {
            protocol,
            copier,
            classifier: With(classify),
            values,
            aborter,
        })
    }

    /// Makes a failure of a response for which `classify` gives a class. Out of tries, it is returned.
    /// With `http`, the classes add to those of the status.
    pub fn classify_ok<F, Response, T>(
        self,
        classify: F,
    ) -> RetryLayer<Options<P, R, C, With<F>, A>>
    where
        F: FnMut(&Response) -> T + Clone,
        T: Into<Classification>,
    {
        self.map(|Options { protocol, copier, classifier, aborter, .. }| Options {
            protocol,
            copier,
            classifier,
            values: With(classify),
            aborter,
        })
    }

    /// Builds the error for a timeout or a guard's refusal, in place of `From<Aborted>`. It also gets the
    /// service's latest error, if any.
    pub fn aborted<F, E>(self, build: F) -> RetryLayer<Options<P, R, C, V, With<F>>>
    where
        F: FnMut(Aborted, Option<E>) -> E + Clone,
    {
        self.map(|Options { protocol, copier, classifier, values, .. }| Options {
            protocol,
            copier,
            classifier,
            values,
            aborter: With(build),
        })
    }

    /// Sends a request again beside one that has had no answer for `delay`, if the service is ready.
    pub fn hedge(mut self, delay: impl Into<Option<Duration>>) -> Self {
        self.hedge = delay.into();
        self.is_idle_until_failure &= self.hedge.is_none();
        self
    }

    /// Follows [HTTP's rules](crate::http#what-is-retried), for hyper's client and its like. The error
    /// becomes tower's `BoxError`, since hyper's own cannot say that a guard refused.
    #[cfg(feature = "http")]
    pub fn http(self) -> RetryLayer<Options<http::Http, R, C, V, A>> {
        self.with_protocol(http::Http)
    }

    #[cfg(feature = "http")]
    pub(crate) fn with_protocol<H>(self, protocol: H) -> RetryLayer<Options<H, R, C, V, A>> {
        self.map(|Options { copier, classifier, values, aborter, .. }| Options {
            protocol,
            copier,
            classifier,
            values,
            aborter,
        })
    }
}

impl<S, O: Clone> Layer<S> for RetryLayer<O> {
    type Service = RetryService<S, O>;

    fn layer(&self, inner: S) -> Self::Service {
        RetryService { inner, layer: self.clone() }
    }
}

impl<S, O, Request> Service<Request> for RetryService<S, O>
where
    S: Service<Request> + Clone,
    O: Treatment<Request, S::Response, S::Error> + Clone,
{
    type Response = S::Response;
    type Error = O::Error;
    type Future = RetryServiceFuture<S, O, Request>;

    #[inline]
    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), O::Error>> {
        self.inner.poll_ready(cx).map_err(O::convert)
    }

    #[inline]
    fn call(&mut self, request: Request) -> Self::Future {
        RetryServiceFuture::new(&mut self.inner, self.layer.clone(), request)
    }
}

impl<O> fmt::Debug for RetryLayer<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer")
            .field("profile", &*self.profile)
            .field("hedge", &self.hedge)
            .finish_non_exhaustive()
    }
}

impl<S: fmt::Debug, O> fmt::Debug for RetryService<S, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryService")
            .field("inner", &self.inner)
            .field("layer", &self.layer)
            .finish()
    }
}
