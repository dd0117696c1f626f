//! "The attempt is slow": whether a second may start beside it.

use super::{Call, Permit, Progress, Question, Rules, Timing};
use crate::{Attempt, Breaker, Budget, Throttle, report};

#[must_use]
pub struct Hedging<'c, T> {
    call: &'c mut Call<Progress, T>,
    rules: &'c Rules,
    asked: Option<Question>,
    is_allowed: bool,
}

impl<T: Timing> Call<Progress, T> {
    #[cold]
    pub fn hedge<'c>(&'c mut self, rules: &'c Rules) -> Hedging<'c, T> {
        let has_time = self.remaining(rules).is_none_or(|left| !left.is_zero());
        Hedging { is_allowed: has_time && !self.is_last(rules), call: self, rules, asked: None }
    }
}

impl<T: Timing> Hedging<'_, T> {
    pub fn ask(&mut self) -> Option<Question> {
        self.asked = Some(match self.asked {
            _ if !self.is_allowed => return None,
            None => Question::Cancel,
            Some(Question::Cancel) => Question::Breaker,
            Some(Question::Breaker) => Question::Throttle,
            Some(Question::Throttle) => Question::Budget,
            Some(_) => return None,
        });
        self.asked
    }

    pub fn cancel(&mut self, is_cancelled: bool) {
        self.is_allowed = !is_cancelled;
    }

    pub fn breaker(&mut self, breaker: &Breaker, permit: &mut Permit) {
        permit.ticket = breaker.admit_if_closed();
        self.is_allowed = permit.ticket.is_some();
    }

    pub fn throttle(&mut self, throttle: &Throttle, permit: &mut Permit) {
        self.is_allowed = throttle.take_free_turn(&mut permit.turn, self.rules.clock);
    }

    pub fn budget(&mut self, budget: &Budget) {
        self.is_allowed = budget.withdraw_if_spare();
    }

    /// The attempt to start, if any.
    pub fn finish(self) -> Option<Attempt> {
        if !self.is_allowed {
            return None;
        }
        report::hedge_sent(self.rules);
        let (call, rules) = (self.call, self.rules);
        let counted = Progress { failures: call.memory.failures.saturating_add(1), ..call.memory };
        call.memory.uncounted = call.memory.uncounted.saturating_add(1);
        Some(call.attempt_after(counted, rules))
    }
}
