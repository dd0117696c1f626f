//! Retries a reqwest client's requests: the builder here, and its attempts in `send`.

mod origins;
mod redirects;
mod send;

use core::borrow::Borrow;
use core::fmt;
use core::time::Duration;
use std::boxed::Box;
use std::collections::BTreeMap;
use std::string::String;
use std::sync::Arc;

use reqwest::{Request, Response};
use reqwest_middleware::Error;

use self::origins::Origins;
use self::redirects::Redirects;
use crate::classify::cause::{Cause, Link};
use crate::classify::classify_by_link;
use crate::driver::errors::ClassesByType;
use crate::driver::options::{HookSet, Overrides, option_methods};
use crate::layer::requests::LabelWith;
use crate::layer::shared_profile::SharedProfile;
use crate::text::Site;
use crate::{Profile, ProfileStatus};

/// Retries a reqwest client's requests, by [HTTP's rules](crate::http#what-is-retried).
///
/// ```
/// use reqwest::redirect;
/// use retry_core::{Breaker, Profile, RetryMiddleware};
///
/// let client = RetryMiddleware::per_host(|| Profile::new().breaker(Breaker::new()))
///     .label(|request| request.url().clone())
///     .client(reqwest::Client::builder(), redirect::Policy::default())?;
/// # Ok::<(), reqwest::Error>(())
/// ```
///
/// The profile's timeout covers the time until the response's headers arrive, and not the body. A
/// timeout or a guard's refusal is an `Error::Middleware` that holds an
/// [`Aborted`](crate::Aborted).
///
/// It can also be given to any `reqwest_middleware::ClientBuilder`. There it cannot see redirects, so a
/// request that is not idempotent is sent once, and reqwest's own retries come on top of these.
#[derive(Clone)]
#[must_use]
pub struct RetryMiddleware<Hooks = HookSet<(), ClassesByType, send::AsMiddlewareError>> {
    profiles: Profiles,
    site: Site,
    hedge: Option<Duration>,
    redirects: Redirects,
    overrides: Overrides,
    hooks: Hooks,
}

#[derive(Clone)]
enum Profiles {
    One(SharedProfile),
    PerHost(Arc<Origins>),
}

impl RetryMiddleware {
    /// Takes a `Profile`, an `Arc` of one or a `&'static` one. All requests share its guards.
    #[track_caller]
    pub fn new(profile: impl Into<SharedProfile>) -> Self {
        Self::of(Profiles::One(profile.into()))
    }

    /// Makes a profile for each scheme, host and port, so that one failing host does not open the
    /// breaker for the others. A profile that has had no request for ten minutes is dropped.
    #[track_caller]
    pub fn per_host(profile: impl Fn() -> Profile + Send + Sync + 'static) -> Self {
        Self::of(Profiles::PerHost(Origins::new(Box::new(profile)).into()))
    }

    #[track_caller]
    fn of(profiles: Profiles) -> Self {
        Self {
            profiles,
            site: Site::caller(),
            hedge: None,
            redirects: Redirects::Unwatched,
            overrides: Overrides::default(),
            hooks: HookSet {
                list: (),
                classifier: ClassesByType,
                aborter: send::AsMiddlewareError,
            },
        }
    }
}

impl<H> RetryMiddleware<H> {
    fn map_hooks<H2>(self, change: impl FnOnce(H) -> H2) -> RetryMiddleware<H2> {
        let Self { profiles, site, hedge, redirects, overrides, hooks } = self;
        RetryMiddleware { profiles, site, hedge, redirects, overrides, hooks: change(hooks) }
    }

    fn hook_set(&mut self) -> &mut H {
        &mut self.hooks
    }

    /// Builds a client that retries only through this middleware, and reports every redirect to it.
    /// A `POST` is then sent again if the server refused it, but never after a redirect, which
    /// shows that it has run.
    ///
    /// `redirects` replaces the builder's redirect policy, and reqwest's own retries are turned off. To
    /// add middleware that runs for each attempt, use `reqwest_middleware::ClientBuilder::from_client`.
    ///
    /// # Errors
    /// Those of `reqwest::ClientBuilder::build`.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn client(
        mut self,
        builder: reqwest::ClientBuilder,
        redirects: reqwest::redirect::Policy,
    ) -> reqwest::Result<reqwest_middleware::ClientWithMiddleware>
    where
        Self: reqwest_middleware::Middleware,
    {
        let builder = builder.redirect(redirects::watched(redirects));
        let client = builder.retry(reqwest::retry::never()).build()?;
        self.redirects = Redirects::Watched;
        Ok(reqwest_middleware::ClientBuilder::new(client).with(self).build())
    }

    /// The states of the guards of each origin in use, such as `https://api.test`. A middleware
    /// made with [`new`](Self::new) has the single entry `*`.
    ///
    /// Building a client consumes the middleware, so keep a clone on which to call this. Clones
    /// share their guards.
    pub fn statuses(&self) -> BTreeMap<String, ProfileStatus> {
        match &self.profiles {
            Profiles::One(profile) => {
                [("*".into(), Borrow::<Profile>::borrow(profile).status())].into()
            }
            Profiles::PerHost(origins) => origins.statuses(),
        }
    }

    /// Promises that a client which was not built by [`client`](Self::client) follows no redirect
    /// of a request that is not idempotent. Such a request is then sent again if the server refused
    /// it.
    pub fn assume_no_redirects(mut self) -> Self {
        self.redirects = Redirects::AssumedAbsent;
        self
    }

    /// Sends a second, concurrent copy of a request that has had no response for `delay`. It does
    /// so for `GET`, `HEAD` and `OPTIONS`, and for a request that is marked
    /// [`Idempotent(true)`](crate::http::Idempotent).
    pub fn hedge(mut self, delay: impl Into<Option<Duration>>) -> Self {
        self.hedge = delay.into();
        self
    }
}

impl<H, C, A> RetryMiddleware<HookSet<H, C, A>> {
    option_methods! {
        builder: [RetryMiddleware<] [>],
        closure: Fn,
        value: Response [],
        error: Error [],
        checked_error: (),
        panics: crate::panics::Uncaught,
    }

    /// Adds a label, such as the URL, to a request's events. The secrets in its text are masked.
    /// `label` is called after a failure, or before the attempt if the request cannot be copied.
    pub fn label<F, D>(self, label: F) -> RetryMiddleware<HookSet<(H, LabelWith<F>), C, A>>
    where
        F: Fn(&Request) -> D,
        D: fmt::Display,
    {
        self.with_hook(LabelWith(label))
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

impl<H> fmt::Debug for RetryMiddleware<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryMiddleware").field("hedge", &self.hedge).finish_non_exhaustive()
    }
}
