//! A layer whose type mentions no closure.

use std::sync::Arc;

use super::{Options, RetryLayer};
use crate::__private::Previous;
use crate::driver::errors::Aborter;
use crate::driver::hooks::{Hook, SharedHooks};
use crate::driver::protocol::AnyRequest;

/// The options of a layer after [`into_boxed`](RetryLayer::into_boxed), for the type of a field.
pub type BoxedOptions<Request, Response, Error> =
    Options<AnyRequest, (), BoxedHooks<Request, Response, Error>>;

/// As [`BoxedOptions`], after [`http`](RetryLayer::http). It takes the types of the two bodies.
#[cfg(feature = "http")]
pub type BoxedHttpOptions<RequestBody, ResponseBody> = Options<
    super::http::Http,
    (),
    BoxedHooks<http::Request<RequestBody>, http::Response<ResponseBody>, tower::BoxError>,
>;

pub struct BoxedHooks<Q, T, E>(Arc<dyn SharedHooks<T, E, Q> + Send + Sync>);

impl<P, R, H> RetryLayer<Options<P, R, H>> {
    /// Boxes the hooks, once, so that the layer, its service and its future can be named whatever the
    /// hooks capture. Call it last.
    ///
    /// ```
    /// use retry_core::{BoxedOptions, Profile, RetryLayer, RetryService};
    /// use tower::{BoxError, Layer};
    ///
    /// struct Client<S> {
    ///     service: RetryService<S, BoxedOptions<String, usize, BoxError>>,
    /// }
    ///
    /// fn client<S>(inner: S, tenant: String) -> Client<S> {
    ///     let layer = RetryLayer::new(Profile::new()).label(move |key| format!("{tenant}/{key}"));
    ///     Client { service: layer.into_boxed().layer(inner) }
    /// }
    /// ```
    pub fn into_boxed<Request, Response, Error>(
        self,
    ) -> RetryLayer<Options<P, (), BoxedHooks<Request, Response, Error>>>
    where
        R: SharedHooks<Response, Error, Request> + Send + Sync + 'static,
        H: SharedHooks<Response, Error, Request> + Send + Sync + 'static,
    {
        self.map_options(|copier, hooks| ((), BoxedHooks(Arc::new((copier, hooks)))))
    }
}

impl<Q, T, E> Clone for BoxedHooks<Q, T, E> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<Q, T, E> SharedHooks<T, E, Q> for BoxedHooks<Q, T, E> {
    fn run_shared(&self, hook: &mut Hook<'_, '_, T, E, Q>) {
        self.0.run_shared(hook);
    }
}

/// The boxed type does not show whether there is an `aborted` hook, so the latest error is always
/// kept.
impl<Q, T, E> Aborter<E> for BoxedHooks<Q, T, E> {
    type Previous = Previous<E>;
}
