//! When a job may be charged a try for a lapse, judged from what the simulation knows and no worker does.

use std::ops::Range;

use super::Verdict;
use super::draw::{LEASE, Millis};
use crate::JobId;

/// The periods during which a condition held.
#[derive(Default)]
pub(super) struct Spells(Vec<Range<Millis>>);

impl Spells {
    pub(super) fn add(&mut self, spell: Range<Millis>) {
        self.0.push(spell);
    }

    /// The end of the period that contains `now`.
    pub(super) fn until(&self, now: Millis) -> Option<Millis> {
        self.0.iter().filter(|spell| spell.contains(&now)).map(|spell| spell.end).max()
    }

    pub(super) fn total_within(&self, span: &Range<Millis>) -> Millis {
        self.0
            .iter()
            .map(|spell| spell.end.min(span.end).saturating_sub(spell.start.max(span.start)))
            .sum()
    }
}

/// The process that holds a job, according to the store.
#[derive(Clone, Copy)]
pub(super) struct Holder {
    pub(super) process: usize,
    pub(super) last_heard: Millis,
    /// It has shut down, and so has given the try back.
    pub(super) owes_no_try: bool,
}

impl Holder {
    /// A job loses a try only when its process dies, or is silent for a lease while others reach the store.
    /// `silence` is when that process was dead, paused or cut off.
    pub(super) fn check_charge(
        self,
        job: JobId,
        silence: &Spells,
        clock_has_stepped: bool,
        now: Millis,
    ) -> Verdict {
        let span = self.last_heard..now;
        // After the clock has stepped, only the watch protects the lease.
        let least = if clock_has_stepped { LEASE / 2 } else { LEASE };
        // The watch takes half a lease. The holder may spend a part of that on a request that hangs.
        let was_silent = silence.total_within(&span) >= LEASE / 5;
        if was_silent && now - span.start >= least && !self.owes_no_try {
            return Ok(());
        }
        Err(format!(
            "job {job} was charged at {now}; process {} was last heard at {}",
            self.process, span.start
        ))
    }
}
