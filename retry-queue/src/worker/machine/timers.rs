//! The timers of the recurring requests that a worker sends to a store.

use std::ops::{Index, IndexMut};
use std::time::Instant;

#[derive(Clone, Copy)]
pub(super) enum Timer {
    /// Ask when there will be work.
    Peek,
    /// Delete what is past its retention.
    Prune,
    /// Renew leases. This one is the keeper's.
    Renewal,
    /// Push the jobs of schedules.
    Tick,
    /// Watch a lapsed lease, and take its jobs over.
    Watch,
    /// End the transactions of frozen processes.
    Unfreeze,
    /// Resend the outcomes whose jobs' rows were locked.
    Resend,
}

#[derive(Default)]
pub(super) struct Timers([Recurring; Timer::Resend as usize + 1]);

impl Timers {
    /// When each timer of the worker's loop is due. The keeper's renewal timer is left out.
    pub(super) fn deadlines(&self) -> impl Iterator<Item = Instant> {
        let of_loop =
            self.0.iter().enumerate().filter(|(timer, _)| *timer != Timer::Renewal as usize);
        of_loop.filter_map(|(_, recurring)| recurring.due_at)
    }
}

impl Index<Timer> for Timers {
    type Output = Recurring;

    fn index(&self, timer: Timer) -> &Recurring {
        &self.0[timer as usize]
    }
}

impl IndexMut<Timer> for Timers {
    fn index_mut(&mut self, timer: Timer) -> &mut Recurring {
        &mut self.0[timer as usize]
    }
}

/// A request that is repeated, one at a time.
#[derive(Default)]
pub(super) struct Recurring {
    due_at: Option<Instant>,
    is_in_flight: bool,
}

impl Recurring {
    pub(super) fn is_due(&self, now: Instant) -> bool {
        !self.is_in_flight && self.due_at.is_some_and(|due_at| now >= due_at)
    }

    pub(super) fn is_in_flight(&self) -> bool {
        self.is_in_flight
    }

    pub(super) fn is_idle(&self) -> bool {
        !self.is_in_flight && self.due_at.is_none()
    }

    pub(super) fn send(&mut self) {
        *self = Self { due_at: None, is_in_flight: true };
    }

    pub(super) fn answered(&mut self, next: Option<Instant>) {
        self.is_in_flight = false;
        if let Some(next) = next {
            self.bring_forward(next);
        }
    }

    pub(super) fn bring_forward(&mut self, time: Instant) {
        self.due_at = Some(self.due_at.map_or(time, |due_at| due_at.min(time)));
    }
}
