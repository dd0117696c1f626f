//! Counts events over the recent past without a lock, in a ring of time slices.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use std::sync::OnceLock;

use crate::time::{Clock, Moment, nanos};

const SLICES: usize = 10;

/// Time from the first reading, in nanoseconds.
#[derive(Debug)]
pub(super) struct Timeline {
    first_reading: OnceLock<Moment>,
    /// The latest reading made during a test's recording, and the total time that recordings have
    /// skipped. The total is kept afterwards, or else times that a guard stored during a recording
    /// would lie in the future.
    #[cfg(feature = "test-util")]
    skipped: std::sync::Mutex<(Option<Moment>, Duration)>,
}

impl Timeline {
    pub(super) const fn new() -> Self {
        Self {
            first_reading: OnceLock::new(),
            #[cfg(feature = "test-util")]
            skipped: std::sync::Mutex::new((None, Duration::ZERO)),
        }
    }

    #[inline]
    pub(super) fn now(&self, clock: Clock) -> u64 {
        let now = clock.now();
        let first = *self.first_reading.get_or_init(|| now);
        let time = now.real_time_since(first);
        #[cfg(feature = "test-util")]
        let time = {
            let (latest, total) = &mut *crate::lock::lock(&self.skipped);
            if now.skipped.is_recording() {
                *total = total.saturating_add(
                    now.skipped.since(latest.replace(now).unwrap_or(first).skipped),
                );
            }
            time.saturating_add(*total)
        };
        nanos(time)
    }
}

/// An event may be lost if it races with the start of a new slice. Preventing that would take
/// 64-bit atomics, which some targets lack.
#[derive(Debug)]
pub(super) struct Meter {
    numbers: [AtomicU32; SLICES],
    counts: [AtomicU32; SLICES],
}

impl Meter {
    pub(super) const fn new() -> Self {
        Self {
            numbers: [const { AtomicU32::new(0) }; SLICES],
            counts: [const { AtomicU32::new(0) }; SLICES],
        }
    }

    #[inline]
    pub(super) fn count(&self, now: u64, window: Duration) {
        let (number, index) = slice(now, window);
        if self.numbers[index].load(Relaxed) != number
            && self.numbers[index].swap(number, Relaxed) != number
        {
            self.counts[index].store(0, Relaxed);
        }
        self.counts[index].fetch_add(1, Relaxed);
    }

    /// The events of the last `window`, to within a tenth of it.
    pub(super) fn total(&self, now: u64, window: Duration) -> u64 {
        let (newest, _) = slice(now, window);
        let is_recent =
            |number: &AtomicU32| (newest.wrapping_sub(number.load(Relaxed)) as usize) < SLICES;
        let recent = self.numbers.iter().zip(&self.counts).filter(|(number, _)| is_recent(number));
        recent.map(|(_, count)| u64::from(count.load(Relaxed))).sum()
    }

    /// The time that [`Self::total`] covers.
    pub(super) fn span(now: u64, window: Duration) -> u64 {
        let length = slice_length(window);
        now.min(length * (SLICES as u64 - 1) + now % length)
    }

    pub(super) fn clear(&self) {
        self.counts.iter().for_each(|count| count.store(0, Relaxed));
    }
}

#[inline]
fn slice_length(window: Duration) -> u64 {
    (nanos(window) / SLICES as u64).max(1)
}

#[inline]
#[expect(clippy::cast_possible_truncation, reason = "numbers are compared by wrapping")]
fn slice(now: u64, window: Duration) -> (u32, usize) {
    let number = now / slice_length(window);
    (number as u32, (number % SLICES as u64) as usize)
}
