//! Whether an attempt may start: alone, or as a hedge beside a slow one.

#[cfg(feature = "std")]
use core::time::Duration;

use super::{Call, Memory, Permit, Scope, Timing};
use crate::Aborted;
use crate::decision::Admitted;

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "inlined, a guard that is not written costs nothing")]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub fn admit(&mut self, scope: Scope<'_>, permit: &mut Permit) -> Admitted {
        if scope.is_cancelled {
            return Err(Aborted::Cancelled);
        }
        #[cfg(feature = "std")]
        {
            let Scope { rules, guards, .. } = scope;
            if let Some(throttle) = guards.throttle.filter(|it| !it.lets_through(&mut permit.turn))
            {
                if let Some(wait) = self.queue_at(throttle, guards.breaker, rules, permit)? {
                    return Ok(Some(wait));
                }
            }
            // Ask the breaker last, so that an attempt does not occupy the half-open probe while it
            // waits at the throttle.
            if let Some(breaker) = guards.breaker {
                permit.ticket = Some(breaker.admit(rules).ok_or(Aborted::CircuitOpen)?);
            }
        }
        self.timing.begin_attempt(scope.rules);
        Ok(None)
    }

    /// Asks a throttle that is pacing its callers for a turn.
    #[cfg(feature = "std")]
    #[cold]
    fn queue_at(
        &self,
        throttle: &crate::Throttle,
        breaker: Option<&crate::Breaker>,
        rules: &crate::rules::Rules,
        permit: &mut Permit,
    ) -> Admitted {
        // Check the breaker first, as waiting for a turn is useless while it is open.
        if breaker.is_some_and(|breaker| breaker.state() == crate::BreakerState::Open) {
            return Err(Aborted::CircuitOpen);
        }
        let left = self.remaining(rules).unwrap_or(Duration::MAX);
        let wait = throttle.take_turn(
            &mut permit.turn,
            left,
            rules.longest_throttle_wait(),
            rules.clock,
        )?;
        if wait.is_some() && self.progress().earlier_attempts() > 0 {
            crate::report::will_wait(rules);
        }
        Ok(wait.inspect(|wait| crate::report::waits_for_turn(rules, *wait)))
    }
}

#[cfg(feature = "std")]
impl<T: Timing> Call<super::Progress, T> {
    /// Counts an attempt of a hedged pair that ended in a conflict with the other attempt. It uses
    /// a try, but the guards and the hooks do not see it as a failure.
    pub(crate) fn count_hedge_conflict(&mut self) {
        self.memory.failures = self.memory.failures.saturating_add(1);
        self.memory.uncounted = self.memory.uncounted.saturating_sub(1);
    }

    /// Called when the running attempt is slow. Returns the hedge to start, if the rules and the
    /// guards allow one.
    #[cold]
    pub fn hedge(&mut self, scope: Scope<'_>, permit: &mut Permit) -> Option<crate::Attempt> {
        let Scope { rules, guards, is_cancelled, label } = scope;
        if is_cancelled || self.is_last(rules) || self.remaining(rules) == Some(Duration::ZERO) {
            return None;
        }
        if let Some(breaker) = guards.breaker {
            permit.ticket = Some(breaker.admit_if_closed()?);
        }
        let is_allowed =
            guards.throttle.is_none_or(|it| it.take_free_turn(&mut permit.turn, rules.clock))
                && guards.budget.is_none_or(crate::Budget::withdraw_if_spare);
        if !is_allowed {
            return None;
        }
        crate::report::hedge_sent(rules, label);
        let mut counted = self.memory;
        counted.failures = counted.failures.saturating_add(1);
        self.memory.uncounted = self.memory.uncounted.saturating_add(1);
        Some(self.attempt_after(counted, rules))
    }
}
