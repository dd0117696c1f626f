//! A closure's choice of timer: the built-in one, or the function given to `sleep`.

use core::pin::Pin;
use core::time::Duration;

pub struct BuiltInTimer;
pub struct OwnTimer<F>(pub(crate) F);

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
        crate::sleep::blocking::BlockingWait::sleep_unless(wait, cancelled);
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
    type Sleep = crate::sleep::alarm::Alarm;

    fn sleep(&mut self, wait: Duration) -> Self::Sleep {
        crate::sleep::alarm::Alarm::new(Some(wait))
    }
}

impl<F: FnMut(Duration) -> S, S: Future<Output = ()>> AsyncTimer for OwnTimer<F> {
    type Sleep = S;

    fn sleep(&mut self, wait: Duration) -> S {
        (self.0)(wait)
    }
}
