//! The kinds of closure (blocking, async, async with state), and the methods of `Policy` and
//! `Profile` that take them.

use super::Retry;
use crate::driver::errors::{ClassesIfNeeded, FromIfNeeded};
use crate::engine::Guards;
use crate::rules::Rules;
use crate::text::Site;
use crate::time::Clock;
use crate::{Attempt, Policy};

pub struct Blocking<F>(pub(super) F);
/// An async closure. `D` is `()` until `hedge` sets a delay.
pub struct Awaited<F, D = ()>(pub(super) F, pub(super) D);
pub struct AwaitedWith<'s, S: ?Sized, F>(pub(super) &'s mut S, pub(super) F);
pub struct SeesAttempt<F>(F);

pub trait Start {
    type Output;

    fn start(&mut self, attempt: impl FnOnce() -> Attempt) -> Self::Output;
}

impl<F: FnMut() -> R, R> Start for F {
    type Output = R;

    #[inline]
    fn start(&mut self, _: impl FnOnce() -> Attempt) -> R {
        self()
    }
}

impl<F: FnMut(Attempt) -> R, R> Start for SeesAttempt<F> {
    type Output = R;

    fn start(&mut self, attempt: impl FnOnce() -> Attempt) -> R {
        (self.0)(attempt())
    }
}

#[diagnostic::on_unimplemented(
    message = "`timeout` needs an async closure, as a blocking call cannot be interrupted",
    note = "set a timeout on the socket or client, or use `retry_async`"
)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub trait IsAsync {}

impl<F, D> IsAsync for Awaited<F, D> {}
impl<S: ?Sized, F> IsAsync for AwaitedWith<'_, S, F> {}

impl Policy {
    /// Retries a blocking closure. See [`Retry`].
    #[track_caller]
    pub fn retry<'a, T, E, F>(&self, operation: F) -> Retry<'a, T, E, Blocking<F>>
    where
        F: FnMut() -> Result<T, E>,
    {
        self.begin(Site::of::<F>(), Clock::Blocking, Blocking(operation))
    }

    /// Retries a closure that returns a future. See [`Retry`].
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// # async fn fetch(url: &str) -> std::io::Result<usize> { Ok(url.len()) }
    /// use retry_core::{Class, Policy};
    /// use std::time::Duration;
    ///
    /// let page = Policy::new()
    ///     .retry_async(|| fetch("/index"))
    ///     .on([Class::Transient])
    ///     .timeout(Duration::from_secs(2))
    ///     .await;
    /// # assert!(page.is_ok());
    /// # });
    /// ```
    #[track_caller]
    pub fn retry_async<'a, T, E, F, Fut>(&self, operation: F) -> Retry<'a, T, E, Awaited<F>>
    where
        F: FnMut() -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        self.begin(Site::of::<F>(), Clock::Async, Awaited(operation, ()))
    }

    /// Retries an async closure that needs `state` mutably, such as a connection. The future stays `Send`.
    ///
    /// ```
    /// # #[cfg(feature = "tokio")]
    /// # tokio::runtime::Runtime::new().unwrap().block_on(async {
    /// # struct Connection;
    /// # impl Connection { async fn ping(&mut self) -> std::io::Result<()> { Ok(()) } }
    /// # let mut connection = Connection;
    /// let policy = retry_core::Policy::new();
    /// let answer = policy.retry_async_with(&mut connection, async |it| it.ping().await).run().await;
    /// # assert!(answer.is_ok());
    /// # });
    /// ```
    #[track_caller]
    pub fn retry_async_with<'a, 's, T, E, S: ?Sized, F>(
        &self,
        state: &'s mut S,
        operation: F,
    ) -> Retry<'a, T, E, AwaitedWith<'s, S, F>>
    where
        F: AsyncFnOnce(&mut S) -> Result<T, E> + Clone,
    {
        self.begin(Site::of::<F>(), Clock::Async, AwaitedWith(state, operation))
    }

    /// As [`retry`](Self::retry), for a closure that takes the [`Attempt`].
    #[track_caller]
    pub fn retry_with_attempt<'a, T, E, F>(
        &self,
        operation: F,
    ) -> Retry<'a, T, E, Blocking<SeesAttempt<F>>>
    where
        F: FnMut(Attempt) -> Result<T, E>,
    {
        self.begin(Site::of::<F>(), Clock::Blocking, Blocking(SeesAttempt(operation)))
    }

    /// As [`retry_async`](Self::retry_async), for a closure that takes the [`Attempt`].
    #[track_caller]
    pub fn retry_async_with_attempt<'a, T, E, F, Fut>(
        &self,
        operation: F,
    ) -> Retry<'a, T, E, Awaited<SeesAttempt<F>>>
    where
        F: FnMut(Attempt) -> Fut,
        Fut: Future<Output = Result<T, E>>,
    {
        self.begin(Site::of::<F>(), Clock::Async, Awaited(SeesAttempt(operation), ()))
    }

    #[inline]
    fn begin<'a, T, E, Op>(&self, site: Site, clock: Clock, operation: Op) -> Retry<'a, T, E, Op> {
        Retry::new(
            operation,
            &Rules::new("", clock, *self).at(site),
            Guards::default(),
            ClassesIfNeeded(None),
            FromIfNeeded(None),
        )
    }
}

#[cfg(feature = "std")]
mod of_profile {
    use core::future::Pending;

    use super::{Attempt, Awaited, AwaitedWith, Blocking, Clock, Retry, Rules, SeesAttempt, Site};
    use crate::Profile;
    use crate::driver::errors::{AbortedByFrom, ClassesByType, LookUp};
    use crate::driver::options::HookSet;
    use crate::panics::Uncaught;
    use crate::sleep::closure_timer::BuiltInTimer;

    type Profiled<'a, T, E, Op> = Retry<
        'a,
        T,
        E,
        Op,
        HookSet<(), ClassesByType, AbortedByFrom>,
        BuiltInTimer,
        Pending<()>,
        LookUp,
        Uncaught<true>,
    >;

    /// The error needs classes or [`classify`](Retry::classify), and `From<Aborted>` or
    /// [`aborted`](Retry::aborted).
    impl Profile {
        /// As [`Policy::retry`](crate::Policy::retry), with every part of the profile in force.
        #[track_caller]
        pub fn retry<T, E, F>(&self, operation: F) -> Profiled<'_, T, E, Blocking<F>>
        where
            F: FnMut() -> Result<T, E>,
        {
            self.begin(Site::of::<F>(), Clock::Blocking, Blocking(operation))
        }

        /// As [`Policy::retry_async`](crate::Policy::retry_async), with every part in force.
        #[track_caller]
        pub fn retry_async<T, E, F, Fut>(&self, operation: F) -> Profiled<'_, T, E, Awaited<F>>
        where
            F: FnMut() -> Fut,
            Fut: Future<Output = Result<T, E>>,
        {
            self.begin(Site::of::<F>(), Clock::Async, Awaited(operation, ()))
        }

        /// As [`Policy::retry_async_with`](crate::Policy::retry_async_with), with every part in force.
        #[track_caller]
        pub fn retry_async_with<'s, T, E, S: ?Sized, F>(
            &self,
            state: &'s mut S,
            operation: F,
        ) -> Profiled<'_, T, E, AwaitedWith<'s, S, F>>
        where
            F: AsyncFnOnce(&mut S) -> Result<T, E> + Clone,
        {
            self.begin(Site::of::<F>(), Clock::Async, AwaitedWith(state, operation))
        }

        /// As [`retry`](Self::retry), for a closure that takes the [`Attempt`], and so can apply the timeout.
        #[track_caller]
        pub fn retry_with_attempt<T, E, F>(
            &self,
            operation: F,
        ) -> Profiled<'_, T, E, Blocking<SeesAttempt<F>>>
        where
            F: FnMut(Attempt) -> Result<T, E>,
        {
            self.begin(Site::of::<F>(), Clock::Blocking, Blocking(SeesAttempt(operation)))
        }

        /// As [`retry_async`](Self::retry_async), for a closure that takes the [`Attempt`].
        #[track_caller]
        pub fn retry_async_with_attempt<T, E, F, Fut>(
            &self,
            operation: F,
        ) -> Profiled<'_, T, E, Awaited<SeesAttempt<F>>>
        where
            F: FnMut(Attempt) -> Fut,
            Fut: Future<Output = Result<T, E>>,
        {
            self.begin(Site::of::<F>(), Clock::Async, Awaited(SeesAttempt(operation), ()))
        }

        #[inline]
        fn begin<T, E, Op>(
            &self,
            site: Site,
            clock: Clock,
            operation: Op,
        ) -> Profiled<'_, T, E, Op> {
            let rules = Rules { site, clock, ..self.rules };
            Retry::new(operation, &rules, self.guards(), ClassesByType, AbortedByFrom)
        }
    }
}
