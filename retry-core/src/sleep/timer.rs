//! Async waits.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::needs_timer;
use crate::report::{GaugeGuard, start_waiting_gauge};

/// One wait. The runtime's timer is boxed, so that a call that never fails does not carry it.
#[must_use]
pub enum Timer {
    Yield,
    Done,
    #[cfg(feature = "tokio")]
    Tokio(Pin<std::boxed::Box<tokio::time::Sleep>>),
    #[cfg(feature = "futures-timer")]
    Portable(futures_timer::Delay),
    #[cfg(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown"))]
    Browser(crate::time::browser::Delay),
}

impl Future for Timer {
    type Output = ();

    #[inline(never)]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        match self.get_mut() {
            timer @ Self::Yield => {
                *timer = Self::Done;
                cx.waker().wake_by_ref();
                Poll::Pending
            }
            Self::Done => Poll::Ready(()),
            #[cfg(feature = "tokio")]
            Self::Tokio(sleep) => sleep.as_mut().poll(cx),
            #[cfg(feature = "futures-timer")]
            Self::Portable(delay) => Pin::new(delay).poll(cx),
            #[cfg(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown"))]
            Self::Browser(delay) => Pin::new(delay).poll(cx),
        }
    }
}

/// Implemented for `Duration` only when a timer is built in, so that a build without one gets the
/// compile error below.
#[diagnostic::on_unimplemented(
    message = "retry-core was built without an async timer",
    label = "this has to wait between attempts",
    note = "enable its feature `tokio` or `futures-timer` (in a browser, `wasm-js`), or give your own timer: `sleep = my_sleep`"
)]
pub trait AsyncWait: Copy + Into<Duration> {
    fn timer(self) -> Timer;
}

#[cfg(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown"))]
impl AsyncWait for Duration {
    fn timer(self) -> Timer {
        Timer::Browser(crate::time::browser::delay(self))
    }
}

#[cfg(any(feature = "tokio", feature = "futures-timer"))]
#[cfg(not(all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown")))]
impl AsyncWait for Duration {
    fn timer(self) -> Timer {
        #[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
        crate::time::browser::require_timer();
        #[cfg(feature = "futures-timer")]
        let portable = || {
            Timer::Portable(futures_timer::Delay::new(Self::from_nanos(crate::time::nanos(self))))
        };
        #[cfg(all(feature = "tokio", feature = "futures-timer"))]
        if tokio::runtime::Handle::try_current().is_err() {
            return portable();
        }
        #[cfg(feature = "tokio")]
        return Timer::Tokio(std::boxed::Box::pin(tokio::time::sleep(self)));
        #[cfg(not(feature = "tokio"))]
        portable()
    }
}

#[cold]
#[inline(never)]
#[cfg_attr(
    all(not(feature = "wasm-js"), target_arch = "wasm32", target_os = "unknown"),
    deprecated = "retry-core has no timer on this target: enable its feature `wasm-js`"
)]
pub fn wait<W: AsyncWait>(wait: W) -> Waiting {
    let timer = if needs_timer(wait.into()) { wait.timer() } else { Timer::Yield };
    Waiting { timer, _gauge: start_waiting_gauge() }
}

/// The wait between two attempts.
#[must_use]
pub struct Waiting {
    timer: Timer,
    _gauge: GaugeGuard,
}

impl Future for Waiting {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        Pin::new(&mut self.timer).poll(cx)
    }
}

pub async fn wait_with<S: Future<Output = ()>>(wait: Duration, sleep: impl FnOnce(Duration) -> S) {
    let _waiting = start_waiting_gauge();
    if needs_timer(wait) { sleep(wait).await } else { Timer::Yield.await }
}
