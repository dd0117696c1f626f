//! "Succeeded": the guards count it, and a recovery is reported.

use super::{Call, Memory, Permit, Question, Rules, Timing};
use crate::trace;

#[must_use]
pub struct Succeeded<'c> {
    rules: &'c Rules,
    failures: u32,
    #[cfg_attr(not(feature = "std"), expect(dead_code))]
    permit: Permit,
    asked: Option<Question>,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn succeed<'c>(&self, rules: &'c Rules, permit: Permit) -> Succeeded<'c> {
        Succeeded { rules, failures: self.progress().failures, permit, asked: None }
    }

    /// The whole stage, for a driver that has no guards.
    #[inline]
    pub fn succeed_unguarded(&self, rules: &Rules) {
        self.succeed(rules, Permit::NONE).finish();
    }
}

impl Succeeded<'_> {
    #[inline]
    pub fn ask(&mut self) -> Option<Question> {
        self.asked = Some(match self.asked {
            None => Question::Budget,
            Some(Question::Budget) => Question::Breaker,
            Some(_) => return None,
        });
        self.asked
    }

    #[cfg(target_has_atomic = "32")]
    #[inline]
    pub fn budget(&mut self, budget: &crate::Budget) {
        budget.deposit();
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn breaker(&mut self, breaker: &crate::Breaker) {
        if let Some(ticket) = self.permit.ticket.take() {
            breaker.record(ticket, false);
        }
    }

    #[inline]
    pub fn finish(self) {
        if cfg!(feature = "tracing") && self.failures > 0 {
            trace::recovered(self.rules, self.failures);
        }
    }
}
