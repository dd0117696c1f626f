//! Waiting between attempts, and time limits on one attempt.

pub(crate) mod alarm;
pub(crate) mod blocking;
pub(crate) mod closure_timer;
pub(crate) mod timer;

use core::time::Duration;

/// Whether `wait` needs a timer. It does not if it is zero, or inside a test's recording, which
/// logs it here and skips it.
pub(crate) fn needs_timer(wait: Duration) -> bool {
    #[cfg(feature = "test-util")]
    if crate::recording::state::skip(wait) {
        return false;
    }
    !wait.is_zero()
}
