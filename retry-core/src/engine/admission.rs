//! "About to try": whether the attempt may run.

use core::time::Duration;

use super::{Call, Memory, Question, Rules, Timing};
use crate::Aborted;

/// Go, or wait this long for a turn and ask again, or fail the attempt with this.
pub type Admitted = Result<Option<Duration>, Aborted>;

#[must_use]
pub struct Admission<'c, M, T> {
    call: &'c mut Call<M, T>,
    rules: &'c Rules,
    phase: Phase,
    answer: Admitted,
}

/// What has been asked last.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), expect(dead_code))]
enum Phase {
    Start,
    Cancel,
    IsPacing,
    FoundPacing,
    /// Nobody is to wait for a turn only to be refused.
    IsOpen,
    Turn,
    /// Last, so that no probe's place is held by an attempt that waits or is refused.
    Ticket,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn admit<'c>(&'c mut self, rules: &'c Rules) -> Admission<'c, M, T> {
        Admission { call: self, rules, phase: Phase::Start, answer: Ok(None) }
    }
}

impl<M: Memory, T: Timing> Admission<'_, M, T> {
    #[inline]
    pub fn ask(&mut self) -> Option<Question> {
        if self.answer != Ok(None) {
            return None;
        }
        let question;
        (self.phase, question) = match self.phase {
            Phase::Start => (Phase::Cancel, Question::Cancel),
            Phase::Cancel => (Phase::IsPacing, Question::Throttle),
            Phase::FoundPacing => (Phase::IsOpen, Question::Breaker),
            Phase::IsOpen => (Phase::Turn, Question::Throttle),
            Phase::IsPacing | Phase::Turn => (Phase::Ticket, Question::Breaker),
            Phase::Ticket => return None,
        };
        Some(question)
    }

    #[inline]
    pub fn cancel(&mut self, is_cancelled: bool) {
        if is_cancelled {
            self.answer = Err(Aborted::Cancelled);
        }
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn throttle(&mut self, throttle: &crate::Throttle, permit: &mut super::Permit) {
        if self.phase == Phase::Turn {
            let left = self.call.remaining(self.rules).unwrap_or(Duration::MAX);
            let Rules { max_retry_after, clock, .. } = *self.rules;
            self.answer = throttle.take_turn(&mut permit.turn, left, max_retry_after, clock);
        } else if !throttle.lets_through(&mut permit.turn) {
            self.phase = Phase::FoundPacing;
        }
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn breaker(&mut self, breaker: &crate::Breaker, permit: &mut super::Permit) {
        let is_refused = if self.phase == Phase::IsOpen {
            breaker.state() == crate::BreakerState::Open
        } else {
            permit.ticket = breaker.admit(self.rules);
            permit.ticket.is_none()
        };
        if is_refused {
            self.answer = Err(Aborted::CircuitOpen);
        }
    }

    #[inline]
    pub fn finish(self) -> Admitted {
        match self.answer {
            Ok(None) => self.call.timing.begin_attempt(self.rules),
            Ok(Some(wait)) => crate::report::waits_for_turn(self.rules, wait),
            Err(_) => {}
        }
        self.answer
    }
}
