//! Calls and failures over the recent past, in a ring of time slices.

use core::time::Duration;

use crate::time::Moment;

const SLICES: usize = 10;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    pub(super) calls: u32,
    pub(super) failures: u32,
}

#[derive(Debug)]
pub(super) struct Window {
    origin: Option<Moment>,
    /// How many slices after `origin` the newest call was.
    newest: u128,
    slices: [Tally; SLICES],
}

impl Window {
    pub(super) const EMPTY: Self =
        Self { origin: None, newest: 0, slices: [Tally { calls: 0, failures: 0 }; SLICES] };

    /// Counts a call, forgets those older than `length`, and returns the rest.
    pub(super) fn record(&mut self, failed: bool, now: Moment, length: Duration) -> Tally {
        let age = now.since(*self.origin.get_or_insert(now));
        let current = (age.as_nanos() * SLICES as u128 / length.as_nanos()).max(self.newest);
        let index = |slice: u128| (slice % SLICES as u128) as usize;
        for expired in (self.newest + 1..=current).take(SLICES) {
            self.slices[index(expired)] = Tally::default();
        }
        self.newest = current;

        let slice = &mut self.slices[index(current)];
        *slice = slice.plus(Tally { calls: 1, failures: failed.into() });
        self.slices.into_iter().fold(Tally::default(), Tally::plus)
    }
}

impl Tally {
    fn plus(self, other: Self) -> Self {
        Self {
            calls: self.calls.saturating_add(other.calls),
            failures: self.failures.saturating_add(other.failures),
        }
    }
}
