//! The `run` methods: how an attempt starts for each sort of closure.

use core::future::{Pending, pending, poll_fn};
use core::marker::PhantomData;
use core::ops::ControlFlow;
use core::pin::{Pin, pin};
use core::task::{Context, Poll, Waker};
use core::time::Duration;

use super::operation::{Awaited, AwaitedWith, Blocking, Start};
use super::{AllHooks, Retry};
use crate::Attempt;
use crate::Backoff;
use crate::driver::Driver;
use crate::driver::errors::Aborter;
use crate::driver::future::{RetryFuture, Source};
use crate::driver::hooks::Hooks;
use crate::driver::options::HookSet;
use crate::driver::protocol::AnyRequest;
use crate::driver::setup::Setup;
use crate::driver::wait::{OptionalFuture, Wait, cancelled, has_ended};
use crate::engine::{Guards, Permit};
use crate::panics::{Catching, Panics};
use crate::sleep::alarm::Limited;
use crate::sleep::blocking::block_with;
use crate::sleep::closure_timer::{AsyncTimer, BlockingTimer};
use crate::waits::SmallBackoff;

impl<T, E, F, H, C, A, S, K, U, P> Retry<'_, T, E, Blocking<F>, HookSet<H, C, A>, S, K, U, P>
where
    F: Start<Output = Result<T, E>>,
    S: BlockingTimer,
    K: Future,
    P: Panics,
{
    /// Calls the closure until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub fn run(self) -> Result<T, E>
    where
        H: Hooks<T, E, ()>,
        C: Hooks<T, E, ()>,
        A: Hooks<T, E, ()> + Aborter<E>,
        U: Hooks<T, E, ()>,
    {
        let (setup, Blocking(mut operation), mut timer, cancel_on) = self.into_parts(|it| it);
        let mut driver = Driver::<_, T, E, (), A::Previous>::new(setup);
        let (mut cancel_on, mut permit) = (pin!(Some(cancel_on)), Permit::new());
        driver.restart();
        loop {
            driver.is_cancelled = has_ended_now(cancel_on.as_mut());
            let wait = match driver.admit(&mut permit) {
                Ok(Some(wait)) => wait,
                admitted => {
                    let ran = admitted.map(|_| {
                        let watch = driver.watch(None, false);
                        if let Some(injection) = watch.injection() {
                            return Ok(Err(driver.injected(injection)));
                        }
                        P::run(|| operation.start(|| driver.attempt())).inspect(|_| watch.end())
                    });
                    driver.is_cancelled = has_ended_now(cancel_on.as_mut());
                    match driver.settle(ran, &mut permit) {
                        ControlFlow::Break(outcome) => return outcome,
                        ControlFlow::Continue(wait) => wait,
                    }
                }
            };
            block_with(wait, |wait| {
                let token = cancelled(&driver.setup);
                timer.sleep(wait, pin!(unless_cancelled(token, cancel_on.as_mut())));
            });
        }
    }
}

/// An async closure and its timer.
pub struct ClosureSource<F, D, S, P>(Awaited<F, D>, S, AnyRequest, PhantomData<fn() -> P>);

/// `()`, or the delay that `hedge` was given. Only the latter puts a second timer in the future.
pub trait HedgeDelay<S: AsyncTimer> {
    type Delay: Future;

    fn start(&self, timer: &mut S) -> Self::Delay;

    #[cfg(feature = "test-util")]
    fn is_given(&self) -> bool {
        false
    }
}

impl<S: AsyncTimer> HedgeDelay<S> for () {
    type Delay = Pending<()>;

    fn start(&self, _: &mut S) -> Self::Delay {
        pending()
    }
}

impl<S: AsyncTimer> HedgeDelay<S> for Option<Duration> {
    type Delay = OptionalFuture<S::Sleep>;

    fn start(&self, timer: &mut S) -> Self::Delay {
        OptionalFuture { future: self.map(|delay| timer.sleep(delay)) }
    }

    #[cfg(feature = "test-util")]
    fn is_given(&self) -> bool {
        self.is_some()
    }
}

impl<T, E, F, D: HedgeDelay<S>, S: AsyncTimer, P: Panics> Source for ClosureSource<F, D, S, P>
where
    F: Start<Output: Future<Output = Result<T, E>>>,
{
    type Request = ();
    type Value = T;
    type Error = E;
    type Panic = P::Panic;
    type Future = Catching<F::Output, P>;
    type Sleep = S::Sleep;
    type Delay = D::Delay;
    type Protocol = AnyRequest;

    #[inline]
    fn protocol(&mut self) -> &mut AnyRequest {
        &mut self.2
    }

    #[inline]
    fn start(&mut self, (): (), attempt: impl FnOnce() -> Attempt) -> Self::Future {
        Catching::start(|| self.0.0.start(attempt))
    }

    #[inline]
    fn finish(&mut self, output: Result<Result<T, E>, P::Panic>) -> Result<Result<T, E>, P::Panic> {
        output
    }

    #[inline]
    fn sleep(&mut self, wait: Duration) -> S::Sleep {
        self.1.sleep(wait)
    }

    #[inline]
    fn hedge_delay(&mut self) -> D::Delay {
        self.0.1.start(&mut self.1)
    }

    #[cfg(feature = "test-util")]
    fn has_hedge(&self) -> bool {
        self.0.1.is_given()
    }
}

impl<'a, T, E, F, D, H, C, A, S, K, U, P> IntoFuture
    for Retry<'a, T, E, Awaited<F, D>, HookSet<H, C, A>, S, K, U, P>
where
    F: Start<Output: Future<Output = Result<T, E>>>,
    D: HedgeDelay<S>,
    S: AsyncTimer,
    K: Future,
    P: Panics,
    H: Hooks<T, E, ()>,
    C: Hooks<T, E, ()>,
    A: Hooks<T, E, ()> + Aborter<E>,
    U: Hooks<T, E, ()>,
{
    type Output = Result<T, E>;
    type IntoFuture = RetryFuture<
        ClosureSource<F, D, S, P>,
        Setup<Guards<'a>, AllHooks<E, HookSet<H, C, A>, U>, SmallBackoff>,
        A::Previous,
        K,
    >;

    #[inline]
    fn into_future(self) -> Self::IntoFuture {
        let (setup, operation, timer, cancel_on) = self.into_parts(Backoff::small);
        RetryFuture::new(
            ClosureSource(operation, timer, AnyRequest, PhantomData),
            setup,
            (),
            cancel_on,
        )
    }
}

impl<T, E, F, D, H, C, A, S, K, U, P> Retry<'_, T, E, Awaited<F, D>, HookSet<H, C, A>, S, K, U, P>
where
    F: Start<Output: Future<Output = Result<T, E>>>,
    D: HedgeDelay<S>,
    S: AsyncTimer,
    K: Future,
    P: Panics,
{
    /// The future that calls the closure and awaits it, until it succeeds or retrying ends. `.await` on
    /// the builder does the same; this is for `spawn` and `select!`, which take a `Future`.
    #[inline]
    pub fn run(self) -> <Self as IntoFuture>::IntoFuture
    where
        H: Hooks<T, E, ()>,
        C: Hooks<T, E, ()>,
        A: Hooks<T, E, ()> + Aborter<E>,
        U: Hooks<T, E, ()>,
    {
        self.into_future()
    }
}

impl<T, E, State: ?Sized, F, H, C, A, S, K, U, P>
    Retry<'_, T, E, AwaitedWith<'_, State, F>, HookSet<H, C, A>, S, K, U, P>
where
    F: AsyncFnOnce(&mut State) -> Result<T, E> + Clone,
    S: AsyncTimer,
    K: Future,
    P: Panics,
{
    /// Awaits the closure, until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    // This cannot use `RetryFuture`, which would have to store both the state and an attempt's
    // future that borrows it.
    pub fn run(self) -> impl Future<Output = Result<T, E>>
    where
        H: Hooks<T, E, ()>,
        C: Hooks<T, E, ()>,
        A: Hooks<T, E, ()> + Aborter<E>,
        U: Hooks<T, E, ()>,
    {
        let (setup, AwaitedWith(state, operation), mut timer, cancel_on) =
            self.into_parts(Backoff::small);
        let mut driver = Driver::<_, T, E, (), A::Previous>::new(setup);
        async move {
            let (mut cancel_on, mut permit) = (pin!(Some(cancel_on)), Permit::new());
            driver.restart();
            loop {
                driver.is_cancelled = has_ended_now(cancel_on.as_mut());
                let wait = 'attempt: {
                    let ran = match driver.admit(&mut permit) {
                        Ok(Some(wait)) => break 'attempt wait,
                        Ok(None) => 'run: {
                            let watch = driver.watch(None, false);
                            if let Some(injection) = watch.injection() {
                                break 'run Ok(Ok(Err(driver.injected(injection))));
                            }
                            let future = driver.time_limit().map(|limit| timer.sleep(limit));
                            let work = Catching::<_, P>::start(|| operation.clone()(state));
                            Limited { alarm: OptionalFuture { future }, work: watch.around(work) }
                                .await
                        }
                        Err(refused) => Err(refused),
                    };
                    driver.is_cancelled = has_ended_now(cancel_on.as_mut());
                    match driver.settle(ran, &mut permit) {
                        ControlFlow::Break(outcome) => return outcome,
                        ControlFlow::Continue(wait) => wait,
                    }
                };
                let wait = Wait::new(wait, |wait| timer.sleep(wait), &driver.setup);
                unless_cancelled(wait, cancel_on.as_mut()).await;
            }
        }
    }
}

#[inline]
fn has_ended_now<K: Future>(cancel_on: Pin<&mut Option<K>>) -> bool {
    has_ended(cancel_on, &mut Context::from_waker(Waker::noop()))
}

/// Completes when `wait` or the `cancel_on` future does, whichever is first.
async fn unless_cancelled<K: Future>(wait: impl Future, mut cancel_on: Pin<&mut Option<K>>) {
    let alarm =
        poll_fn(
            |cx| if has_ended(cancel_on.as_mut(), cx) { Poll::Ready(()) } else { Poll::Pending },
        );
    let _ = Limited { work: wait, alarm }.await;
}
