//! Clocks and waits.

pub(crate) mod blocking;
mod clock;
pub(crate) mod race;
pub(crate) mod timer;

use core::time::Duration;

pub use clock::Clock;
pub(crate) use clock::Moment;

/// Saturates at 584 years, which every timer can add to the present.
#[inline]
pub(crate) const fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos() as u64)
}

/// Whether `wait` needs a timer: it is not zero, and no test has just skipped it.
fn needs_timer(wait: Duration) -> bool {
    #[cfg(feature = "test-util")]
    if crate::test::skip(wait) {
        return false;
    }
    !wait.is_zero()
}
