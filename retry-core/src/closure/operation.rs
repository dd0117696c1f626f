//! The two `run` methods: how an attempt and a wait are made, blocking and async.

use core::ops::ControlFlow;
use core::pin::{Pin, pin};
use core::time::Duration;

use super::Retry;
use super::driver::Driver;
use super::hooks::Hooks;
use crate::Aborted;
use crate::time::blocking::block_with;
use crate::time::race::Race;
use crate::time::timer::{expire, wait_unless, wait_with};

pub struct Blocking<F>(pub(super) F);
pub struct Awaited<F>(pub(super) F);
pub struct BuiltInTimer;
pub struct OwnTimer<F>(pub(super) F);

#[diagnostic::on_unimplemented(
    message = "there is no way to block this thread between attempts",
    note = "enable retry-core's feature `std`, or give `.sleep(…)` a function that blocks and returns `()`"
)]
pub trait BlockingTimer {
    fn sleep(&mut self, wait: Duration, cancelled: Pin<&mut dyn Future<Output = ()>>);
}

#[cfg(feature = "std")]
impl BlockingTimer for BuiltInTimer {
    fn sleep(&mut self, wait: Duration, cancelled: Pin<&mut dyn Future<Output = ()>>) {
        crate::time::blocking::BlockingWait::sleep_unless(wait, cancelled);
    }
}

impl<F: FnMut(Duration)> BlockingTimer for OwnTimer<F> {
    fn sleep(&mut self, wait: Duration, _: Pin<&mut dyn Future<Output = ()>>) {
        (self.0)(wait);
    }
}

#[diagnostic::on_unimplemented(
    message = "there is no async timer to wait with between attempts",
    note = "enable retry-core's feature `tokio` or `futures-timer`, or give `.sleep(…)` a function that returns a future"
)]
pub trait AsyncTimer {
    type Sleep: Future<Output = ()>;

    fn sleep(&mut self, wait: Duration) -> Self::Sleep;
}

#[cfg(any(
    feature = "tokio",
    feature = "futures-timer",
    all(feature = "wasm-js", target_arch = "wasm32", target_os = "unknown")
))]
impl AsyncTimer for BuiltInTimer {
    type Sleep = crate::time::timer::Timer;

    fn sleep(&mut self, wait: Duration) -> Self::Sleep {
        crate::time::timer::AsyncWait::timer(wait)
    }
}

impl<F: FnMut(Duration) -> S, S: Future<Output = ()>> AsyncTimer for OwnTimer<F> {
    type Sleep = S;

    fn sleep(&mut self, wait: Duration) -> S {
        (self.0)(wait)
    }
}

impl<T, E, F, H, S> Retry<'_, T, E, Blocking<F>, H, S>
where
    F: FnMut() -> Result<T, E>,
    H: Hooks<T, E>,
    S: BlockingTimer,
{
    /// Calls the closure until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub fn run(mut self) -> Result<T, E> {
        let mut driver = Driver::start(&self.settings, self.hooks);
        loop {
            let ran = driver.admit().map(|()| (self.operation.0)());
            let wait = match driver.settle(ran) {
                ControlFlow::Break(outcome) => return outcome,
                ControlFlow::Continue(wait) => wait,
            };
            block_with(wait, |wait| self.timer.sleep(wait, pin!(self.settings.cancelled())));
        }
    }
}

impl<T, E, F, Fut, H, S> Retry<'_, T, E, Awaited<F>, H, S>
where
    F: FnMut() -> Fut,
    Fut: Future<Output = Result<T, E>>,
    H: Hooks<T, E>,
    S: AsyncTimer,
{
    /// Calls the closure and awaits its future, until it succeeds or retrying ends.
    ///
    /// # Errors
    /// The last failure.
    pub async fn run(mut self) -> Result<T, E> {
        let mut driver = Driver::start(&self.settings, self.hooks);
        loop {
            let wait = {
                let ran = match driver.admit() {
                    Ok(()) => {
                        let interruption =
                            pin!(expire(driver.time_limit(), |limit| self.timer.sleep(limit)));
                        Race { work: pin!((self.operation.0)()), interruption }
                            .await
                            .ok_or(Aborted::TimedOut)
                    }
                    Err(refused) => Err(refused),
                };
                match driver.settle(ran) {
                    ControlFlow::Break(outcome) => return outcome,
                    ControlFlow::Continue(wait) => wait,
                }
            };
            wait_unless(wait_with(wait, |wait| self.timer.sleep(wait)), self.settings.cancelled())
                .await;
        }
    }
}
