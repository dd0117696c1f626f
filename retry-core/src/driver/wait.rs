//! The async wait between two attempts, and the alarms around one.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use pin_project_lite::pin_project;

use super::setup::Settings;
use crate::report::{Counted, take_waiting};
use crate::sleep::needs_timer;
use crate::sleep::timer::Timer;

#[cfg(feature = "std")]
type Cancelled = crate::guard::cancel::Waiter;
#[cfg(not(feature = "std"))]
type Cancelled = core::future::Pending<()>;

pin_project! {
    /// Ends with its future, and never if there is none.
    pub struct Maybe<F> {
        #[pin]
        pub future: Option<F>,
    }
}

impl<F: Future> Future for Maybe<F> {
    type Output = ();

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        self.project().future.as_pin_mut().map_or(Poll::Pending, |it| it.poll(cx).map(drop))
    }
}

/// Ends when the call's token is cancelled.
#[cfg_attr(not(feature = "std"), expect(unused_variables))]
pub(crate) fn cancelled(settings: &impl Settings) -> Maybe<Cancelled> {
    #[cfg(feature = "std")]
    return Maybe { future: settings.token().map(crate::CancelToken::waiter) };
    #[cfg(not(feature = "std"))]
    Maybe { future: None }
}

/// Whether the future of `cancel_on` has ended. It is dropped then, so that it is not polled again.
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
        sleep: Maybe<S>,
        // A wait that needs no timer yields once instead.
        yields: Maybe<Timer>,
        cancelled: Maybe<Cancelled>,
        counted: Counted,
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
        let yields = Maybe { future: sleep.is_none().then_some(Timer::Yield) };
        Self { yields, counted: take_waiting(), ..Self::until(sleep, settings) }
    }

    /// With no `sleep`, only the token ends it.
    pub(crate) fn until(sleep: Option<S>, settings: &impl Settings) -> Self {
        let (sleep, yields) = (Maybe { future: sleep }, Maybe { future: None });
        Self { sleep, yields, cancelled: cancelled(settings), counted: Counted::NOTHING }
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
