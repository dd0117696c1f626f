//! Retries a tower service: the builder here, and the service in `service`.

#![expect(clippy::type_complexity, reason = "each hook adds one type to those that there are")]

mod boxed;
#[cfg(feature = "http")]
pub(crate) mod drain;
mod for_requests;
#[cfg(feature = "http")]
#[doc(hidden)]
pub(crate) mod http;
#[doc(hidden)]
pub(crate) mod requests;
mod service;
#[doc(hidden)]
pub(crate) mod shared_profile;

use core::borrow::Borrow;
use core::fmt;
use core::marker::PhantomData;
use core::time::Duration;
use std::sync::Arc;

#[cfg(feature = "http")]
pub use boxed::BoxedHttpOptions;
pub use boxed::BoxedOptions;
use requests::{AmendWith, CopyWith, LabelWith};
#[cfg(feature = "http")]
pub use service::HttpRetryService;
pub use service::{RetryService, RetryServiceFuture};
use shared_profile::SharedProfile;
use tower::Layer;

use crate::Profile;
use crate::driver::hooks::ByClone;
use crate::driver::options::{BY_TYPE, ByType, HookSet, Overrides, option_methods};
use crate::driver::protocol::AnyRequest;
use crate::driver::setup::Setup;
use crate::text::Site;

/// Retries the requests of a tower service, as a [`Profile`] says.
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
/// | Each hook | `Clone` | [`into_boxed`](Self::into_boxed) |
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
///     .layer(RetryLayer::new(&LOOKUPS).label(|key: &String| key.clone()))
///     .service_fn(async |key: String| Ok::<_, BoxError>(key.len()));
/// assert_eq!(service.oneshot("four".into()).await.unwrap(), 4);
/// # });
/// ```
#[derive(Clone)]
#[must_use]
pub struct RetryLayer<O = Options> {
    profile: SharedProfile,
    site: Site,
    hedge: Option<Duration>,
    amends: bool,
    overrides: Overrides,
    options: O,
}

/// The options that are types: the protocol, the way to copy a request, and the other hooks.
#[derive(Clone)]
pub struct Options<P = AnyRequest, R = ByClone, H = ByType> {
    protocol: PhantomData<fn() -> P>,
    copier: R,
    hooks: H,
}

impl RetryLayer {
    /// Takes a `Profile`, an `Arc` of one or a `&'static` one. Every service of the layer shares its guards.
    #[track_caller]
    pub fn new(profile: impl Into<SharedProfile>) -> Self {
        let options = Options { protocol: PhantomData, copier: ByClone, hooks: BY_TYPE };
        Self {
            profile: profile.into(),
            site: Site::caller(),
            hedge: None,
            amends: false,
            overrides: Overrides::default(),
            options,
        }
    }
}

impl<P, R, H> RetryLayer<Options<P, R, H>> {
    fn map_options<P2, R2, H2>(
        self,
        change: impl FnOnce(R, H) -> (R2, H2),
    ) -> RetryLayer<Options<P2, R2, H2>> {
        let Self { profile, site, hedge, amends, overrides, options } = self;
        let (copier, hooks) = change(options.copier, options.hooks);
        let options = Options { protocol: PhantomData, copier, hooks };
        RetryLayer { profile, site, hedge, amends, overrides, options }
    }

    fn map_hooks<H2>(self, change: impl FnOnce(H) -> H2) -> RetryLayer<Options<P, R, H2>> {
        self.map_options(|copier, hooks| (copier, change(hooks)))
    }

    fn hook_set(&mut self) -> &mut H {
        &mut self.options.hooks
    }

    /// Sends a second, concurrent copy of a request that has had no response for `delay`, if the
    /// service is ready.
    ///
    /// # Panics
    /// If [`amend_request`](Self::amend_request) is also set.
    #[track_caller]
    pub fn hedge(mut self, delay: impl Into<Option<Duration>>) -> Self {
        self.hedge = delay.into();
        self.checked()
    }

    #[track_caller]
    fn checked(self) -> Self {
        assert!(
            !self.amends || self.hedge.is_none(),
            "`hedge` sends a request before the last has an outcome, so `amend_request` could not change it; remove one of them"
        );
        self
    }
}

impl<P, R, H, C, A> RetryLayer<Options<P, R, HookSet<H, C, A>>> {
    option_methods! {
        builder: [RetryLayer<Options<P, R,] [>>],
        closure: Fn,
        value: Response [Response],
        error: E [E],
        checked_error: (),
        panics: crate::panics::Uncaught,
    }

    /// Adds a label, such as a URL or a tenant, to a request's events. The secrets in its text are
    /// masked. `label` is called after a failure, or before the attempt if the request cannot be
    /// copied.
    pub fn label<F, Request, D>(
        self,
        label: F,
    ) -> RetryLayer<Options<P, R, HookSet<(H, LabelWith<F>), C, A>>>
    where
        F: Fn(&Request) -> D,
        D: fmt::Display,
    {
        self.with_hook(LabelWith(label))
    }

    /// Changes the request for the next attempt, such as to keep only the records of a batch that failed.
    ///
    /// `amend` gets the request as it was last sent, so changes add up. It runs once a retry is
    /// certain, including the retry of a response that [`until`](Self::until) or
    /// [`classify_ok`](Self::classify_ok) has rejected.
    ///
    /// # Panics
    /// If [`hedge`](Self::hedge) is also set.
    #[track_caller]
    pub fn amend_request<F, Request, Response, E>(
        mut self,
        amend: F,
    ) -> RetryLayer<Options<P, R, HookSet<(H, AmendWith<F>), C, A>>>
    where
        F: Fn(&mut Request, &Result<Response, E>),
    {
        self.amends = true;
        self.overrides.note_hook_on_errors("`amend_request`");
        self.checked().with_hook(AmendWith(amend))
    }

    /// Copies requests that are not `Clone`. One for which `copy` returns `None` is sent once.
    pub fn clone_request<F, Request>(
        self,
        copy: F,
    ) -> RetryLayer<Options<P, CopyWith<F>, HookSet<H, C, A>>>
    where
        F: Fn(&Request) -> Option<Request>,
    {
        self.map_options(|_, hooks| (CopyWith(copy), hooks))
    }

    /// Follows [HTTP's rules](crate::http#what-is-retried), for hyper's client and its like. The
    /// error becomes tower's `BoxError`, since hyper's error type cannot represent a guard's
    /// refusal. The classes of [`classify_ok`](Self::classify_ok) add to those of the status.
    #[cfg(feature = "http")]
    pub fn http(self) -> RetryLayer<Options<http::Http, R, HookSet<H, C, A>>> {
        self.map_options(|copier, hooks| (copier, hooks))
    }
}

impl<S, O: Clone> Layer<S> for RetryLayer<O> {
    type Service = RetryService<S, O>;

    fn layer(&self, inner: S) -> Self::Service {
        let Self { profile, site, hedge, overrides, options, .. } = self.clone();
        let mut setup =
            Setup::new(Borrow::<Profile>::borrow(&profile).rules.at(site), profile, options);
        overrides.apply_to(&mut setup);
        // A `POST` that ran and was redirected to a dead host looks as if it was never sent. No trait
        // says that a service follows redirects, so the two that do are known by name.
        let inner_type = core::any::type_name::<S>();
        let hides_redirects =
            ["::FollowRedirect<", "reqwest::"].iter().any(|it| inner_type.contains(it));
        RetryService { inner, hedge, hides_redirects, setup: Arc::new(setup) }
    }
}

impl<O> fmt::Debug for RetryLayer<O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RetryLayer")
            .field("profile", Borrow::<Profile>::borrow(&self.profile))
            .field("hedge", &self.hedge)
            .finish_non_exhaustive()
    }
}
