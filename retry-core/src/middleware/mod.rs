//! Retries a reqwest client's requests, by lending the rest of the chain to the layer as a service.

mod origins;

use core::fmt;
use core::task::{Context, Poll};
use core::time::Duration;
use std::boxed::Box;
use std::sync::Mutex;

use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};
use tower::{Layer, Service};

use self::origins::Origins;
use crate::classify::cause::{Cause, Link};
use crate::classify::classify_by_link;
use crate::driver::shared::SharedProfile;
use crate::guard::lock;
use crate::http::status_classes;
use crate::layer::protocol::{Protocol, Repeat};
use crate::{Classification, Profile, RetryLayer, layer};

/// Retries a reqwest client's requests, by [HTTP's rules](crate::http#what-is-retried).
///
/// ```
/// use retry_core::{Breaker, Profile, RetryMiddleware};
///
/// let client = reqwest_middleware::ClientBuilder::new(reqwest::Client::new())
///     .with(RetryMiddleware::per_host(|| Profile::new().breaker(Breaker::new())))
///     .build();
/// ```
///
/// The profile's timeout lasts until the response's head has come. A timeout or a guard's refusal is an
/// `Error::Middleware` that holds an [`Aborted`](crate::Aborted).
///
/// reqwest follows redirects out of a middleware's sight. So a POST that ran is sent again if it was
/// redirected to a host that is down, or to its own URL, which then answered 429. Where that can happen,
/// build the client with `redirect::Policy::none()`.
#[must_use]
pub struct RetryMiddleware {
    profiles: Profiles,
    hedge: Option<Duration>,
}

enum Profiles {
    One(SharedProfile),
    PerHost(Origins),
}

impl RetryMiddleware {
    /// Takes a `Profile`, an `Arc` of one or a `&'static` one. All requests share its guards.
    pub fn new(profile: impl Into<SharedProfile>) -> Self {
        Self { profiles: Profiles::One(profile.into()), hedge: None }
    }

    /// Makes a profile for each scheme, host and port, so that one dead host does not shut out the
    /// rest. One that has had no request for ten minutes is forgotten.
    pub fn per_host(profile: impl Fn() -> Profile + Send + Sync + 'static) -> Self {
        Self { profiles: Profiles::PerHost(Origins::new(Box::new(profile))), hedge: None }
    }

    /// Sends a request again beside one that has had no answer for `delay`, if it is idempotent.
    pub fn hedge(mut self, delay: impl Into<Option<Duration>>) -> Self {
        self.hedge = delay.into();
        self
    }
}

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl Middleware for RetryMiddleware {
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let profile = match &self.profiles {
            Profiles::One(profile) => profile.clone(),
            Profiles::PerHost(origins) => origins.profile_of(request.url()).into(),
        };
        // Most requests need nothing but a copy, so the layer's large future is made only for the rest.
        let is_idle = self.hedge.is_none() && profile.is_idle_until_failure();
        let Some(copy) = is_idle.then(|| request.try_clone()).flatten() else {
            return Box::pin(self.through_layer(profile, request, None, extensions, next)).await;
        };
        match next.clone().run(request, extensions).await {
            Ok(response) if status_classes(response.status().as_u16()).is_empty() => Ok(response),
            failed => {
                Box::pin(self.through_layer(profile, copy, Some(failed), extensions, next)).await
            }
        }
    }
}

impl RetryMiddleware {
    /// `first` is how the first attempt ended, if it has been made.
    async fn through_layer(
        &self,
        profile: SharedProfile,
        request: Request,
        first: Option<Result<Response, Error>>,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let repeat = layer::http::repeat(request.method(), request.headers(), extensions.get());
        let (first, extensions, next) = (&Mutex::new(first), &Mutex::new(extensions), &next);
        let send = move |request| async move {
            if let Some(first) = lock(first).take() {
                return first;
            }
            // Each attempt has a copy, as two may run at once. What it adds is kept.
            let mut own = Extensions::clone(&lock(extensions));
            let response = next.clone().run(request, &mut own).await;
            **lock(extensions) = own;
            response
        };
        RetryLayer::new(profile)
            .hedge(self.hedge)
            .with_protocol(Reqwest(repeat))
            .clone_request(Request::try_clone)
            .aborted(|aborted, _| Error::middleware(aborted))
            .layer(AlwaysReady(send))
            .call(request)
            .await
    }
}

#[derive(Clone, Copy)]
struct Reqwest(Repeat);

impl Protocol<Request, Response, Error> for Reqwest {
    type Error = Error;

    fn convert(error: Error) -> Error {
        error
    }

    fn classify(response: &Response) -> Classification {
        layer::http::classify(response)
    }

    fn repeat(&self, _: &Request) -> Repeat {
        self.0
    }

    /// An answer from another address has come after a redirect.
    fn has_run(&self, request: &Request, response: &Response) -> bool {
        let (asked, answered) = (request.url(), response.url());
        (asked.origin(), asked.path(), asked.query())
            != (answered.origin(), answered.path(), answered.query())
    }
}

#[derive(Clone, Copy)]
struct AlwaysReady<F>(F);

impl<F: FnMut(Request) -> Sending, Sending: Future<Output = Result<Response, Error>>>
    Service<Request> for AlwaysReady<F>
{
    type Response = Response;
    type Error = Error;
    type Future = Sending;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request) -> Sending {
        (self.0)(request)
    }
}

classify_by_link!(Error, link);

/// Both variants are transparent, so `source()` would skip what they hold.
fn link(error: &Error) -> Link<'_> {
    Link::default().inheriting(Some(match error {
        Error::Middleware(error) => Cause::with_contexts(error),
        Error::Reqwest(error) => Cause::of_error(error),
    }))
}

impl fmt::Debug for RetryMiddleware {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMiddleware").field("hedge", &self.hedge).finish_non_exhaustive()
    }
}
