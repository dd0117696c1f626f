//! "Succeeded": the guards count it, and a recovery is reported.

use super::{Call, Memory, Progress, Question, Rules, Timing};
use crate::report;

#[must_use]
pub struct Succeeded<'c> {
    rules: &'c Rules,
    progress: Progress,
    asked: Option<Question>,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn succeed<'c>(&self, rules: &'c Rules) -> Succeeded<'c> {
        Succeeded { rules, progress: self.progress(), asked: None }
    }
}

#[allow(clippy::unused_self, reason = "an answer is written alike in every stage")]
impl Succeeded<'_> {
    #[inline]
    pub fn ask(&mut self) -> Option<Question> {
        self.asked = Some(match self.asked {
            None => Question::Budget,
            Some(Question::Budget) => Question::Breaker,
            Some(Question::Breaker) => Question::Throttle,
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
    pub fn breaker(&mut self, breaker: &crate::Breaker, permit: &mut super::Permit) {
        if let Some(ticket) = permit.ticket.take() {
            breaker.record(ticket, false, self.rules);
        }
    }

    #[cfg(feature = "std")]
    #[inline]
    pub fn throttle(&mut self, throttle: &crate::Throttle, _: &mut super::Permit) {
        throttle.accepted(self.rules.clock);
    }

    #[inline]
    pub fn finish(self) {
        if report::IS_BUILT_IN && self.progress.failures > 0 {
            report::recovered(self.rules, self.progress.failures);
        }
    }
}
