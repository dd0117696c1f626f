//! The present, on the same clock as the waits.

use core::time::Duration;

#[derive(Clone, Copy, Debug)]
pub enum Clock {
    /// The system's, which a sleeping thread follows.
    Blocking,
    /// The async runtime's, which a test may have paused.
    Async,
}

/// Without `std` there is no clock, and all moments are the same.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Moment(#[cfg(feature = "std")] std::time::Instant);

#[cfg(feature = "std")]
impl Clock {
    pub(crate) fn now(self) -> Moment {
        let now = match self {
            #[cfg(feature = "tokio")]
            Self::Async => tokio::time::Instant::now().into_std(),
            _ => std::time::Instant::now(),
        };
        #[cfg(feature = "test-util")]
        let now = now.checked_add(crate::test::skipped_time()).unwrap_or(now);
        Moment(now)
    }
}

#[cfg(feature = "std")]
impl Moment {
    pub(crate) fn since(self, earlier: Self) -> Duration {
        self.0.saturating_duration_since(earlier.0)
    }
}

#[cfg(not(feature = "std"))]
#[expect(clippy::unused_self)]
impl Clock {
    pub(crate) fn now(self) -> Moment {
        Moment()
    }
}

#[cfg(not(feature = "std"))]
#[expect(clippy::unused_self)]
impl Moment {
    pub(crate) fn since(self, _: Self) -> Duration {
        Duration::ZERO
    }
}
