//! A time limit on an attempt. It is on the success path, so under tokio it does not allocate.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use pin_project_lite::pin_project;

use super::timer::{AsyncWait, Timer};
use crate::Aborted;

#[cfg(all(feature = "tokio", not(all(target_arch = "wasm32", target_os = "unknown"))))]
type Inline = tokio::time::Sleep;
#[cfg(not(all(feature = "tokio", not(all(target_arch = "wasm32", target_os = "unknown")))))]
type Inline = core::future::Pending<()>;

pin_project! {
    /// Completes after the given time, or never if that is `None`. The timer starts at the first
    /// poll, so an attempt that is ready at once needs none.
    #[project = Projected]
    pub enum Alarm<W = Duration> {
        Unset { after: Option<W> },
        Inline { #[pin] sleep: Inline },
        Other { timer: Timer },
    }
}

impl<W: AsyncWait> Alarm<W> {
    #[inline]
    pub fn new(after: Option<W>) -> Self {
        Self::Unset { after }
    }
}

impl<W: AsyncWait> Future for Alarm<W> {
    type Output = ();

    #[inline]
    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<()> {
        if let Self::Unset { after: Some(after) } = *self {
            #[cfg(all(feature = "tokio", not(all(target_arch = "wasm32", target_os = "unknown"))))]
            if !cfg!(feature = "futures-timer") || tokio::runtime::Handle::try_current().is_ok() {
                self.set(Self::Inline { sleep: tokio::time::sleep(after.into()) });
                return self.poll(cx);
            }
            self.set(Self::Other { timer: after.timer() });
        }
        match self.project() {
            Projected::Unset { .. } => Poll::Pending,
            Projected::Inline { sleep } => sleep.poll(cx),
            Projected::Other { timer } => Pin::new(timer).poll(cx),
        }
    }
}

pin_project! {
    /// Gives the output of `work`, unless `alarm` ends first.
    #[must_use]
    pub struct Limited<F, A = Alarm> {
        #[pin]
        pub work: F,
        #[pin]
        pub alarm: A,
    }
}

impl<F: Future, A: Future> Future for Limited<F, A> {
    type Output = Result<F::Output, Aborted>;

    #[inline]
    fn poll(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.work.poll(cx) {
            Poll::Ready(output) => Poll::Ready(Ok(output)),
            #[cfg(feature = "test-util")]
            Poll::Pending if crate::recording::state::take_cut() => {
                Poll::Ready(Err(Aborted::TimedOut))
            }
            Poll::Pending => this.alarm.poll(cx).map(|_| Err(Aborted::TimedOut)),
        }
    }
}

/// Ends with `wait`, or sooner if the call is cancelled.
pub fn wait_unless(
    wait: impl Future<Output = ()>,
    cancelled: impl Future<Output = ()>,
) -> impl Future {
    Limited { work: wait, alarm: cancelled }
}

/// An [`Alarm`] on the user's own timer.
pub async fn expire<S: Future<Output = ()>>(
    limit: Option<Duration>,
    sleep: impl FnOnce(Duration) -> S,
) {
    match limit {
        Some(limit) => sleep(limit).await,
        None => core::future::pending().await,
    }
}
