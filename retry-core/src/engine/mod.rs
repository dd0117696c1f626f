//! The order of a call, as a state machine that does no I/O and runs none of the user's hooks.
//!
//! A driver tells a [`Call`] what has happened, and lends it the rules and the guards in a [`Scope`].
//! `admit`, `hedge` and `succeed` are plain calls. After `fail`, the engine asks for the user's hooks
//! one at a time, because in generated code they may await, or borrow `self` mutably:
//!
//! ```text
//! let mut failed = call.fail(rules, failure);
//! let verdict = loop {
//!     match call.ask(&mut failed, scope, &mut permit, text) {
//!         Question::Filter => failed.filter(when(error)),
//!         …
//!         Question::Done(verdict) => break verdict, // wait this long, or stop for this reason
//!     }
//! };
//! ```

mod admission;
mod failure;
mod hinted_wait;
mod progress;
mod scope;
#[cfg(feature = "test-util")]
mod simulated_fault;
mod stopwatch;
#[cfg(all(test, feature = "std"))]
mod tests;
mod verdict;

use core::time::Duration;

pub use failure::Failure;
pub use progress::{Memory, Progress};
pub use scope::{Guards, Permit, Scope};
pub use stopwatch::{Stopwatch, Timing};
pub use verdict::{Failed, Question};

use crate::rules::Rules;
use crate::{Attempt, GiveUpEvent, StopReason, SuccessEvent, report};

/// What a call remembers from one attempt to the next.
///
/// A driver that needs less state chooses a smaller `M` or `T`, which keeps its future small.
#[derive(Clone, Copy, Debug)]
pub struct Call<M = Progress, T = Stopwatch> {
    memory: M,
    timing: T,
}

impl<M: Memory, T: Timing> Call<M, T> {
    #[inline]
    pub fn start(rules: &Rules) -> Self {
        Self::resume(Progress::START, T::start(rules))
    }

    /// Resumes a call whose progress was stored.
    #[inline]
    pub fn resume(progress: Progress, timing: T) -> Self {
        Self { memory: M::store(progress), timing }
    }

    #[inline]
    pub fn progress(&self) -> Progress {
        self.memory.load()
    }

    /// Whether the attempt that is about to run, or has just run, is the last.
    #[inline]
    pub fn is_last(&self, rules: &Rules) -> bool {
        self.progress().is_last(rules)
    }

    /// Whether another attempt can follow this one. It ignores `decide`, which can add tries.
    #[inline]
    pub fn may_retry(&self, rules: &Rules) -> bool {
        !self.is_last(rules) || rules.reset_after.get().is_some()
    }

    /// The attempt that is about to run, or has just run.
    #[inline]
    pub fn attempt(&self, rules: &Rules) -> Attempt {
        self.attempt_after(self.progress(), rules)
    }

    /// How long an attempt may run: the timeout, or the time until the deadline if that is shorter.
    /// `None` without a timeout, as a deadline alone interrupts nothing.
    #[inline]
    pub fn time_limit(&self, rules: &Rules) -> Option<Duration> {
        let timeout = rules.timeout.get()?;
        Some(self.remaining(rules).map_or(timeout, |left| left.min(timeout)))
    }

    /// The attempt has succeeded: the guards count it, and a recovery is reported.
    #[inline(always)]
    #[expect(clippy::inline_always, reason = "inlined, a guard that is not written costs nothing")]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    pub fn succeed(&self, scope: Scope<'_>, permit: &mut Permit) {
        let Scope { rules, guards, label, .. } = scope;
        #[cfg(target_has_atomic = "32")]
        if let Some(budget) = guards.budget {
            budget.deposit();
        }
        #[cfg(feature = "std")]
        if let Some(breaker) = guards.breaker {
            permit.ticket.take().map(|ticket| breaker.record(ticket, false, rules, label));
        }
        #[cfg(feature = "std")]
        if let Some(throttle) = guards.throttle {
            throttle.accepted(rules.clock);
        }
        let failures = self.progress().failures;
        if report::IS_BUILT_IN && failures > 0 {
            report::recovered(rules, label, failures);
        }
    }

    /// For the `on_give_up` hook, once the verdict is to stop.
    pub fn give_up_event<'e, E>(
        &self,
        rules: &Rules,
        error: Option<&'e E>,
        reason: StopReason,
    ) -> GiveUpEvent<'e, E> {
        let since_first_failure = self.timing.since_first_failure(rules);
        GiveUpEvent {
            error,
            attempts: self.progress().earlier_attempts(),
            reason,
            since_first_failure,
        }
    }

    #[inline]
    fn attempt_after(&self, progress: Progress, rules: &Rules) -> Attempt {
        let (number, is_last) = (progress.failures.saturating_add(1), progress.is_last(rules));
        let backoff =
            (!is_last).then(|| rules.backoff.before_jitter(number, progress.previous_wait));
        Attempt {
            number,
            total: progress.earlier_attempts().saturating_add(1),
            is_last,
            remaining: self.remaining(rules),
            timeout: rules.timeout.get(),
            backoff: backoff.map(Duration::from_nanos),
            hint: None,
        }
    }

    #[inline]
    fn remaining(&self, rules: &Rules) -> Option<Duration> {
        rules.remaining(self.timing.elapsed(rules))
    }
}

impl Call {
    /// A call whose clock has not started, for a future that has not been polled.
    pub(crate) const UNSTARTED: Self = Self { memory: Progress::START, timing: Stopwatch::UNREAD };
}

impl<M: Memory> Call<M, Stopwatch> {
    /// For the `on_success` hook.
    pub fn success_event(&self, rules: &Rules) -> SuccessEvent {
        let attempts = self.progress().earlier_attempts().saturating_add(1);
        SuccessEvent { attempts, elapsed: self.timing.since_start(rules) }
    }
}
