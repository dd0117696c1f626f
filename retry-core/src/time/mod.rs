//! Clocks, and durations in compact forms.

#[cfg(all(feature = "std", target_arch = "wasm32", target_os = "unknown"))]
pub(crate) mod browser;
mod clock;

use core::time::Duration;

#[cfg(all(feature = "http", target_arch = "wasm32", target_os = "unknown"))]
pub(crate) use browser::wall_clock;
pub use clock::Clock;
pub(crate) use clock::Moment;

#[cfg(all(feature = "http", not(all(target_arch = "wasm32", target_os = "unknown"))))]
#[expect(clippy::unnecessary_wraps, reason = "a browser build may have none")]
pub(crate) fn wall_clock() -> Option<std::time::SystemTime> {
    Some(std::time::SystemTime::now())
}

/// Saturates at 584 years, which every timer can add to the present.
#[inline]
pub(crate) const fn nanos(duration: Duration) -> u64 {
    duration.as_secs().saturating_mul(1_000_000_000).saturating_add(duration.subsec_nanos() as u64)
}

/// An `Option<Duration>` in 8 bytes instead of 16, because every closure's future holds several. It
/// saturates as [`nanos`] does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct OptionalDuration {
    /// Zero for none.
    nanos_plus_one: u64,
}

impl OptionalDuration {
    pub(crate) const NONE: Self = Self { nanos_plus_one: 0 };

    #[inline]
    pub(crate) const fn of(duration: Duration) -> Self {
        Self { nanos_plus_one: nanos(duration).saturating_add(1) }
    }

    pub(crate) fn of_nanos(nanos: Option<u64>) -> Self {
        nanos.map_or(Self::NONE, |nanos| Self::of(Duration::from_nanos(nanos)))
    }

    #[inline]
    pub(crate) const fn is_some(self) -> bool {
        self.nanos_plus_one > 0
    }

    #[inline]
    pub(crate) const fn get(self) -> Option<Duration> {
        match self.nanos_plus_one {
            0 => None,
            stored => Some(Duration::from_nanos(stored - 1)),
        }
    }
}
