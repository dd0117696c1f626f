//! The order of a call, as a state machine that does no I/O and runs none of the user's code.
//!
//! A driver tells a [`Call`] "about to try", "it is slow", "succeeded" or "failed with this". Each of those opens
//! a stage, which asks its [`Question`]s one at a time and ends with the result:
//!
//! ```text
//! let mut stage = call.fail(rules, failure);
//! while let Some(question) = stage.ask() {
//!     match question {
//!         Question::Budget => stage.budget(&BUDGET),
//!         _ => {} // an option that the driver does not have
//!     }
//! }
//! stage.finish() // wait this long, or stop for this reason
//! ```
//!
//! The engine asks, instead of holding the guards and hooks, because in generated code they are
//! expressions that may await, or borrow `self` mutably one after another.

mod admission;
mod failed;
mod failure;
#[cfg(feature = "std")]
mod hedging;
mod permit;
mod progress;
mod rules;
mod stopwatch;
mod succeeded;

use core::time::Duration;

pub use admission::Admitted;
pub use failed::Failed;
pub use failure::Failure;
pub use permit::Permit;
pub use progress::{Memory, Progress};
pub use rules::Rules;
pub use stopwatch::{Stopwatch, Timing};

use crate::{Attempt, GiveUpEvent, StopReason, SuccessEvent};

/// Wait this long, or stop for this reason.
pub type Verdict = Result<Duration, StopReason>;

/// What a stage needs from its driver. One that is left unanswered changes nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    /// Has the token been cancelled? Answer with `cancel`.
    Cancel,
    /// Lend the budget to `budget`.
    Budget,
    /// Lend the breaker to `breaker`.
    Breaker,
    /// Lend the throttle to `throttle`.
    Throttle,
    /// Do the patterns of `on` and `except`, and `when`, allow a retry? Answer with `filter`.
    Filter,
    /// What does the `decide` hook say? Answer with `decide`.
    Decide,
    /// Run `before_retry`, and tell `repaired` how it went.
    Repair,
    /// Give the error's text to `report`, for the tracing event and the metrics.
    Report,
    /// Run `on_retry` with `retry_event`.
    OnRetry,
}

/// What a call remembers from one attempt to the next.
///
/// A driver that needs less names a smaller `M` or `T`, so that its future does not carry the rest.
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

    /// Goes on with a call whose progress was stored.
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

    /// Whether another attempt can follow this one, unless `decide` says so.
    #[inline]
    pub fn may_retry(&self, rules: &Rules) -> bool {
        !self.is_last(rules) || rules.reset_after.is_some()
    }

    /// The attempt that is about to run, or has just run.
    #[inline]
    pub fn attempt(&self, rules: &Rules) -> Attempt {
        self.attempt_after(self.progress(), rules)
    }

    /// When to cut an attempt: at the timeout, or at the deadline if that is sooner. Without a timeout,
    /// never.
    #[inline]
    pub fn time_limit(&self, rules: &Rules) -> Option<Duration> {
        let timeout = rules.timeout?;
        Some(self.remaining(rules).map_or(timeout, |left| left.min(timeout)))
    }

    /// For the `on_give_up` hook, once a stage has said to stop.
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
        Attempt {
            number: progress.failures.saturating_add(1),
            total: progress.earlier_attempts().saturating_add(1),
            is_last: progress.is_last(rules),
            remaining: self.remaining(rules),
            timeout: rules.timeout,
        }
    }

    #[inline]
    fn remaining(&self, rules: &Rules) -> Option<Duration> {
        rules.remaining(self.timing.elapsed(rules))
    }
}

impl<M: Memory> Call<M, Stopwatch> {
    /// For the `on_success` hook.
    pub fn success_event(&self, rules: &Rules) -> SuccessEvent {
        let attempts = self.progress().earlier_attempts().saturating_add(1);
        SuccessEvent { attempts, elapsed: self.timing.since_start(rules) }
    }
}

impl Call<u32, ()> {
    /// All that a failed attempt changes in such a call, for a driver that gave the engine a copy.
    #[inline]
    #[expect(clippy::cast_possible_truncation, reason = "the carry has been taken back")]
    pub(crate) fn count_failure(&mut self) {
        // `saturating_add` keeps `u32::MAX` in a register, which costs a success two instructions.
        let sum = u64::from(self.memory) + 1;
        self.memory = (sum - (sum >> 32)) as u32;
    }
}
