//! The async wait between two attempts, and the futures that cancel it.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use pin_project_lite::pin_project;

use super::setup::Settings;
use crate::report::{GaugeGuard, start_waiting_gauge};
use crate::sleep::needs_timer;
use crate::sleep::timer::Timer;

#[cfg(feature = "std")]
type Cancelled = crate::guard::cancel::Waiter;
#[cfg(not(feature = "std"))]
type Cancelled = core::future::Pending<()>;

pin_project! {
    /// Completes when the inner future does, and never if it is `None`.
    pub struct OptionalFuture<F> {
        #[pin]
        pub future: Option<F>,
    }
}

impl<F: Future> Future for OptionalFuture<F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().future.as_pin_mut().map_or(Poll::Pending, |it| it.poll(cx).map(drop))
    }
}

/// Ends when the call's token is cancelled.
#[cfg_attr(not(feature = "std"), expect(unused_variables))]
pub(crate) fn cancelled(settings: &impl Settings) -> OptionalFuture<Cancelled> {
    #[cfg(feature = "std")]
    return OptionalFuture { future: settings.token().map(crate::CancelToken::waiter) };
    #[cfg(not(feature = "std"))]
    OptionalFuture { future: None }
}

/// Whether the future of `cancel_on` has ended. A completed future is dropped, so that it is not
/// polled again.
#[inline]
pub(crate) fn has_ended<K: Future>(mut future: Pin<&mut Option<K>>, cx: &mut Context<'_>) -> bool {
    if future.as_mut().as_pin_mut().is_some_and(|future| future.poll(cx).is_ready()) {
        future.set(None);
    }
    future.is_none()
}

pin_project! {
    /// A wait on the timer `S`, which the call's token ends early.
    pub struct Wait<S> {
        #[pin]
        sleep: OptionalFuture<S>,
        // A wait that needs no timer yields once instead.
        yields: OptionalFuture<Timer>,
        cancelled: OptionalFuture<Cancelled>,
        gauge: GaugeGuard,
    }
}

impl<S> Wait<S> {
    #[cold]
    pub(crate) fn new(
        wait: Duration,
        sleep: impl FnOnce(Duration) -> S,
        settings: &impl Settings,
    ) -> Self {
        let sleep = needs_timer(wait).then(|| sleep(wait));
        let yields = OptionalFuture { future: sleep.is_none().then_some(Timer::Yield) };
        Self { yields, gauge: start_waiting_gauge(), ..Self::until(sleep, settings) }
    }

    /// Waits for `sleep` or the cancel token. If `sleep` is `None`, it waits only for the token.
    pub(crate) fn until(sleep: Option<S>, settings: &impl Settings) -> Self {
        let (sleep, yields) = (OptionalFuture { future: sleep }, OptionalFuture { future: None });
        Self { sleep, yields, cancelled: cancelled(settings), gauge: GaugeGuard::NOTHING }
    }
}

impl<S: Future<Output = ()>> Future for Wait<S> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        let this = self.project();
        let is_over = this.sleep.poll(cx).is_ready()
            || Pin::new(this.yields).poll(cx).is_ready()
            || Pin::new(this.cancelled).poll(cx).is_ready();
        if is_over { Poll::Ready(()) } else { Poll::Pending }
    }
}
