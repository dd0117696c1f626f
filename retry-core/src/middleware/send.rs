//! How each attempt of a request goes down the rest of the chain.

use core::borrow::Borrow;
use core::convert::Infallible;
use core::time::Duration;
use std::boxed::Box;

use http::Extensions;
use reqwest::{Request, Response};
use reqwest_middleware::{Error, Middleware, Next};

use super::origins::origin_of;
use super::redirects::{self, Redirects};
use super::{Profiles, RetryMiddleware};
use crate::decision::Obstacle;
use crate::driver::errors::{Aborter, ByDisplay, GivesAborted};
use crate::driver::future::{Outcome, RetryFuture, Source};
use crate::driver::hooks::{Hook, Hooks, Shared, SharedHooks};
use crate::driver::protocol::Protocol;
use crate::driver::setup::Setup;
use crate::layer::drain::Drain;
use crate::layer::http::{self as rules, HttpRules};
use crate::layer::requests::CopyWith;
use crate::sleep::alarm::Alarm;
use crate::{Attempt, Profile};

#[cfg_attr(not(target_arch = "wasm32"), async_trait::async_trait)]
#[cfg_attr(target_arch = "wasm32", async_trait::async_trait(?Send))]
impl<H> Middleware for RetryMiddleware<H>
where
    H: SharedHooks<Response, Error, Request> + Aborter<Error, Previous: Send>,
    H: Send + Sync + 'static,
{
    async fn handle(
        &self,
        request: Request,
        extensions: &mut Extensions,
        next: Next<'_>,
    ) -> Result<Response, Error> {
        let call = {
            let profile = match &self.profiles {
                Profiles::One(profile) => profile.clone(),
                Profiles::PerHost(origins) => origins.profile_of(request.url()).into(),
            };
            let hooks =
                (Shared(&self.hooks), (CopyWith(Request::try_clone), (ByDisplay, OwnHooks)));
            let rules = Borrow::<Profile>::borrow(&profile)
                .rules
                .at(self.site)
                .map_backoff(|_| profile.clone());
            let mut setup = Setup::new(rules, profile, hooks);
            self.overrides.clone().apply_to(&mut setup);

            let mut rules = HttpRules::new(request.method(), request.headers(), extensions.get());
            rules.why_it_may_have_run =
                (self.redirects == Redirects::Unwatched).then_some(Obstacle::UnwatchedRedirects);
            let requested_url = (self.redirects == Redirects::AssumedAbsent
                && !rules.is_idempotent)
                .then(|| Box::new(request.url().clone()));
            let hedge = self.hedge.filter(|_| Protocol::<Response>::may_hedge(&rules));
            let send = |request, extensions| send(next.clone(), request, extensions);
            let source = ChainSource { send, extensions, rules, requested_url, hedge };
            RetryFuture::<_, _, H::Previous>::new(source, setup, request, core::future::pending())
        };
        call.await
    }
}

/// How an attempt ended.
struct Sent {
    result: Result<Response, Error>,
    extensions: Extensions,
    was_redirected: bool,
}

async fn send(next: Next<'_>, request: Request, mut extensions: Extensions) -> Sent {
    let (result, was_redirected) = redirects::watch(next.run(request, &mut extensions)).await;
    Sent { result, extensions, was_redirected }
}

struct ChainSource<'a, F> {
    send: F,
    /// Each attempt gets a copy, as two may run at once. When an attempt ends, its copy is written
    /// back here.
    extensions: &'a mut Extensions,
    rules: HttpRules,
    /// The request's URL, stored only under `assume_no_redirects`. A response from a different URL
    /// is then the only sign of a redirect.
    requested_url: Option<Box<reqwest::Url>>,
    hedge: Option<Duration>,
}

impl<F, Sending> Source for ChainSource<'_, F>
where
    F: FnMut(Request, Extensions) -> Sending,
    Sending: Future<Output = Sent>,
{
    type Request = Request;
    type Value = Response;
    type Error = Error;
    const HAS_ORIGIN: bool = true;

    type Panic = Infallible;
    type Future = Sending;
    type Sleep = Alarm;
    type Delay = Alarm;
    type Protocol = HttpRules;

    fn protocol(&mut self) -> &mut HttpRules {
        &mut self.rules
    }

    fn start(&mut self, request: Request, _: impl FnOnce() -> Attempt) -> Sending {
        (self.send)(request, self.extensions.clone())
    }

    fn finish(&mut self, sent: Sent) -> Result<Outcome<Self>, Infallible> {
        *self.extensions = sent.extensions;
        let urls = self.requested_url.as_deref().zip(sent.result.as_ref().ok().map(Response::url));
        let came_from_elsewhere = urls.is_some_and(|(requested_url, answered)| {
            (requested_url.origin(), requested_url.path(), requested_url.query())
                != (answered.origin(), answered.path(), answered.query())
        });
        if sent.was_redirected || came_from_elsewhere {
            self.rules.why_it_may_have_run = Some(Obstacle::MayHaveRun);
        }
        Ok(sent.result)
    }

    fn sleep(&mut self, wait: Duration) -> Alarm {
        Alarm::new(Some(wait))
    }

    fn hedge_delay(&mut self) -> Alarm {
        Alarm::new(self.hedge)
    }

    #[cfg(feature = "test-util")]
    fn has_hedge(&self) -> bool {
        self.hedge.is_some()
    }
}

impl rules::Response for Response {
    fn drain(self) -> Option<Drain> {
        // A browser manages its own connections, so there is nothing to drain.
        #[cfg(target_arch = "wasm32")]
        return None;
        #[cfg(not(target_arch = "wasm32"))]
        crate::layer::drain::drain(reqwest::Body::from(self))
    }
}

/// The hooks that the middleware always has: the request's origin for events, and the downcast of
/// injected errors.
struct OwnHooks;

impl Hooks<Response, Error, Request> for OwnHooks {
    #[inline]
    fn run(&mut self, hook: &mut Hook<'_, '_, Response, Error, Request>) {
        if let Hook::Label(request, labels) = hook {
            labels.origin = Some(origin_of(request.url()));
        }
        #[cfg(feature = "test-util")]
        if let Hook::Downcast(given, error @ None) = hook {
            **error = crate::recording::inject::downcast(*given);
        }
    }
}

/// Wraps an `Aborted` in `Error::Middleware`.
#[derive(Clone)]
pub struct AsMiddlewareError;

impl<T, Q> SharedHooks<T, Error, Q> for AsMiddlewareError {
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, Error, Q>) {
        if let Hook::Aborted(aborted, _, error) = hook {
            **error = Some(Error::middleware(*aborted));
        }
    }
}

impl Aborter<Error> for AsMiddlewareError {
    type Previous = ();
}

impl GivesAborted<()> for AsMiddlewareError {}
