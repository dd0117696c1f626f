//! "Succeeded": the guards count it, and a recovery is reported.

use super::{Call, Memory, Question, Rules, Timing};
use crate::trace;

#[must_use]
pub struct Succeeded<'c> {
    rules: &'c Rules,
    failures: u32,
    asked: Option<Question>,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn succeed<'c>(&self, rules: &'c Rules) -> Succeeded<'c> {
        Succeeded { rules, failures: self.progress().failures, asked: None }
    }
}

#[allow(clippy::unused_self, reason = "an answer is written alike in every stage")]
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
    pub fn breaker(&mut self, breaker: &crate::Breaker, permit: &mut super::Permit) {
        if let Some(ticket) = permit.0.take() {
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
