//! "About to try": whether the attempt may run.

use super::{Call, Memory, Question, Rules, Timing};
use crate::Aborted;

/// What the breaker gave one attempt, to be handed back with its result. It borrows nothing, so the
/// attempt may use the breaker's owner freely.
#[cfg(feature = "std")]
#[derive(Debug, Default)]
pub struct Permit(pub(super) Option<crate::guard::breaker::Ticket>);

#[must_use]
pub struct Admission<'c, M, T> {
    call: &'c mut Call<M, T>,
    rules: &'c Rules,
    asked: Option<Question>,
    answer: Result<(), Aborted>,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn admit<'c>(&'c mut self, rules: &'c Rules) -> Admission<'c, M, T> {
        Admission { call: self, rules, asked: None, answer: Ok(()) }
    }
}

impl<M: Memory, T: Timing> Admission<'_, M, T> {
    #[inline]
    pub fn ask(&mut self) -> Option<Question> {
        self.answer.ok()?;
        self.asked = Some(match self.asked {
            None => Question::Cancel,
            // Last, so that an attempt that is refused takes no probe's place.
            Some(Question::Cancel) => Question::Breaker,
            Some(_) => return None,
        });
        self.asked
    }

    #[inline]
    pub fn cancel(&mut self, is_cancelled: bool) {
        if is_cancelled {
            self.answer = Err(Aborted::Cancelled);
        }
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn breaker(&mut self, breaker: &crate::Breaker, permit: &mut Permit) {
        permit.0 = breaker.admit(self.rules.clock);
        if permit.0.is_none() {
            self.answer = Err(Aborted::CircuitOpen);
        }
    }

    /// Go, or fail the attempt with this.
    #[inline]
    pub fn finish(self) -> Result<(), Aborted> {
        self.answer.inspect(|()| self.call.timing.begin_attempt(self.rules))
    }
}
