//! The current time, read from the same clock that the waits use.

use core::time::Duration;
#[cfg(all(feature = "std", not(all(target_arch = "wasm32", target_os = "unknown"))))]
use std::time::Instant;

#[cfg(all(feature = "std", target_arch = "wasm32", target_os = "unknown"))]
use super::browser::Instant;

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The system's clock, which `thread::sleep` uses.
    Blocking,
    /// The async runtime's clock, which a test may have paused.
    Async,
}

/// Without `std` there is no clock, and all moments are the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment {
    #[cfg(feature = "std")]
    real: Instant,
    #[cfg(feature = "test-util")]
    pub(crate) skipped: crate::recording::state::Skipped,
}

#[cfg(feature = "std")]
impl Clock {
    pub(crate) fn now(self) -> Moment {
        #[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
        let now = super::browser::now();
        #[cfg(not(all(target_arch = "wasm32", target_os = "unknown")))]
        let now = match self {
            #[cfg(feature = "tokio")]
            Self::Async => tokio::time::Instant::now().into_std(),
            _ => Instant::now(),
        };
        Moment {
            real: now,
            #[cfg(feature = "test-util")]
            skipped: crate::recording::state::Skipped::now(),
        }
    }
}

#[cfg(feature = "std")]
impl Moment {
    pub(crate) fn since(self, earlier: Self) -> Duration {
        let time = self.real_time_since(earlier);
        #[cfg(feature = "test-util")]
        let time = time.saturating_add(self.skipped.since(earlier.skipped));
        time
    }

    /// Without the waits that a test has skipped.
    pub(crate) fn real_time_since(self, earlier: Self) -> Duration {
        self.real.saturating_duration_since(earlier.real)
    }
}

#[cfg(not(feature = "std"))]
#[expect(clippy::unused_self)]
impl Clock {
    pub(crate) fn now(self) -> Moment {
        Moment {}
    }
}

#[cfg(not(feature = "std"))]
#[expect(clippy::unused_self)]
impl Moment {
    pub(crate) fn since(self, _: Self) -> Duration {
        Duration::ZERO
    }
}
